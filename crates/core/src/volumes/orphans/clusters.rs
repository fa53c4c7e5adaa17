//! What Kubernetes changes about the cleanup of an unattached volume.
//!
//! A PersistentVolume protects any volume. A cluster that cannot be asked protects every volume of Kubernetes, and any
//! other volume that it has used. A failed read or a temporary error delays every deletion.

use std::collections::BTreeSet;

use crate::fix::Fix;
use crate::kubernetes::access::ListError;
use crate::kubernetes::classify::{Condition, State, classify};
use crate::kubernetes::evidence;
use crate::kubernetes::inventory::{Coverage, Inventory};
use crate::kubernetes::reason::{
    CLUSTER_EXISTS, CLUSTER_GONE, CLUSTERS_UNAVAILABLE, KUBERNETES_STATE_UNKNOWN, VOLUME_REFERENCED,
    VOLUME_UNREFERENCED,
};
use crate::kubernetes::tags::{cluster_names, is_kubernetes_volume};
use crate::outcome::Outcome;
use crate::plan::{Env, Report};
use crate::tags::CLEANUP;
use crate::text::{join_and, shell_quote};
use crate::volumes::messages::{Messages, messages};
use crate::volumes::model::Volume;
use crate::volumes::orphans::eligibility::{Cleanup, OptIn, SkipReason};
use crate::volumes::orphans::observed::Lookup;
use crate::volumes::orphans::state::OrphanState;
use crate::volumes::owner::ManagedBy;
use crate::volumes::reason::OTHER_OWNER;

pub(super) const KUBERNETES_SUBJECT: &str = "kubernetes";

pub(super) enum Verdict {
    /// Kubernetes is the reason to keep the volume.
    Keep(Box<Report>),
    /// The other rules decide, but no write may be made now. The outcome says why.
    Delay(Option<Note>, Box<Outcome>),
    /// The other rules decide.
    Continue(Option<Note>),
}

/// `inventory` is what has been read for this volume so far. A cluster that names the volume is added to the state.
pub(super) fn check_clusters(
    volume: &Volume,
    state: &mut OrphanState,
    inventory: Option<&Inventory>,
    env: Env<'_>,
) -> Result<Verdict, Lookup> {
    let (candidate, nothing) = (Candidate::new(volume, state), Inventory::default());
    let (coverage, inventory) = (candidate.coverage(env.is_dry_run), inventory.unwrap_or(&nothing));
    if inventory.coverage < coverage {
        return Err(Lookup::Clusters(coverage));
    }
    if !is_kubernetes_volume(&volume.tags) {
        let naming = inventory.clusters.iter().filter(|cluster| cluster.references.get(&volume.id).is_some());
        state.clusters.extend(naming.map(|cluster| cluster.name.clone()));
    }
    let messages = messages(&volume.id, env);
    // For a volume that a cluster may use, a temporary error neither starts a grace period nor ends one.
    if candidate.is_delayed(inventory) && (state.grace_period.is_some() || !candidate.depends_on_clusters()) {
        return Ok(Verdict::Delay(candidate.note(inventory, messages), candidate.delayed(inventory, messages).into()));
    }
    Ok(match candidate.kept(inventory, messages, env.is_dry_run) {
        Some(report) => Verdict::Keep(report.into()),
        None if coverage == Coverage::Nothing => Verdict::Continue(None),
        None => Verdict::Continue(candidate.note(inventory, messages)),
    })
}

/// A volume, and what its tags allow.
pub struct Candidate<'a> {
    pub volume: &'a Volume,
    pub eligibility: Result<OptIn, SkipReason>,
    /// See [`OrphanState::clusters`].
    used_by: BTreeSet<String>,
}

impl<'a> Candidate<'a> {
    pub fn new(volume: &'a Volume, state: &OrphanState) -> Self {
        Self { volume, eligibility: state.eligibility(volume), used_by: state.clusters.clone() }
    }

    /// What must be read before a decision. A function reads nothing for a volume that is not opted in.
    pub fn coverage(&self, is_dry_run: bool) -> Coverage {
        if !self.volume.is_unattached() || (self.eligibility.is_err() && !is_dry_run) {
            Coverage::Nothing
        } else if self.depends_on_clusters() {
            Coverage::AllClusters
        } else {
            Coverage::Eks
        }
    }

    fn is_of_kubernetes(&self) -> bool {
        is_kubernetes_volume(&self.volume.tags) || matches!(self.eligibility, Ok(OptIn::Kubernetes(_)))
    }

    fn depends_on_clusters(&self) -> bool {
        self.is_of_kubernetes() || !self.used_by.is_empty()
    }

    /// The clusters that could not be asked, and without whose lists the volume is not deleted.
    pub fn awaited<'i>(&'i self, inventory: &'i Inventory) -> Vec<(&'i str, &'i ListError)> {
        let has_used = |name: &str| self.used_by.iter().any(|user| user.eq_ignore_ascii_case(name));
        let unlisted = inventory.unlisted_for(&self.volume.tags);
        unlisted.filter(|(name, error)| self.is_of_kubernetes() || error.is_temporary() || has_used(name)).collect()
    }

    /// Whether a read has failed, or the volume waits for a cluster.
    pub fn lacks_evidence(&self, inventory: &Inventory) -> bool {
        !inventory.failed_reads.is_empty() || !self.awaited(inventory).is_empty()
    }

    /// Whether the tags and the clusters both allow the deletion.
    pub fn may_be_deleted(&self, inventory: &Inventory) -> bool {
        match &self.eligibility {
            Ok(OptIn::Kubernetes(condition)) => condition.holds(&self.volume.id, &self.volume.tags, inventory),
            Ok(_) => inventory.reference(&self.volume.id).is_none() && !self.lacks_evidence(inventory),
            Err(_) => false,
        }
    }

    /// Whether the only obstacle to the deletion is one that does not end a grace period.
    pub fn is_delayed(&self, inventory: &Inventory) -> bool {
        let names = cluster_names(&self.volume.tags);
        let is_refuted = match &self.eligibility {
            Ok(OptIn::Kubernetes(Condition::ClusterGone)) => {
                names.is_empty() || names.iter().any(|name| inventory.has_cluster(name))
            }
            other => other.is_err(),
        };
        let is_lasting = self.awaited(inventory).iter().any(|(_, error)| !error.is_temporary())
            || (self.depends_on_clusters() && inventory.failed_reads.iter().any(|read| read.is_denied));
        self.lacks_evidence(inventory) && !is_refuted && !is_lasting && inventory.reference(&self.volume.id).is_none()
    }

    /// Whether the volume has a Kubernetes state.
    pub fn is_classified(&self, inventory: &Inventory) -> bool {
        (self.is_of_kubernetes() || inventory.reference(&self.volume.id).is_some()) && self.volume.is_unattached()
    }

    /// The value of the cleanup tag that would delete a volume of Kubernetes that is not deleted now.
    pub fn missing_tag(&self, inventory: &Inventory) -> Option<Condition> {
        let can_opt_in = matches!(self.eligibility, Ok(OptIn::Kubernetes(_))) || self.needs_kubernetes_value();
        if !can_opt_in || !self.volume.is_unattached() || self.may_be_deleted(inventory) {
            return None;
        }
        let holds = |condition: &Condition| condition.holds(&self.volume.id, &self.volume.tags, inventory);
        [Condition::ClusterGone, Condition::Unreferenced].into_iter().find(holds)
    }

    /// Whether only Kubernetes owns the volume, and no tag forbids the deletion.
    fn needs_kubernetes_value(&self) -> bool {
        matches!(&self.eligibility, Err(SkipReason::Owned(owner)) if owner.is_kubernetes())
            && Cleanup::of_volume(&self.volume.tags) != Ok(Some(Cleanup::Refuse))
    }

    /// The report for a volume that Kubernetes is the reason to keep. `None` leaves the volume to the other rules.
    fn kept(&self, inventory: &Inventory, messages: Messages<'_>, is_dry_run: bool) -> Option<Report> {
        let volume = self.volume;
        let has_true = self.needs_kubernetes_value() && Cleanup::of_volume(&volume.tags) == Ok(Some(Cleanup::Allow));
        if let Some(condition) = self.missing_tag(inventory).filter(|_| is_dry_run) {
            return Some(finding(volume, condition, has_true, inventory, messages));
        }
        match &self.eligibility {
            Err(SkipReason::Owned(owner)) if has_true => Some(true_is_ignored(owner, messages)),
            _ if self.coverage(is_dry_run) == Coverage::Nothing || self.may_be_deleted(inventory) => None,
            Ok(_) | Err(SkipReason::NoTag) if inventory.reference(&volume.id).is_some() => {
                Some(self.referenced(inventory, messages))
            }
            Ok(OptIn::Kubernetes(condition)) => Some(self.not_proven(*condition, inventory, messages)),
            Ok(_) | Err(SkipReason::NoTag) if self.depends_on_clusters() && self.lacks_evidence(inventory) => {
                Some(self.used_before(inventory, messages).into())
            }
            _ => None,
        }
    }

    fn note(&self, inventory: &Inventory, messages: Messages<'_>) -> Option<Note> {
        let volume = self.volume;
        if self.is_classified(inventory) {
            let is_unknown = classify(&volume.id, &volume.tags, inventory).state == State::Unknown;
            let fix = match is_unknown {
                true => evidence::how_to_complete(inventory, &self.awaited(inventory), messages.scope),
                false => evidence::how_to_unreference(volume, inventory).map(Fix::from),
            };
            let fix = fix.filter(|_| self.needs_kubernetes_value());
            return Some(Note { text: evidence::describe(volume, inventory), fix });
        }
        let gaps = evidence::gaps(inventory).filter(|_| self.eligibility.is_ok())?;
        Some(Note { text: format!("A static PersistentVolume could still name the volume. {gaps}"), fix: None })
    }

    fn with_fix(&self, outcome: Outcome, inventory: &Inventory, messages: Messages<'_>) -> Outcome {
        outcome.with_fix(
            evidence::how_to_complete(inventory, &self.awaited(inventory), messages.scope).unwrap_or_default(),
        )
    }

    fn delayed(&self, inventory: &Inventory, messages: Messages<'_>) -> Outcome {
        let gaps = evidence::gaps(inventory).unwrap_or_default();
        let message =
            format!("The grace period is over. The volume is not deleted until the clusters can be read. {gaps}");
        self.with_fix(messages.outcome(CLUSTERS_UNAVAILABLE, message), inventory, messages)
    }

    /// The notice is the cluster's, so that many volumes do not send many.
    fn used_before(&self, inventory: &Inventory, messages: Messages<'_>) -> Outcome {
        let (users, gaps) = (join_and(&self.used_by), evidence::gaps(inventory).unwrap_or_default());
        let message = format!("Skipped: {users} used the volume, and a PersistentVolume may still name it. {gaps}");
        self.with_fix(messages.outcome(KUBERNETES_STATE_UNKNOWN, message), inventory, messages)
    }

    /// For a volume that no listed PersistentVolume names, and whose condition does not hold.
    fn not_proven(&self, condition: Condition, inventory: &Inventory, messages: Messages<'_>) -> Report {
        let (names, state) = (cluster_names(&self.volume.tags), evidence::describe(self.volume, inventory));
        let existing = Vec::from_iter(names.iter().filter(|name| inventory.has_cluster(name)));
        let skipped = |reason, why: &str| {
            messages.outcome(reason, format!("Skipped: the volume has {}={condition}, {why}. {state}", CLEANUP.key))
        };
        match condition {
            Condition::ClusterGone if !existing.is_empty() => {
                skipped(CLUSTER_EXISTS, &format!("and {} still exists", join_and(existing))).into()
            }
            Condition::ClusterGone if names.is_empty() => {
                let command = tag_command(Condition::Unreferenced, messages);
                let outcome = skipped(KUBERNETES_STATE_UNKNOWN, "but its tags name no cluster")
                    .with_fix(Fix::from("To delete it when no PersistentVolume names it: ") + command);
                Report::notice(outcome, KUBERNETES_SUBJECT, "its tags name no cluster")
            }
            _ => {
                let outcome = skipped(KUBERNETES_STATE_UNKNOWN, "but the evidence is incomplete");
                let outcome = self.with_fix(outcome, inventory, messages);
                // Any other cluster, and a failed read, has its own notice.
                match self.awaited(inventory).iter().find(|(name, _)| inventory.skipped.contains(*name)) {
                    Some((name, _)) => Report::notice(outcome, KUBERNETES_SUBJECT, *name),
                    None => outcome.into(),
                }
            }
        }
    }

    fn referenced(&self, inventory: &Inventory, messages: Messages<'_>) -> Report {
        let message =
            format!("Skipped: Kubernetes refers to the volume. {}", evidence::describe(self.volume, inventory));
        let mut outcome = messages.outcome(VOLUME_REFERENCED, message);
        if let Some(fix) = evidence::how_to_unreference(self.volume, inventory) {
            outcome = outcome.with_fix(fix);
        }
        match &self.eligibility {
            // Whoever set `true` may not know about the PersistentVolume. The other values ask for this check.
            Ok(OptIn::Volume | OptIn::Instance(_)) => Report::notice(outcome, KUBERNETES_SUBJECT, ""),
            _ => outcome.into(),
        }
    }
}

/// What the clusters showed about a volume whose outcome the other rules decide.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    text: String,
    /// For an outcome that has no fix.
    fix: Option<Fix>,
}

impl Note {
    /// The text that a table of volumes must still show.
    pub(super) fn text(&self) -> String {
        self.text.clone()
    }

    pub(super) fn add(note: Option<&Self>, outcome: Outcome) -> Outcome {
        let Some(Self { text, fix }) = note else { return outcome };
        let addition = Outcome::new(outcome.job, "", outcome.reason, format!("{} {text}", outcome.message));
        Outcome { message: addition.message, fix: outcome.fix.or_else(|| fix.clone()), ..outcome }
    }
}

fn tag_command(condition: Condition, messages: Messages<'_>) -> Fix {
    let id = shell_quote(messages.id.as_str());
    messages.ec2(format_args!("create-tags --resources {id} --tags Key={},Value={condition}", CLEANUP.key))
}

fn finding(
    volume: &Volume,
    condition: Condition,
    has_true: bool,
    inventory: &Inventory,
    messages: Messages<'_>,
) -> Report {
    let reason = if condition == Condition::ClusterGone { CLUSTER_GONE } else { VOLUME_UNREFERENCED };
    let mut message = format!("The volume ({}) is unattached. {}", volume.spec, evidence::describe(volume, inventory));
    if has_true {
        message += &format!(" {}=true never deletes a volume of Kubernetes.", CLEANUP.key);
    }
    if inventory.clusters.iter().any(|cluster| cluster.is_from_file) {
        message += " The function has no files, and deletes only on the evidence that it can read itself.";
    }
    let fix =
        Fix::from("If nothing needs the volume, have it deleted after a notice, the grace period and a snapshot: ")
            + tag_command(condition, messages);
    messages.outcome(reason, message).with_fix(fix).into()
}

fn true_is_ignored(owner: &ManagedBy, messages: Messages<'_>) -> Report {
    let message = format!(
        "Skipped: the volume belongs to {owner}. {}=true never deletes such a volume. The values cluster-gone and \
         unreferenced can.",
        CLEANUP.key
    );
    let fix = Fix::from("To delete it when no PersistentVolume in any cluster names it: ")
        + tag_command(Condition::Unreferenced, messages)
        + "\nTo delete it when every cluster that its tags name is gone: "
        + tag_command(Condition::ClusterGone, messages);
    Report::notice(messages.outcome(OTHER_OWNER, message).with_fix(fix), KUBERNETES_SUBJECT, "")
}
