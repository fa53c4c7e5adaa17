//! What triggers each job. The templates in infra/ declare the same rules and intervals.

use jiff::SignedDuration;

use crate::event::Input;
use crate::scope::Job;

pub struct JobSpec {
    /// The last part of the name of each EventBridge rule.
    pub rules: &'static [&'static str],
    pub sweep_interval: SignedDuration,
    /// The `source` of each event that the rules match.
    sources: &'static [&'static str],
    /// The `{"action": NAME}` inputs that the job takes, besides `sweep`.
    has_actions: bool,
}

impl Job {
    pub const fn spec(self) -> JobSpec {
        match self {
            Self::Capacity => JobSpec {
                rules: &["rejections"],
                sweep_interval: SignedDuration::from_mins(5),
                sources: &["aws.eks"],
                has_actions: true,
            },
            Self::Volumes => JobSpec {
                rules: &["instances", "attachments", "tags", "snapshots", "resizes", "commands"],
                sweep_interval: SignedDuration::from_hours(1),
                sources: &["aws.ec2", "aws.ssm", "aws.tag"],
                has_actions: false,
            },
            Self::Launches => JobSpec {
                rules: &["failures"],
                sweep_interval: SignedDuration::from_hours(1),
                sources: &["aws.autoscaling"],
                has_actions: false,
            },
        }
    }

    /// The one job that takes this input. A sweep is for any job.
    pub fn for_input(input: &Input) -> Option<Self> {
        Self::ALL.into_iter().find(|job| match input {
            Input::Sweep => false,
            Input::Action { .. } => job.spec().has_actions,
            Input::Event(event) => job.spec().sources.contains(&event.source.as_str()),
        })
    }
}
