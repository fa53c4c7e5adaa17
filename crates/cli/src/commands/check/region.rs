//! One region's reads for the check of instance types: where a group runs, and what the region offers.

use remediator_aws::Aws;
use remediator_check::{Group, Placement};
use remediator_core::launches::{Offerings, TypeName, Zone};
use remediator_engine::AwsError;
use remediator_engine::launches::{Ec2Cache, LaunchesApi};
use tokio::sync::OnceCell;

pub struct Region<'a> {
    pub aws: &'a Aws,
    pub cache: Ec2Cache<'a, Aws>,
    offerings: OnceCell<Offerings>,
    zone_names: OnceCell<Vec<(String, String)>>,
}

/// Where a group runs.
#[derive(Default)]
pub struct Places {
    pub zones: Vec<Zone>,
    pub subnets: Vec<String>,
    /// The zone ids, network interfaces and launch templates that the region does not have.
    pub unknown: Vec<String>,
}

/// What the whole region offers of a group's types.
pub struct Coverage {
    /// Without Local Zones and Wavelength Zones.
    pub zones: Vec<Zone>,
    /// The types that no zone offers.
    pub lacking: Vec<TypeName>,
    /// Whether each of those zones offers one of the types.
    pub is_complete: bool,
}

impl<'a> Region<'a> {
    pub fn new(aws: &'a Aws) -> Self {
        Self { aws, cache: Ec2Cache::new(aws), offerings: OnceCell::new(), zone_names: OnceCell::new() }
    }

    pub async fn places(&self, group: &Group) -> Result<Places, AwsError> {
        let zones = group.zones.iter().map(|zone| zone.as_str().into()).collect();
        let mut places = Places { zones, subnets: group.subnets.clone(), unknown: Vec::new() };
        let (mut zone_ids, mut interfaces) = (group.zone_ids.clone(), group.interfaces.clone());
        if let Some(template) = group.template.as_ref().filter(|_| group.placement == Placement::ByTemplate) {
            match self.aws.template_placement(template).await? {
                Some(placement) => {
                    places.zones.extend(placement.zone.as_deref().map(Zone::from));
                    places.subnets.extend(placement.subnet);
                    zone_ids.extend(placement.zone_id);
                    interfaces.extend(placement.interface);
                }
                None => places.unknown.push(format!("launch template {}", template.label())),
            }
        }
        if !zone_ids.is_empty() {
            places.add(zone_ids, self.zone_names.get_or_try_init(|| self.aws.zone_names()).await?);
        }
        let found = self.aws.interface_zones(&interfaces).await?;
        places.add(interfaces, &found);
        Ok(places)
    }

    pub async fn coverage(&self, types: &[TypeName]) -> Result<Coverage, AwsError> {
        let offerings = self.offerings.get_or_try_init(|| self.aws.type_offerings()).await?;
        // The name of an ordinary zone is the region's and one letter.
        let is_ordinary = |zone: &&Zone| zone.as_str().len() == self.aws.region().len() + 1;
        let zones: Vec<_> = offerings.zones().filter(is_ordinary).cloned().collect();
        let is_lacking =
            |name: &&TypeName| !zones.is_empty() && !offerings.zones().any(|zone| offerings.offers(zone, name));
        let is_complete =
            !zones.is_empty() && zones.iter().all(|zone| types.iter().any(|it| offerings.offers(zone, it)));
        Ok(Coverage { lacking: types.iter().filter(is_lacking).cloned().collect(), is_complete, zones })
    }
}

impl Places {
    fn add(&mut self, ids: Vec<String>, zones_by_id: &[(String, String)]) {
        for id in ids {
            match zones_by_id.iter().find(|(known, _)| *known == id) {
                Some((_, zone)) => self.zones.push(zone.as_str().into()),
                None => self.unknown.push(id),
            }
        }
    }
}
