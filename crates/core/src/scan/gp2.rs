//! What a gp2 volume would save as a gp3 volume that is no slower.

use serde::Serialize;

use super::dollars;
use crate::ids::{InstanceId, VolumeId};
use crate::kubernetes::tags::display_name;
use crate::prices::PriceList;
use crate::volumes::model::{Gib, Volume};
use crate::volumes::spec::VolumeSpec;

#[derive(Clone, Debug, Serialize)]
pub struct Gp2Volume {
    pub id: VolumeId,
    pub name: Option<String>,
    pub gib: Gib,
    pub instance: Option<InstanceId>,
    pub device: Option<String>,
    pub gp3_iops: Option<u32>,
    pub gp3_throughput: Option<u32>,
    #[serde(rename = "estimated_monthly_saving_usd", with = "dollars")]
    pub cents: Option<u64>,
}

impl Gp2Volume {
    /// `None` for another type, and for a volume whose type its owner cannot change.
    pub fn of(volume: &Volume) -> Option<Self> {
        let can_change = volume.exists() && volume.operator.is_none() && volume.spec.outpost.is_none();
        let gp3 = volume.spec.as_gp3().filter(|_| can_change)?;
        let attachment = volume.attachments.first();
        Some(Self {
            id: volume.id.clone(),
            name: display_name(&volume.tags),
            gib: gp3.size,
            instance: attachment.and_then(|it| it.instance.clone()),
            device: attachment.and_then(|it| it.device.clone()),
            gp3_iops: gp3.iops,
            gp3_throughput: gp3.throughput,
            cents: None,
        })
    }

    /// Cents a month. `None` if nothing is saved: the throughput of a very small gp3 costs more than its size saves.
    pub fn saving(&self, prices: &PriceList) -> Option<u64> {
        let gp2 = VolumeSpec { volume_type: "gp2".to_owned(), size: self.gib, ..VolumeSpec::default() };
        prices.monthly_cents(&gp2)?.checked_sub(prices.monthly_cents(&gp2.as_gp3()?)?).filter(|cents| *cents > 0)
    }
}
