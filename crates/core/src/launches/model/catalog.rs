//! What EC2 says about instance types, zones and images.

use std::collections::{BTreeMap, BTreeSet};

crate::string_id! {
    /// An instance type, such as `m4.large`.
    TypeName,
    /// A zone's name in this account, such as `us-east-1d`.
    Zone,
}

impl TypeName {
    /// The letters before the generation: `m` of `m6i.large`.
    pub(crate) fn class(&self) -> &str {
        self.as_str().split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default()
    }

    pub(crate) fn generation(&self) -> i32 {
        let rest = &self.as_str()[self.class().len()..];
        rest.split(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse().ok()).unwrap_or(0)
    }

    /// The letters after the generation and the processor's: `d` and `n` of `m6idn.large`. Each changes the price.
    pub(crate) fn extras(&self) -> BTreeSet<char> {
        let family = self.as_str()[self.class().len()..].split('.').next().unwrap_or_default();
        let letters = family.trim_start_matches(|c: char| c.is_ascii_digit());
        letters.strip_prefix(['a', 'g', 'i']).unwrap_or(letters).chars().collect()
    }
}

/// Something that a template or an image requires, and that only some types have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Feature {
    #[strum(to_string = "EBS optimisation")]
    EbsOptimised,
    #[strum(to_string = "hibernation")]
    Hibernation,
    #[strum(to_string = "Nitro Enclaves")]
    Enclaves,
    #[strum(to_string = "NitroTPM")]
    Tpm,
    #[strum(to_string = "EFA")]
    Efa,
    #[strum(to_string = "Spot")]
    Spot,
    /// The template sets a CPU credit mode, which EC2 accepts only for a burstable type.
    #[strum(to_string = "the template's CPU credit setting")]
    CpuCredits,
}

/// A type's accelerators of one kind. An image's drivers fit only that kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Accelerator {
    /// The manufacturer and the kind, such as `NVIDIA GPU`.
    pub kind: String,
    pub count: u32,
    /// The total of all of them.
    pub memory_mib: u64,
}

/// The lists have EC2's own strings, so that a new architecture or boot mode needs no code change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstanceType {
    pub vcpus: u32,
    pub memory_mib: u64,
    /// The core counts that a template may set.
    pub valid_cores: Vec<u32>,
    pub architectures: Vec<String>,
    pub virtualization: Vec<String>,
    pub root_devices: Vec<String>,
    pub boot_modes: Vec<String>,
    pub requires_ena: bool,
    pub features: BTreeSet<Feature>,
    pub accelerators: Vec<Accelerator>,
    pub store_disks: u32,
    pub store_gb: u64,
    /// Whether the instance store is attached even where nothing maps it.
    pub store_is_nvme: bool,
    pub burstable: bool,
    pub current_generation: bool,
    /// None on bare metal.
    pub hypervisor: Option<String>,
    pub cpu_manufacturer: Option<String>,
}

impl InstanceType {
    /// Whether the same pods fit on both types.
    pub(crate) fn has_size_of(&self, other: &Self) -> bool {
        (self.vcpus, self.memory_mib, &self.accelerators) == (other.vcpus, other.memory_mib, &other.accelerators)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    pub architecture: String,
    pub virtualization: String,
    pub root_device: String,
    pub boot_mode: Option<String>,
    pub ena: bool,
    pub tpm: bool,
    /// Patterns with `*`. Where there are any, a type must match one.
    pub only_types: Vec<String>,
    pub never_types: Vec<String>,
}

impl Image {
    /// Used in place of an unknown image: the image with the fewest features that this type boots.
    pub fn minimal_for(original: &InstanceType) -> Self {
        let pick = |all: &[String], usual: &str| {
            let modern = || all.iter().find(|word| *word != "i386");
            all.iter().find(|word| *word == usual).or_else(modern).map_or(usual, String::as_str).to_owned()
        };
        Self {
            architecture: pick(&original.architectures, "x86_64"),
            virtualization: pick(&original.virtualization, "hvm"),
            root_device: pick(&original.root_devices, "ebs"),
            ena: original.requires_ena,
            ..Self::default()
        }
    }

    /// The boot modes, of which a type must have one.
    pub(crate) fn boot_modes(&self) -> Vec<&str> {
        match self.boot_mode.as_deref() {
            Some("uefi-preferred") => vec!["uefi", "legacy-bios"],
            Some(mode) => vec![mode],
            None if self.architecture.starts_with("arm64") => vec!["uefi"],
            None => vec!["legacy-bios"],
        }
    }
}

/// Which types each zone offers. An offering does not mean that there is free capacity.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Offerings(BTreeMap<Zone, BTreeSet<TypeName>>);

impl Offerings {
    pub fn add(&mut self, zone: Zone, name: TypeName) {
        self.0.entry(zone).or_default().insert(name);
    }

    pub fn offers(&self, zone: &Zone, name: &TypeName) -> bool {
        self.0.get(zone).is_some_and(|names| names.contains(name))
    }

    pub(crate) fn has(&self, name: &TypeName) -> bool {
        self.0.values().any(|names| names.contains(name))
    }

    pub fn zones(&self) -> impl Iterator<Item = &Zone> {
        self.0.keys()
    }

    pub fn knows(&self, zone: &Zone) -> bool {
        self.0.contains_key(zone)
    }

    /// Those of the zones that are known to lack the type. A zone with no offerings at all is unknown.
    pub fn lacking(&self, zones: &[Zone], name: &TypeName) -> Vec<Zone> {
        zones.iter().filter(|zone| self.knows(zone) && !self.offers(zone, name)).cloned().collect()
    }

    /// Whether the zone is known to offer none of the types.
    pub(crate) fn lacks_all(&self, zone: &Zone, types: &[TypeName]) -> bool {
        self.knows(zone) && !types.iter().any(|name| self.offers(zone, name))
    }

    /// Those of the zones that offer none of the types. It is empty if no other zone would be left.
    pub fn removable_zones(&self, zones: &[Zone], types: &[TypeName]) -> Vec<Zone> {
        let lacking: Vec<_> = zones.iter().filter(|zone| self.lacks_all(zone, types)).cloned().collect();
        if lacking.len() < zones.len() { lacking } else { Vec::new() }
    }
}

/// Every type that EC2 describes, including those that the region lacks.
pub type Catalog = BTreeMap<TypeName, InstanceType>;
