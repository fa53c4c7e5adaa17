//! The tags that remediator reads.

pub const PREFIX: &str = "remediator:";

/// A tag that remediator reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag {
    pub key: &'static str,
    pub example: &'static str,
    /// Each valid value with its effect, the safest first. Empty if the value is free text.
    pub values: &'static [(&'static str, &'static str)],
}

const fn free_text(key: &'static str, example: &'static str) -> Tag {
    Tag { key, example, values: &[] }
}

pub const CAPACITY: Tag = Tag {
    key: "remediator:capacity",
    example: "repair",
    values: &[
        ("false", "make no repairs"),
        ("repair", "repair rejected updates"),
        ("repair-and-shrink", "the same, and the desired size may be lowered"),
    ],
};
pub const DESIRED: Tag = free_text("remediator:desired", "2");
pub const SCHEDULE: Tag = free_text("remediator:schedule", "Mon-Fri 09:00-19:00 Asia/Tokyo");
pub const CLOSED: Tag = free_text("remediator:closed", "2026-12-29..2027-01-03 2027-01-11");
pub const AWAKE_UNTIL: Tag = free_text("remediator:awake-until", "2026-12-25T23:00");
pub const KARPENTER: Tag = Tag {
    key: "remediator:karpenter",
    example: "drain",
    values: &[
        ("false", "leave Karpenter's nodes running"),
        ("drain", "drain them at each closing"),
        ("terminate", "the same if the cluster allows it, then terminate those that remain"),
    ],
};
pub const CLEANUP: Tag = Tag {
    key: "remediator:cleanup",
    example: "true",
    values: &[
        ("false", "never delete"),
        ("true", "delete when unattached, after a notice, the grace period and a snapshot"),
        ("with-instance", "on a volume: EC2 deletes it with its instance, with no snapshot"),
        ("unreferenced", "on a volume of Kubernetes: like true, if no PersistentVolume in any cluster names it"),
        ("cluster-gone", "on a volume of Kubernetes: like true, if every cluster that its tags name is gone"),
    ],
};
/// The `volumes` function writes this on a volume that it is about to delete, so that Recycle Bin keeps it.
pub const RECYCLE: Tag = free_text("remediator:recycle", "true");
pub const SIZE: Tag = free_text("remediator:size:", "16GiB");
pub const VOLUME_TYPE: Tag = free_text("remediator:volume-type:", "gp3");
pub const IOPS: Tag = free_text("remediator:iops:", "3000");
pub const THROUGHPUT: Tag = free_text("remediator:throughput:", "125");
/// Each is the start of a key; a device's name follows it.
pub const PER_DEVICE: [Tag; 4] = [SIZE, VOLUME_TYPE, IOPS, THROUGHPUT];
pub const FILESYSTEM: Tag = Tag {
    key: "remediator:filesystem",
    example: "grow",
    values: &[("false", "run nothing on the instance"), ("grow", "grow the file system after a resize")],
};
pub const LAUNCH: Tag = Tag {
    key: "remediator:launch",
    example: "repair",
    values: &[("false", "make no repairs"), ("repair", "add instance types when the group cannot launch")],
};
pub const TYPES: Tag = free_text("remediator:types", "m4.large m5.large");
pub const PERMANENT_TYPES: Tag = free_text("remediator:permanent-types", "m5.large m6i.large");
pub const KEEP: Tag = free_text("remediator:keep", "true");

pub const ALL: [Tag; 17] = [
    CAPACITY,
    DESIRED,
    SCHEDULE,
    CLOSED,
    AWAKE_UNTIL,
    KARPENTER,
    CLEANUP,
    RECYCLE,
    SIZE,
    VOLUME_TYPE,
    IOPS,
    THROUGHPUT,
    FILESYSTEM,
    LAUNCH,
    TYPES,
    PERMANENT_TYPES,
    KEEP,
];

/// A key or value in the form in which it is compared.
pub fn normal(text: &str) -> String {
    text.trim().to_lowercase()
}
