//! Everything that the product assumes about AWS and that no source confirms. docs/unverified.md is made from this.

use super::run::Part;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    /// Something is late, or a message is wrong.
    Minor,
    /// A job cannot do its work. Nothing is lost.
    Function,
    /// Data can be lost, a person's decision overridden, or access widened.
    Safety,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assumption {
    /// Stable across releases.
    pub id: &'static str,
    /// The part of `verify` that observes it, if any can.
    pub part: Option<Part>,
    pub impact: Impact,
    pub statement: &'static str,
    /// What follows if it is wrong.
    pub consequence: &'static str,
}

macro_rules! assumptions {
    (
        observed { $($name:ident = $id:literal, $part:ident, $impact:ident, $statement:literal, $consequence:literal;)+ }
        unobserved { $($other_id:literal, $other_impact:ident, $other_statement:literal, $other_consequence:literal;)+ }
    ) => {
        $(pub const $name: Assumption = Assumption {
            id: $id, part: Some(Part::$part), impact: Impact::$impact, statement: $statement, consequence: $consequence,
        };)+

        pub const ALL: &[Assumption] = &[$($name,)+ $(Assumption {
            id: $other_id,
            part: None,
            impact: Impact::$other_impact,
            statement: $other_statement,
            consequence: $other_consequence,
        },)+];
    };
}

assumptions! {
    observed {
        NOTICE_DELIVERY = "notice-delivery", Probe, Safety,
            "A function's notice reaches the topic's subscribers",
            "Nobody is warned before a deletion";
        ALARM_DELIVERY = "alarm-delivery", Delivery, Function,
            "An alarm can publish to the topic, with the topic's key",
            "Nobody learns that a function has failed or stopped";
        SNS_FILTER = "sns-filter", Delivery, Minor,
            "The documented filter passes alarms and urgent notices, and no other notice",
            "A filtered subscription gets the wrong messages";
        TAG_EVENT = "tag-event", Probe, Minor,
            "A tag change reaches the function as an event, with the key in any letter case",
            "Changes wait for the hourly sweep";
        CREATION_TAG_EVENT = "creation-tag-event", Probe, Minor,
            "Tags that are given when a resource is created send an event",
            "The tags are recorded at a later event or sweep";
        UNKNOWN_ID_FILTER = "unknown-id-filter", Probe, Function,
            "An EC2 filter with an unknown id gives no error",
            "Each read of a deleted resource is a `failed` outcome";
        CLIENT_TOKEN = "client-token", Probe, Minor,
            "`CreateVolume` with a repeated client token returns the earlier volume",
            "An interrupted `undo` fails, or creates a second volume";
        VOLUME_RESIZE = "volume-resize", Volumes, Function,
            "The function can grow a volume to the size in its instance's tag",
            "No volume grows";
        FILESYSTEM_GROWTH = "filesystem-growth", Filesystem, Function,
            "The document finds a Nitro disk by its serial number, and grows a mounted root file system",
            "A person gets the script, and a cause";
        ORPHAN_NOTICE = "orphan-notice", Volumes, Function,
            "The function announces the deletion of a terminated instance's volume",
            "No grace period starts, or nobody hears of it";
        VOLUME_DELETION = "volume-deletion", Volumes, Function,
            "The function can snapshot and delete an encrypted volume",
            "Orphaned volumes stay";
        SNAPSHOT_EVENT = "snapshot-event", Volumes, Minor,
            "The end of a snapshot reaches the function as an event",
            "Deletions wait for the hourly sweep";
        RECYCLE_BIN_MATCH = "recycle-bin-match", Volumes, Safety,
            "A Recycle Bin rule matches a tag that was written just before the snapshot started",
            "A wrong deletion loses the writes after the snapshot";
        RECYCLE_BIN_RESTORE = "recycle-bin-restore", Volumes, Safety,
            "A volume in Recycle Bin is listed with its exit time, and comes back with its id and tags",
            "A wrong deletion is not reversed, or the volume comes back without its tags";
        VOLUME_UNDO = "volume-undo", Volumes, Safety,
            "`undo` brings a deleted volume back, with its size and its KMS key",
            "A deletion cannot be undone";
        TRAIL_ATTACHMENTS = "trail-attachments", Trail, Safety,
            "CloudTrail shows an attach and a detach within an hour",
            "A volume that was used during its grace period can be deleted";
        TRAIL_REFUSED_ATTACH = "trail-refused-attach", Trail, Safety,
            "CloudTrail lists a refused `AttachVolume` under the volume",
            "A volume that somebody tried to attach can be deleted";
        TRAIL_TAGS = "trail-tags", Trail, Safety,
            "CloudTrail lists `CreateTags` and `DeleteTags` under a volume within an hour, with the caller's user agent",
            "A late `remediator:keep` is missed, or a person's decision is taken for a tool's";
        TRAIL_CREATE_VOLUME = "trail-create-volume", Trail, Safety,
            "CloudTrail lists a `CreateVolume` under its snapshot",
            "A snapshot can expire just after a restore from it has failed";
        TRAIL_TERMINATION = "trail-termination", Trail, Function,
            "A termination logs no `DetachVolume`",
            "An instance's opt-in ends, and its volumes stay";
        TRAIL_GROUP_UPDATE = "trail-group-update", Trail, Safety,
            "CloudTrail shows a change of an Auto Scaling group within 15 minutes",
            "A late sleep can override a person's scale-up";
        TRAIL_EKS_REJECTION = "trail-eks-rejection", Trail, Function,
            "The record of an update that EKS rejected has the cluster, the node group and the sizes",
            "No rejected update is repaired";
        LAUNCH_ACTIVITY = "launch-activity", Launches, Function,
            "A failed launch is an activity whose description starts with `Launching`",
            "A shortage is not seen, and a repair is not confirmed";
        LAUNCH_EVENT = "launch-event", Launches, Minor,
            "A failed launch reaches the function as an event",
            "Repairs wait for the hourly sweep";
        LAUNCH_REPAIR = "launch-repair", Launches, Function,
            "The function can give a group a type that its zone offers, and the group then launches",
            "No group is repaired";
        LAUNCH_UNDO = "launch-undo", Launches, Safety,
            "A change from a mixed instances policy back to the template replaces no instance",
            "An `undo` or a rollback fails, or terminates instances";
        EKS_REPAIR = "eks-repair", Capacity, Function,
            "The function can repair a rejected update, and `undo` restores the sizes",
            "No rejected update is repaired, or a repair cannot be undone";
        EKS_MODIFIED_AT = "eks-modified-at", Capacity, Safety,
            "A node group's `modifiedAt` changes with an update",
            "A delayed request can override a later change";
    }
    unobserved {
        "trail-complete", Safety,
            "CloudTrail loses no record, and lists one with omitted parameters under its resources",
            "A use or a refusal is missed";
        "trail-user-agents", Safety,
            "The console's user agent starts with `Mozilla/` or `console.`, and that of EKS is `eks*.amazonaws.com`",
            "A removed `keep` stays in force; a call by EKS is taken for a person's";
        "trail-group-calls", Safety,
            "Denied Auto Scaling calls, `eks:UntagResource` and `autoscaling:DeleteTags` are recorded with their \
             parameters, also for an absent key",
            "A refused scale-up does not cancel a late sleep; a removed `keep` stays in force";
        "ec2-read-lag", Safety,
            "EC2's reads are less than 15 minutes old",
            "A volume that is in use again can be deleted, and is then restored";
        "ec2-attach-time", Safety,
            "An attachment's time does not change with a stop and a start",
            "A `DeleteOnTermination` that the function set is not unset";
        "ec2-snapshot-quota", Minor,
            "A full snapshot quota gives one of the three `…SnapshotLimitExceeded` codes",
            "`failed` in place of `waiting`";
        "ec2-volume-settings", Function,
            "`CreateVolume` accepts the Multi-AZ and trim settings that `DescribeVolumes` returned",
            "`undo` from a snapshot fails with AWS's text";
        "recycle-bin-regions", Function,
            "Recycle Bin supports volumes in every served region",
            "The deployment fails there: set `recycle_bin_days = 0`";
        "recycle-bin-rule-change", Safety,
            "An update replaces a rule's tags. Changing or deleting a rule leaves the volumes in the bin.",
            "A deployment removes volumes from the bin";
        "recycle-bin-role", Safety,
            "The function's role can restore an encrypted volume with no KMS right, and `DeleteTags` supplies `aws:TagKeys`",
            "The function reports `access-denied`, and a person must run `undo`";
        "eks-authorisation", Safety,
            "EKS authorises a call before it checks the sizes",
            "A caller with no permission could cause a repair of an opted-in group, within the limits";
        "eks-updates", Function,
            "EKS accepts an update of a degraded group or of one whose max is 0, and an identical repeated request is \
             the same update",
            "A `failed` outcome";
        "eks-endpoint", Function,
            "A cluster's endpoint with no route fails within 3 seconds, and `DescribeCluster` shows whether it is public",
            "Every deletion waits until the cluster is in `skip_clusters`";
        "rate-limits", Minor,
            "The unpublished rate limits of EKS and Auto Scaling are near 10 calls a second",
            "Sweeps are slower";
        "asg-overrides", Function,
            "Auto Scaling accepts an override that one of the zones lacks, and tries the next after a failure",
            "A repair fails or is rolled back";
        "asg-suspension", Safety,
            "A suspension whose reason names no user is AWS's own",
            "A repair resumes a process that a person suspended";
        "asg-pass-role", Function,
            "Only an update that names a template needs `iam:PassRole`",
            "A sleep or a wake reports `access-denied`";
        "kubernetes", Function,
            "Karpenter obeys a limit of 0, drains a deleted claim, and removes the claims of terminated instances. Argo CD and Flux leave an added limit alone. The printed PersistentVolume binds.",
            "Nodes stay up at night or are missing after a wake; a restored volume is not mounted";
        "iam-evaluator", Function,
            "The policies and the SCP work as the evaluator says, which cannot check the SSM and KMS conditions",
            "`access-denied`, naming the action";
        "hub-bus-policy", Safety,
            "A direct `PutEvents` supplies `events:eventBusInvocation=false`",
            "Any principal of the organization can put events on the hub's bus";
        "hub-access", Function,
            "`aws:ResourceOrgID` is set for `sts:AssumeRole`. Events are forwarded across regions, with a role from \
             another region's stack.",
            "The account is reported as unreachable, or changes wait for the sweep";
        "team-table", Safety,
            "A table's resource policy applies `dynamodb:LeadingKeys` and `${aws:PrincipalAccount}` to another account",
            "With `team_access`, a team is denied, or reaches the records of others";
        "hub-listing", Minor,
            "An unknown OU gives `ParentNotFoundException`, and a listing shows an account that is being moved",
            "The listing counts as failed; the account's groups wake and its grace periods restart";
        "templates", Function,
            "CloudFormation accepts a rule with 999 values and reads an empty list as `[\"\"]`. EventBridge accepts `$or`.",
            "The deployment is refused";
        "monitoring", Minor,
            "Dead letters arrive, metrics are extracted from the logs, and an alarm evaluates `FILL(metric, 0)` as zeros",
            "An alarm is late or silent; `remediator doctor` still shows missing sweeps";
        "chat-format", Minor,
            "AWS's chat integration shows the custom notifications",
            "A chat channel gets no notices. Email is not affected.";
        "prices", Minor,
            "The Price List API's replies have the documented shape, and the built-in prices are current",
            "An estimate is wrong, or says that it uses the built-in prices";
        "filesystem-kinds", Function,
            "The scripts grow a mounted ext4, an active logical volume and NTFS, and find a Xen disk by name. Tests have an \
             unmounted ext4, LVM's metadata and imitated Windows commands.",
            "`filesystem-failed`";
        "ssm-agent", Minor,
            "The agent runs a command on a full root file system, and the end of a command sends an event",
            "A person gets the script; the result waits for the sweep";
        "ec2-modification-target", Function,
            "A modification shows the target type, IOPS and throughput as they were sent",
            "Its progress is reported late, or as `resize-failed`";
        "volume-metrics", Minor,
            "A volume on a running instance sends `VolumeIdleTime`, or with Multi-Attach `VolumeReadOps`",
            "`scan` shows too early a last use, and `--unused-for` lists the volume";
        "check-ec2", Minor,
            "A volume from an image's mapping has a snapshot id, unless it is empty. A zone's name is its region's and a letter.",
            "`check` gives a wrong warning, or misses one";
        "check-inputs", Minor,
            "Terragrunt, setup-terraform, HCP Terraform, eksctl and GitHub's SARIF reader behave as documented. The \
             provider sends 0 for a size that a schedule omits.",
            "`check` gives an error that names the file, or a wrong warning";
    }
}
