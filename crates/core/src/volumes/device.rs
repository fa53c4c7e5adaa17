//! Device names, and the tags that end in one, such as `remediator:size:<device>`.

use crate::tags::{self, IOPS, PER_DEVICE, SIZE, THROUGHPUT, Tag, TagError, Tags, VOLUME_TYPE};
use crate::volumes::model::Gib;
use crate::volumes::performance::{PerformanceTags, VOLUME_TYPES};

/// A device's name without `/dev/`. EC2 and kernels use `sdf` and `xvdf` for one device, so they are equal.
#[derive(Clone, Debug)]
pub struct Device(String);

impl Device {
    pub fn new(name: &str) -> Self {
        let name = tags::normal(name);
        Self(name.strip_prefix("/dev/").unwrap_or(&name).to_owned())
    }

    /// What follows `sd` or `xvd`.
    pub fn letters(&self) -> Option<&str> {
        self.0.strip_prefix("sd").or_else(|| self.0.strip_prefix("xvd"))
    }

    /// The key of the device's size tag.
    pub fn size_key(&self) -> String {
        self.key(SIZE)
    }

    /// The device's key of a tag in [`PER_DEVICE`].
    pub fn key(&self, tag: Tag) -> String {
        format!("{}{self}", tag.key)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || (self.letters().is_some() && self.letters() == other.letters())
    }
}

impl Eq for Device {}

impl std::fmt::Display for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// The device that a key of this tag names.
fn named_by(key: &str, tag: Tag) -> Option<Device> {
    let (prefix, name) = key.trim().split_at_checked(tag.key.len())?;
    prefix.eq_ignore_ascii_case(tag.key).then(|| Device::new(name))
}

/// Each device that has a tag, once, with the first of its tags.
pub fn tagged_devices(tags: &Tags) -> Vec<(Device, Tag)> {
    let mut devices = Vec::new();
    for tag in PER_DEVICE {
        for device in tags.iter().filter_map(|(key, _)| named_by(key, tag)) {
            if !devices.iter().any(|(known, _)| *known == device) {
                devices.push((device, tag));
            }
        }
    }
    devices
}

/// What an instance's tags ask for one device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceTags {
    pub size: Option<Gib>,
    pub performance: PerformanceTags,
}

impl DeviceTags {
    /// The tags make one modification, so one invalid value blocks the others.
    pub fn read(tags: &Tags, device: &Device) -> Result<Self, TagError> {
        let performance = PerformanceTags {
            volume_type: value(tags, device, VOLUME_TYPE, parse_type)?,
            iops: value(tags, device, IOPS, |text| parse_figure(text, &["IOPS"]))?,
            throughput: value(tags, device, THROUGHPUT, |text| {
                parse_figure(text, &["MiB/s", "MB/s", "MiBps", "MBps"])
            })?,
        };
        Ok(Self { size: value(tags, device, SIZE, parse_size)?, performance })
    }
}

/// Every name of the device is a spelling of one key.
fn value<T: PartialEq>(
    tags: &Tags,
    device: &Device,
    tag: Tag,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, TagError> {
    let spellings = tags.iter().filter(|(key, _)| named_by(key, tag).as_ref() == Some(device));
    tags::single_value(spellings, tag.example, parse)
}

fn parse_type(text: &str) -> Result<String, String> {
    let text = Some(tags::normal(text)).filter(|text| VOLUME_TYPES.contains(&text.as_str()));
    text.ok_or_else(|| format!("it must be one of {}", VOLUME_TYPES.join(", ")))
}

/// Errors name the first of the units.
fn parse_figure(text: &str, units: &[&str]) -> Result<u32, String> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let has_unit = unit.is_empty() || units.iter().any(|known| known.eq_ignore_ascii_case(unit.trim_start()));
    let figure = digits.parse().ok().filter(|figure| has_unit && *figure > 0);
    figure.ok_or_else(|| format!("it must be a whole number of {}", units[0]))
}

fn parse_size(text: &str) -> Result<Gib, String> {
    let text = tags::normal(text);
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let scale = match unit.trim_start() {
        "" | "g" | "gb" | "gi" | "gib" if !digits.is_empty() => 1,
        "t" | "tb" | "ti" | "tib" if !digits.is_empty() => 1024,
        _ => return Err("it must be a whole number of GiB or TiB".to_owned()),
    };
    // EC2 takes a signed 32-bit number.
    let size = digits.parse::<i32>().ok().and_then(|n| n.checked_mul(scale)).filter(|size| *size > 0);
    size.map(|size| Gib(size.unsigned_abs())).ok_or_else(|| "no volume has that size".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(pairs: &[(&str, &str)]) -> Result<Option<u32>, TagError> {
        Ok(DeviceTags::read(&pairs.iter().copied().collect(), &Device::new("/dev/sdf"))?.size.map(|size| size.0))
    }

    #[test]
    fn a_device_has_several_names() {
        for name in ["sdf", "/dev/xvdf", "xvdf", " /DEV/SDF "] {
            assert_eq!(Device::new(name), Device::new("/dev/sdf"), "{name}");
        }
        for name in ["f", "sdf1", "sdff", "hdf", "nvme1n1", ""] {
            assert_ne!(Device::new(name), Device::new("/dev/sdf"), "{name}");
        }
    }

    #[test]
    fn a_size_is_in_gib_unless_it_says_tib() {
        for (value, gib) in [("16", 16), ("16GiB", 16), (" 16 GB ", 16), ("16g", 16), ("1TiB", 1024), ("2 tb", 2048)] {
            assert_eq!(size(&[(" Remediator:Size:XVDF", value)]), Ok(Some(gib)), "{value}");
        }
        assert_eq!(size(&[("remediator:size:sdg", "16"), ("é", "")]), Ok(None));
    }

    #[test]
    fn any_other_value_is_an_error() {
        for value in ["", "GiB", "0", "-16", "+8", "1.5TiB", "16MiB", "1,024", "16 16", "99999999999", "9999999TiB"] {
            assert!(size(&[("remediator:size:sdf", value)]).is_err(), "{value}");
        }
    }

    #[test]
    fn a_type_and_two_figures_are_read_and_one_bad_value_blocks_the_size() {
        let pairs = [("remediator:volume-type:sdf", " GP3 "), ("Remediator:IOPS:xvdf", "4000")];
        let tags = pairs.into_iter().chain([("remediator:throughput:sdf", "250 mib/s")]).collect();
        let expected = PerformanceTags { volume_type: Some("gp3".into()), iops: Some(4000), throughput: Some(250) };
        assert_eq!(DeviceTags::read(&tags, &Device::new("sdf")).map(|it| it.performance), Ok(expected));
        for (tag, value) in [(VOLUME_TYPE, "gp4"), (IOPS, "4k"), (IOPS, "0"), (IOPS, ""), (THROUGHPUT, "1 GiB/s")] {
            assert!(size(&[("remediator:size:sdf", "16"), (&Device::new("sdf").key(tag), value)]).is_err(), "{value}");
        }
    }

    #[test]
    fn two_names_of_a_device_must_ask_for_the_same() {
        assert_eq!(size(&[("remediator:size:sdf", "1024"), ("remediator:size:xvdf", "1TiB")]), Ok(Some(1024)));
        assert!(size(&[("remediator:size:sdf", "16"), ("remediator:size:xvdf", "32")]).is_err());
    }
}
