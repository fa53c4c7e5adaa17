//! Puts substitutes into a group's overrides, each with the weight and the template of the type that it is for.
//!
//! A type is removed only if none of the group's zones offers it, or if it is a substitute that has never launched.
//! Every other type keeps its place, and substitutes are added after it.

use super::compatibility::Requirements;
use super::rank::{MissingOffering, RejectedCandidate, select};
use crate::iac::Tool;
use crate::launches::diagnose::ProblemKind;
use crate::launches::input::{LaunchSpec, PlanInput, SubstitutionInput};
use crate::launches::model::catalog::{Feature, InstanceType, TypeName};
use crate::launches::model::source::{Distribution, LaunchSource, LaunchTemplateData, Override};
use crate::launches::policy::allowed_types;
use crate::launches::state::{AppliedRepair, Substitution};
use crate::text::{join_and, pluralize};

/// For one problem. If this many substitutes fail, the cause is probably not the type.
pub const MAX_SUBSTITUTES: usize = 3;
/// Auto Scaling's limit.
pub const MAX_OVERRIDES: usize = 40;

#[derive(Default)]
pub struct OverridesBuilder {
    pub overrides: Vec<Override>,
    pub added: Vec<Substitution>,
    pub removed: Vec<TypeName>,
    /// The rejected candidates for the first type that needed a substitute.
    pub rejected: Vec<RejectedCandidate>,
    /// How the substitutes differ from the user's types.
    pub notes: Vec<String>,
    pub lacks_image: bool,
}

impl OverridesBuilder {
    pub(in crate::launches) fn build(
        input: &PlanInput<'_>,
        problem: &ProblemKind,
        source: &LaunchSource,
        details: &SubstitutionInput,
    ) -> Self {
        let PlanInput { group, state, .. } = *input;
        let mut built =
            Self { overrides: details.specs.iter().map(|it| it.entry.clone()).collect(), ..Self::default() };
        // Fallbacks are added all at once, so if they fail, no substitute is left to try.
        let tries =
            |repair: &AppliedRepair| if repair.is_for_shortage { MAX_SUBSTITUTES } else { repair.tries as usize };
        let is_exhausted = state.unconfirmed().map_or(0, tries) + state.refused.len() >= MAX_SUBSTITUTES;
        // Instance requirements are not read in full, so a policy that has any cannot be written back.
        if is_exhausted || source.has_requirements() {
            return built;
        }

        let specs =
            || details.specs.iter().enumerate().filter_map(|(i, it)| Some((i, it, it.entry.instance_type.as_ref()?)));
        let missing = MissingOffering::find(input.types, &group.zones, input.offerings);
        let must_replace = |name: &TypeName| match problem {
            ProblemKind::NotOffered(_) => {
                missing.iter().any(|gap| gap.instance_type == *name && gap.is_missing_everywhere(&group.zones))
            }
            ProblemKind::SubstituteFailed(_) => {
                state.unconfirmed().is_some_and(|it| it.own_substitutes().contains(&name))
            }
            ProblemKind::Shortage | ProblemKind::SubstituteRefused => false,
        };
        for (index, spec, name) in specs().filter(|(_, _, name)| must_replace(name)) {
            if let Some(entry) = built.substitutes(input, source, details, spec, name, 1).pop() {
                built.overrides[index] = entry;
                built.removed.push(name.clone());
            }
        }

        // A substitute is offered in every zone, so one is enough for all the types that a zone lacks.
        let wanted = match problem {
            ProblemKind::NotOffered(_) | ProblemKind::SubstituteRefused => 1,
            ProblemKind::Shortage => MAX_SUBSTITUTES.saturating_sub(state.substitutions().len()),
            ProblemKind::SubstituteFailed(_) => 0,
        };
        let needs_fallback =
            |name: &TypeName| !matches!(problem, ProblemKind::NotOffered(types) if !types.contains(name));
        for (_, spec, name) in specs().filter(|(_, _, name)| needs_fallback(name)) {
            let room = MAX_OVERRIDES.saturating_sub(built.overrides.len());
            let count = wanted.saturating_sub(built.added.len()).min(room);
            // More fallbacks for the next type would have another size.
            if count > 0 && (!group.is_autoscaled() || built.added.is_empty()) {
                let entries = built.substitutes(input, source, details, spec, name, count);
                built.overrides.extend(entries);
            }
        }
        built.notes.extend(built.size_warning(details).filter(|_| group.is_autoscaled()));
        built
    }

    /// Cluster Autoscaler plans with the group's first type, whichever type is then launched.
    fn size_warning(&self, details: &SubstitutionInput) -> Option<String> {
        let first = self.overrides.first()?.instance_type.as_ref()?;
        let added = self.added.iter().map(|each| &each.to);
        let others: Vec<_> = added.filter(|name| !have_one_size(details, name, first)).collect();
        (!others.is_empty()).then(|| {
            format!(
                "Cluster Autoscaler assumes that a group's types are the same size, and no substitute has the size of \
                 {first}. With {}, it can start the wrong number of nodes.",
                join_and(others)
            )
        })
    }

    /// The change, as a verb phrase.
    pub fn describe(&self) -> String {
        let added: Vec<_> = self.added.iter().map(|each| &each.to).collect();
        let types = self.overrides.iter().filter_map(|entry| entry.instance_type.as_ref());
        let (substitutes, kept) = (join_and(&added), join_and(types.filter(|name| !added.contains(name))));
        match (&self.removed[..], kept.is_empty()) {
            ([], _) => format!("keep {kept} first and add {substitutes} as a later choice"),
            (removed, true) => format!("launch {substitutes} in place of {}", join_and(removed)),
            (removed, false) => format!("keep {kept}, and launch {substitutes} in place of {}", join_and(removed)),
        }
    }

    /// Up to `count` overrides with compatible types that the group does not have and has not tried.
    fn substitutes(
        &mut self,
        input: &PlanInput<'_>,
        source: &LaunchSource,
        details: &SubstitutionInput,
        spec: &LaunchSpec,
        name: &TypeName,
        count: usize,
    ) -> Vec<Override> {
        let PlanInput { group, state, .. } = *input;
        let Some(image) = &spec.image else {
            self.lacks_image = true;
            return Vec::new();
        };
        // Always compare with the user's own type, so that the size cannot grow from one repair to the next.
        let from = state.substitutions().iter().find(|each| each.to == *name).map_or(name, |each| &each.from);
        let mut template = spec.template.clone();
        template.features.extend(source.distribution().is_some_and(Distribution::uses_spot).then_some(Feature::Spot));
        let allowed = allowed_types(&group.tags).ok().flatten();
        let kops = matches!(Tool::of(&group.tags), Tool::Kops { .. });
        let requirements =
            Requirements { zones: &group.zones, image, template: &template, kops, allowed: allowed.as_deref() };
        let selection = select(from, &requirements, &details.catalog, input.offerings);
        if self.rejected.is_empty() {
            self.rejected = selection.near_misses;
        }
        let failed = state.applied.as_ref().map_or(&[][..], |repair| &repair.failed);
        let is_added = |name: &TypeName| self.added.iter().any(|each| each.to == *name);
        let is_used = |name: &TypeName| [input.types, failed, &state.refused].iter().any(|types| types.contains(name));
        let mut unused: Vec<_> = selection.substitutes.into_iter().filter(|it| !is_used(it) && !is_added(it)).collect();
        if group.is_autoscaled() && unused.iter().any(|to| have_one_size(details, to, from)) {
            unused.retain(|to| have_one_size(details, to, from));
        }

        let mut entries = Vec::new();
        for to in unused.into_iter().take(count) {
            if let (Some(original), Some(substitute)) = (details.catalog.get(from), details.catalog.get(&to)) {
                self.notes.extend(differences((from, original), (&to, substitute), &template));
            }
            entries.push(Override { instance_type: Some(to.clone()), ..spec.entry.clone() });
            self.added.push(Substitution { from: from.clone(), to });
        }
        entries
    }
}

fn have_one_size(details: &SubstitutionInput, a: &TypeName, b: &TypeName) -> bool {
    details.catalog.get(a).zip(details.catalog.get(b)).is_some_and(|(a, b)| a.has_size_of(b))
}

fn differences(
    (from, original): (&TypeName, &InstanceType),
    (to, substitute): (&TypeName, &InstanceType),
    template: &LaunchTemplateData,
) -> Vec<String> {
    let mut notes = Vec::new();
    let (had, has) = (original.store_gb, substitute.store_gb);
    if has == 0 && had > 0 {
        notes.push(format!("{to} has no instance store. {from} has {had} GB."));
    } else if has < had || substitute.store_disks < original.store_disks {
        let (disks, before) =
            (pluralize(substitute.store_disks as usize, "disk"), pluralize(original.store_disks as usize, "disk"));
        notes.push(format!("The instance store of {to} is {has} GB on {disks}, not {had} GB on {before}."));
    }
    if original.hypervisor.as_deref() == Some("xen") && substitute.hypervisor.as_deref() != Some("xen") {
        notes.push(format!("{to} needs NVMe drivers, and EC2 does not say whether an image has them."));
    }
    let default_credits = |name: &TypeName| if name.generation() <= 2 { "standard" } else { "unlimited" };
    let (before, after) = (default_credits(from), default_credits(to));
    if original.burstable && !substitute.burstable {
        notes.push(format!("{to} is not burstable, and can cost several times as much as {from}."));
    } else if substitute.burstable && before != after && !template.features.contains(&Feature::CpuCredits) {
        notes.push(format!(
            "The template sets no CPU credit mode. AWS's default is {after} for {to} and {before} for {from}."
        ));
    }
    notes
}
