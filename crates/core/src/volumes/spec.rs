//! The settings that are needed to create a volume again, and the snapshot tags that store them.

use serde::{Deserialize, Serialize};

use crate::ids::VolumeId;
use crate::tags::Tags;

/// Marks a snapshot that the function created. Its value is the id of the snapshot's record.
pub const TOKEN_TAG: &str = "remediator:snapshot";
const FORMAT_TAG: &str = "remediator:format";
const FORMAT: &str = "1";
const VOLUME_TAG: &str = "remediator:volume-id";
const ZONE_TAG: &str = "remediator:zone";
const TYPE_TAG: &str = "remediator:volume-type";
const SIZE_TAG: &str = "remediator:gib";
const IOPS_TAG: &str = "remediator:iops";
const THROUGHPUT_TAG: &str = "remediator:throughput";
const KEY_TAG: &str = "remediator:kms-key";
const MULTI_ATTACH_TAG: &str = "remediator:multi-attach";
const OUTPOST_TAG: &str = "remediator:outpost";
const MULTI_AZ_TAG: &str = "remediator:multi-az";
const STANDBY_ZONES_TAG: &str = "remediator:standby-zones";
const TRIM_TAG: &str = "remediator:trim-on-attach";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Gib(pub u32);

impl std::fmt::Display for Gib {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} GiB", self.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeSpec {
    pub zone: String,
    /// Such as `gp3`. It is a string because AWS adds types.
    #[serde(rename = "type")]
    pub volume_type: String,
    pub size: Gib,
    pub iops: Option<u32>,
    /// In MiB/s.
    pub throughput: Option<u32>,
    /// Set for every encrypted volume.
    pub kms_key: Option<String>,
    pub multi_attach: bool,
    pub outpost: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub multi_az: Option<MultiAz>,
    /// `enabled` or `disabled`. A volume does not inherit it from its snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trim_on_attach: Option<String>,
}

/// EC2's `MultiAvailabilityZoneConfiguration`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MultiAz {
    /// Such as `multi-az-1`.
    pub configuration_type: String,
    pub standby_zones: Vec<String>,
}

impl std::fmt::Display for VolumeSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} in {}", self.size, self.volume_type, self.zone)
    }
}

impl VolumeSpec {
    /// The IOPS for `CreateVolume`. EC2 also reports a figure for types for which it rejects the parameter.
    pub fn provisioned_iops(&self) -> Option<u32> {
        self.iops.filter(|_| self.takes_performance())
    }

    pub fn provisioned_throughput(&self) -> Option<u32> {
        let is_provisioned_iops = matches!(self.volume_type.as_str(), "io1" | "io2" | "io2a");
        self.throughput.filter(|_| self.takes_performance() && !is_provisioned_iops)
    }

    /// For a gp2 volume, the gp3 volume that is never slower.
    pub fn as_gp3(&self) -> Option<Self> {
        let (iops, throughput) = ((3 * self.size.0).clamp(3000, 16_000), if self.size.0 <= 170 { 128 } else { 250 });
        let gp3 =
            Self { volume_type: "gp3".to_owned(), iops: Some(iops), throughput: Some(throughput), ..self.clone() };
        (self.volume_type == "gp2").then_some(gp3)
    }

    fn takes_performance(&self) -> bool {
        !matches!(self.volume_type.as_str(), "gp2" | "st1" | "sc1" | "standard")
    }

    /// The tags of the snapshot that is taken before a volume with these settings is deleted.
    pub fn snapshot_tags(&self, volume: &VolumeId, token: &str) -> Tags {
        [
            (TOKEN_TAG, Some(token.to_owned())),
            (FORMAT_TAG, Some(FORMAT.to_owned())),
            (VOLUME_TAG, Some(volume.to_string())),
            (ZONE_TAG, Some(self.zone.clone())),
            (TYPE_TAG, Some(self.volume_type.clone())),
            (SIZE_TAG, Some(self.size.0.to_string())),
            (IOPS_TAG, self.iops.map(|iops| iops.to_string())),
            (THROUGHPUT_TAG, self.throughput.map(|throughput| throughput.to_string())),
            (KEY_TAG, self.kms_key.clone()),
            (MULTI_ATTACH_TAG, self.multi_attach.then(|| true.to_string())),
            (OUTPOST_TAG, self.outpost.clone()),
            (MULTI_AZ_TAG, self.multi_az.as_ref().map(|multi_az| multi_az.configuration_type.clone())),
            (STANDBY_ZONES_TAG, self.multi_az.as_ref().map(|multi_az| multi_az.standby_zones.join(" "))),
            (TRIM_TAG, self.trim_on_attach.clone()),
        ]
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
        .collect()
    }

    /// The volume id and the settings that [`VolumeSpec::snapshot_tags`] wrote.
    pub fn from_snapshot_tags(tags: &Tags) -> Result<(VolumeId, Self), String> {
        let needed = |key| tags.exact(key).ok_or_else(|| format!("it has no {key} tag"));
        let number = |key, text: &str| text.parse().map_err(|_| format!("its {key} tag is {text:?}, not a number"));
        let optional_number = |key| tags.exact(key).map(|text| number(key, text)).transpose();
        let format = needed(FORMAT_TAG)?;
        if format != FORMAT {
            return Err(format!("its tags are in format {format:?}, and this release reads {FORMAT}"));
        }
        let multi_az = |configuration_type: &str| {
            let standby_zones = needed(STANDBY_ZONES_TAG)?.split_whitespace().map(str::to_owned).collect();
            Ok::<_, String>(MultiAz { configuration_type: configuration_type.to_owned(), standby_zones })
        };
        let spec = Self {
            zone: needed(ZONE_TAG)?.to_owned(),
            volume_type: needed(TYPE_TAG)?.to_owned(),
            size: Gib(number(SIZE_TAG, needed(SIZE_TAG)?)?),
            iops: optional_number(IOPS_TAG)?,
            throughput: optional_number(THROUGHPUT_TAG)?,
            kms_key: tags.exact(KEY_TAG).map(str::to_owned),
            multi_attach: tags.exact(MULTI_ATTACH_TAG) == Some("true"),
            outpost: tags.exact(OUTPOST_TAG).map(str::to_owned),
            multi_az: tags.exact(MULTI_AZ_TAG).map(multi_az).transpose()?,
            trim_on_attach: tags.exact(TRIM_TAG).map(str::to_owned),
        };
        Ok((needed(VOLUME_TAG)?.into(), spec))
    }
}
