//! Reads that many groups share, each made once.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures_util::lock::Mutex;
use remediator_core::launches::{
    Catalog, Image, LaunchGroup, LaunchSource, LaunchSpec, LaunchTemplateData, LaunchTemplateRef, Offerings, Override,
    SubstitutionInput, TypeName,
};

use super::api::LaunchesApi;
use crate::AwsError;

/// With more groups than this, a listing of all templates takes fewer calls than a read of each.
const MAX_SINGLE_READS: usize = 4;

type Cell<T> = Rc<Mutex<Option<Result<T, AwsError>>>>;

/// Results by key. A caller that asks while the read is in progress waits for that read.
struct OnceMap<K, T>(RefCell<BTreeMap<K, Cell<T>>>);

impl<K, T> Default for OnceMap<K, T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Ord, T: Clone> OnceMap<K, T> {
    async fn get(&self, key: K, read: impl Future<Output = Result<T, AwsError>>) -> Result<T, AwsError> {
        let cell = Rc::clone(self.0.borrow_mut().entry(key).or_default());
        let mut answer = cell.lock().await;
        match &*answer {
            Some(known) => known.clone(),
            None => answer.insert(read.await).clone(),
        }
    }

    fn set(&self, key: K, value: T) {
        self.0.borrow_mut().insert(key, Rc::new(Mutex::new(Some(Ok(value)))));
    }

    fn forget_errors(&self) {
        self.0.borrow_mut().retain(|_, cell| cell.try_lock().is_none_or(|answer| matches!(*answer, Some(Ok(_)))));
    }
}

#[derive(Default)]
pub(super) struct Ec2Reads {
    offerings: OnceMap<(), Rc<Offerings>>,
    catalog: OnceMap<(), Rc<Catalog>>,
    templates: OnceMap<LaunchTemplateRef, Option<LaunchTemplateData>>,
    configurations: OnceMap<String, Option<LaunchTemplateData>>,
    images: OnceMap<String, Option<Image>>,
}

impl Ec2Reads {
    /// Lets the next invocation repeat the reads that failed.
    pub(super) fn forget_errors(&self) {
        let Self { offerings, catalog, templates, configurations, images } = self;
        offerings.forget_errors();
        catalog.forget_errors();
        templates.forget_errors();
        configurations.forget_errors();
        images.forget_errors();
    }
}

/// It never reads anything twice, so keep it for one invocation or command only.
pub struct Ec2Cache<'a, A> {
    pub(super) aws: &'a A,
    pub(super) reads: Rc<Ec2Reads>,
}

impl<'a, A: LaunchesApi> Ec2Cache<'a, A> {
    pub fn new(aws: &'a A) -> Self {
        Self { aws, reads: Rc::default() }
    }

    pub(super) async fn offerings(&self) -> Result<Rc<Offerings>, AwsError> {
        self.reads.offerings.get((), async { self.aws.type_offerings().await.map(Rc::new) }).await
    }

    pub(super) async fn catalog(&self) -> Result<Rc<Catalog>, AwsError> {
        self.reads.catalog.get((), async { self.aws.type_catalog().await.map(Rc::new) }).await
    }

    pub(super) async fn image(&self, reference: &str) -> Result<Option<Image>, AwsError> {
        self.reads.images.get(reference.to_owned(), self.aws.boot_image(reference)).await
    }

    /// Lists the templates and launch configurations of many groups. One that the listing lacks is read later by name.
    pub(super) async fn prefetch(&self, groups: impl Iterator<Item = &LaunchGroup>) {
        let plain = groups.filter_map(|group| group.source.as_ref()).filter(|source| source.overrides().is_empty());
        let (templates, configurations): (Vec<_>, Vec<_>) = plain.partition(|source| source.template().is_some());
        if templates.len() > MAX_SINGLE_READS {
            for (names, data) in self.aws.launch_templates().await.unwrap_or_default() {
                names.into_iter().for_each(|name| self.reads.templates.set(name, Some(data.clone())));
            }
        }
        if configurations.len() > MAX_SINGLE_READS {
            for (name, data) in self.aws.launch_configurations(None).await.unwrap_or_default() {
                self.reads.configurations.set(name, Some(data));
            }
        }
    }

    /// The types that a group names. This needs no read if its overrides name them.
    pub async fn types(&self, group: &LaunchGroup) -> Result<Vec<TypeName>, AwsError> {
        match &group.source {
            Some(source) if source.overrides().is_empty() => self.template_type(group).await.map(Vec::from_iter),
            source => Ok(source.iter().flat_map(LaunchSource::override_types).collect()),
        }
    }

    /// The type that the group's template or launch configuration names.
    pub(super) async fn template_type(&self, group: &LaunchGroup) -> Result<Option<TypeName>, AwsError> {
        let Some(source) = &group.source else { return Ok(None) };
        Ok(self.template_data(source, source.template()).await?.and_then(|data| data.instance_type))
    }

    pub(super) async fn substitution_input(&self, group: &LaunchGroup) -> Result<SubstitutionInput, AwsError> {
        let (catalog, specs) = futures_util::try_join!(self.catalog(), self.specs(group))?;
        let nodegroup = match group.nodegroup() {
            Some((cluster, name)) => match self.aws.nodegroup_settings(cluster, name).await {
                Err(error) if error.is_retryable() => return Err(error),
                // The outcome can still name the substitute.
                settings => settings.ok(),
            },
            None => None,
        };
        Ok(SubstitutionInput { specs, catalog, nodegroup })
    }

    /// The roles of the group's instances, for a message. A role that cannot be read is named by its profile.
    pub(super) async fn roles(&self, group: &LaunchGroup) -> Vec<String> {
        let specs = self.specs(group).await.unwrap_or_default();
        let mut roles = Vec::new();
        for profile in specs.into_iter().filter_map(|spec| spec.template.profile).collect::<BTreeSet<_>>() {
            let role = self.aws.profile_role(&profile).await.ok().flatten();
            roles.push(role.unwrap_or_else(|| format!("the role of the instance profile {profile}")));
        }
        roles
    }

    /// Each type that a group names, with its template and image.
    async fn specs(&self, group: &LaunchGroup) -> Result<Vec<LaunchSpec>, AwsError> {
        let Some(source) = &group.source else { return Ok(Vec::new()) };
        let mut entries = source.overrides().to_vec();
        if entries.is_empty() {
            let types = self.types(group).await?.into_iter();
            entries.extend(types.map(|name| Override { instance_type: Some(name), ..Override::default() }));
        }
        let mut specs = Vec::new();
        for entry in entries {
            let template = entry.template.as_ref().or(source.template());
            let data = self.template_data(source, template).await?.unwrap_or_default();
            let image = match (entry.image_id.as_ref().or(data.image.as_ref()), template) {
                (Some(image), Some(template)) if image.starts_with("resolve:ssm:") => {
                    self.image_by_alias(template).await?
                }
                (Some(image), _) => self.image(image).await?,
                (None, _) => None,
            };
            specs.push(LaunchSpec { entry, template: data, image });
        }
        Ok(specs)
    }

    /// EC2 reads the parameter with the caller's permissions, which may not allow that.
    async fn image_by_alias(&self, template: &LaunchTemplateRef) -> Result<Option<Image>, AwsError> {
        match self.aws.launch_template(template, true).await {
            Ok(Some(LaunchTemplateData { image: Some(id), .. })) if id.starts_with("ami-") => self.image(&id).await,
            Err(error) if error.is_retryable() => Err(error),
            _ => Ok(None),
        }
    }

    async fn template_data(
        &self,
        source: &LaunchSource,
        template: Option<&LaunchTemplateRef>,
    ) -> Result<Option<LaunchTemplateData>, AwsError> {
        match (template, source) {
            (Some(template), _) => {
                self.reads.templates.get(template.clone(), self.aws.launch_template(template, false)).await
            }
            (None, LaunchSource::Configuration(name)) => {
                let read =
                    async { Ok(self.aws.launch_configurations(Some(name)).await?.pop().map(|(_, found)| found)) };
                self.reads.configurations.get(name.clone(), read).await
            }
            (None, _) => Ok(None),
        }
    }
}
