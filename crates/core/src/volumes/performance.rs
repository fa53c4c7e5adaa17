//! A volume's type, IOPS and throughput: what tags ask for, and what EBS allows.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::volumes::spec::{Gib, VolumeSpec};

pub const VOLUME_TYPES: [&str; 9] = ["gp3", "gp2", "io1", "io2", "st1", "sc1", "standard", "gp3a", "io2a"];

/// What every gp3 volume has at no charge, whatever its size.
const GP3_IOPS: u32 = 3_000;
const GP3_THROUGHPUT: u32 = 125;

/// A type, and the figures that are provisioned for it. A gp2 has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Performance {
    #[serde(rename = "type")]
    pub volume_type: String,
    pub iops: Option<u32>,
    /// In MiB/s.
    pub throughput: Option<u32>,
}

/// The values of one device's tags.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PerformanceTags {
    #[serde(rename = "type")]
    pub volume_type: Option<String>,
    pub iops: Option<u32>,
    pub throughput: Option<u32>,
}

impl Performance {
    pub fn of(spec: &VolumeSpec) -> Self {
        let (iops, throughput) = (spec.provisioned_iops(), spec.provisioned_throughput());
        Self { volume_type: spec.volume_type.clone(), iops, throughput }
    }

    /// A volume of this size with these settings.
    pub fn at_size(&self, size: Gib) -> VolumeSpec {
        let Self { volume_type, iops, throughput } = self.clone();
        VolumeSpec { volume_type, size, iops, throughput, ..VolumeSpec::default() }
    }

    /// Why EBS would refuse to give the volume these settings and this size, as a clause.
    pub fn why_not_allowed(&self, volume: &VolumeSpec, size: Gib, is_root: bool) -> Option<String> {
        let (from, to) = (volume.volume_type.as_str(), self.volume_type.as_str());
        let smallest = Gib(match to {
            "st1" | "sc1" => 125,
            "io1" | "io2" => 4,
            _ => 1,
        });
        if volume.multi_attach && from == "io1" {
            Some("an io1 volume with Multi-Attach cannot be modified".to_owned())
        } else if *self == Self::of(volume) {
            None
        } else if volume.multi_attach && from != to {
            Some("a volume with Multi-Attach cannot change its type".to_owned())
        } else if is_root && matches!(to, "st1" | "sc1") {
            Some(format!("a root volume cannot be {to}"))
        } else if size < smallest {
            Some(format!("the smallest {to} volume has {smallest}"))
        } else if let Some(largest) = largest_size(to).filter(|largest| size > *largest) {
            Some(format!("the largest {to} volume has {largest}"))
        } else {
            self.iops_error(size).or_else(|| self.throughput_error())
        }
    }

    fn iops_error(&self, size: Gib) -> Option<String> {
        let to = &self.volume_type;
        let (least, most, per_gib) = match to.as_str() {
            "gp3" => (GP3_IOPS, 80_000, 500),
            "io1" => (100, 64_000, 50),
            "io2" => (100, 256_000, 1_000),
            _ if self.iops == self.at_size(size).provisioned_iops() => return None,
            _ => return Some(format!("the IOPS of {to} cannot be set")),
        };
        let Some(iops) = self.iops else { return Some(format!("{to} needs a number of IOPS")) };
        let most = size.0.saturating_mul(per_gib).clamp(least, most);
        (!(least..=most).contains(&iops)).then(|| format!("{size} of {to} can have {least} to {most} IOPS"))
    }

    fn throughput_error(&self) -> Option<String> {
        let (to, throughput) = (&self.volume_type, self.throughput?);
        if self.at_size(Gib(1)).provisioned_throughput().is_none() {
            return Some(format!("the throughput of {to} cannot be set"));
        }
        let iops = self.iops.filter(|_| to == "gp3")?;
        let most = (iops / 4).min(2_000);
        (!(GP3_THROUGHPUT..=most).contains(&throughput))
            .then(|| format!("gp3 with {iops} IOPS can have {GP3_THROUGHPUT} to {most} MiB/s"))
    }
}

/// `gp2`, or `gp3 (3000 IOPS, 125 MiB/s)`.
impl fmt::Display for Performance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let figures = [self.iops.map(|it| format!("{it} IOPS")), self.throughput.map(|it| format!("{it} MiB/s"))];
        match figures.into_iter().flatten().collect::<Vec<_>>().join(", ").as_str() {
            "" => f.write_str(&self.volume_type),
            figures => write!(f, "{} ({figures})", self.volume_type),
        }
    }
}

impl PerformanceTags {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The tagged values, and one for each figure that has no tag. Every figure is sent, because AWS's defaults for a
    /// new type can be slower than the volume is.
    pub fn resolve(&self, volume: &VolumeSpec) -> Performance {
        let current = Performance::of(volume);
        let volume_type = self.volume_type.clone().unwrap_or_else(|| current.volume_type.clone());
        let (iops, throughput) = match (volume_type.as_str(), volume.as_gp3()) {
            (to, _) if to == current.volume_type => (current.iops, current.throughput),
            ("gp3", Some(gp3)) => (gp3.iops, gp3.throughput),
            // Provisioned IOPS give 256 KiB each, up to 1,000 MiB/s on most instances.
            ("gp3", None) => {
                let throughput = current.throughput.unwrap_or_else(|| (current.iops.unwrap_or(0) / 4).min(1_000));
                (current.iops.max(Some(GP3_IOPS)), Some(throughput.max(GP3_THROUGHPUT)))
            }
            ("io1" | "io2", _) => (current.iops, None),
            _ => (None, None),
        };
        Performance { volume_type, iops: self.iops.or(iops), throughput: self.throughput.or(throughput) }
    }
}

/// From the API's documentation of `ModifyVolume`. AWS checks the size of any other type.
pub fn largest_size(volume_type: &str) -> Option<Gib> {
    match volume_type {
        "standard" => Some(Gib(1_024)),
        "gp2" | "io1" | "sc1" | "st1" => Some(Gib(16_384)),
        "gp3" | "gp3a" | "io2" | "io2a" => Some(Gib(65_536)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A figure of 0 is absent.
    fn settings(volume_type: &str, iops: u32, throughput: u32) -> Performance {
        let figure = |n| (n > 0).then_some(n);
        Performance { volume_type: volume_type.into(), iops: figure(iops), throughput: figure(throughput) }
    }

    #[test]
    fn a_figure_with_no_tag_is_no_slower_than_before() {
        for (from, gib, to) in [
            (settings("gp2", 510, 0), 170, settings("gp3", 3000, 128)),
            (settings("gp2", 513, 0), 171, settings("gp3", 3000, 250)),
            (settings("gp2", 6000, 0), 2000, settings("gp3", 6000, 250)),
            (settings("gp2", 16_000, 0), 9000, settings("gp3", 16_000, 250)),
            (settings("io1", 9000, 0), 500, settings("io2", 9000, 0)),
            (settings("io1", 9000, 0), 500, settings("gp3", 9000, 1000)),
            (settings("gp3", 4000, 300), 500, settings("gp3", 4000, 300)),
            (settings("gp3", 4000, 300), 500, settings("gp2", 0, 0)),
        ] {
            let tags = PerformanceTags { volume_type: Some(to.volume_type.clone()), ..PerformanceTags::default() };
            assert_eq!(tags.resolve(&from.at_size(Gib(gib))), to);
            assert_eq!(to.why_not_allowed(&from.at_size(Gib(gib)), Gib(gib), true), None);
        }
    }

    #[test]
    fn a_range_or_a_ratio_is_named() {
        for (to, gib, cause) in [
            (settings("gp3", 3000, 750), 1, ""),
            (settings("gp3", 80_000, 2000), 160, ""),
            (settings("gp3", 2999, 125), 8, "8 GiB of gp3 can have 3000 to 4000 IOPS"),
            (settings("gp3", 80_001, 125), 999, "999 GiB of gp3 can have 3000 to 80000 IOPS"),
            (settings("gp3", 3000, 751), 8, "gp3 with 3000 IOPS can have 125 to 750 MiB/s"),
            (settings("io1", 401, 0), 8, "8 GiB of io1 can have 100 to 400 IOPS"),
            (settings("io2", 256_001, 0), 999, "999 GiB of io2 can have 100 to 256000 IOPS"),
            (settings("io2", 0, 0), 8, "io2 needs a number of IOPS"),
            (settings("io2", 100, 125), 8, "the throughput of io2 cannot be set"),
            (settings("gp2", 100, 0), 8, "the IOPS of gp2 cannot be set"),
            (settings("st1", 0, 0), 124, "the smallest st1 volume has 125 GiB"),
            (settings("gp2", 0, 0), 16_385, "the largest gp2 volume has 16384 GiB"),
        ] {
            let volume = settings("gp3", 3001, 125).at_size(Gib(gib));
            assert_eq!(to.why_not_allowed(&volume, volume.size, false).unwrap_or_default(), cause);
        }
    }

    #[test]
    fn a_root_volume_and_multi_attach_limit_the_changes() {
        let shared = |from| VolumeSpec { multi_attach: true, ..settings(from, 500, 0).at_size(Gib(500)) };
        let is_allowed = |volume: VolumeSpec, to: Performance| to.why_not_allowed(&volume, Gib(600), true).is_none();
        assert!(is_allowed(shared("io2"), settings("io2", 900, 0)));
        assert!(!is_allowed(shared("io2"), settings("io1", 500, 0)));
        assert!(!is_allowed(shared("io1"), settings("io1", 500, 0)));
        assert!(!is_allowed(settings("gp2", 0, 0).at_size(Gib(500)), settings("sc1", 0, 0)));
    }
}
