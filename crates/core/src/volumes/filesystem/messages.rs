//! The outcomes of growing a file system.

use super::script::pasteable;
use super::state::{Growth, Manual, Problem, RETRY_PERIOD};
use crate::outcome::Outcome;
use crate::plan::Report;
use crate::reason::Reason;
use crate::tags::{FILESYSTEM, assignment};
use crate::time::format_time;
use crate::volumes::messages::Messages;
use crate::volumes::reason;

/// The subject of the notices about a volume's file system, and about an instance's tag.
pub const SUBJECT: &str = "filesystem";

const ENABLE: &str = "set the deployment's input filesystem_growth (FilesystemGrowth in SAM) to true";

impl Growth {
    /// `/dev/sdf of i-1`.
    pub(super) fn place(&self) -> String {
        format!("{} of {}", self.device, self.instance)
    }

    pub(super) fn notice(&self, outcome: Outcome) -> Report {
        Report::notice(outcome, SUBJECT, self.size.to_string())
    }
}

pub(super) fn problem_clause(Growth { instance, size, .. }: &Growth, problem: &Problem) -> String {
    match problem {
        Problem::NoAgent => format!("no Systems Manager agent on {instance} has registered"),
        Problem::NoProfile => format!("{instance} has no instance profile, so Systems Manager cannot reach it"),
        Problem::Refused(error) => format!("AWS refused to run the document ({error})"),
        Problem::Timeout => format!("the command on {instance} timed out"),
        Problem::OldDiskSize => format!("{instance} does not show the disk with {size} yet"),
    }
}

impl Messages<'_> {
    pub(super) fn growth_intent(&self, growth: &Growth) -> Outcome {
        let message = format!("Would grow the file system on {}, with Systems Manager.", growth.place());
        self.outcome(reason::FILESYSTEM_GROWN, message)
    }

    pub(super) fn growth_running(&self, growth: &Growth) -> Outcome {
        let message = format!("Systems Manager is growing the file system on {}.", growth.place());
        self.outcome(reason::FILESYSTEM_GROWING, message)
    }

    pub(super) fn agent_starting(&self, growth: &Growth) -> Outcome {
        let message = format!(
            "{} has just started, and its agent has not registered. The next sweep grows the file system on {}.",
            growth.instance, growth.device
        );
        self.outcome(reason::INSTANCE_STARTING, message)
    }

    pub(super) fn grown(&self, growth: &Growth, kind: &str, bytes: u64) -> Outcome {
        let (gib, place) = (bytes as f64 / f64::from(1 << 30), growth.place());
        let message =
            format!("The file system now has {gib:.1} GiB. It is the {kind} on {place}. Nothing is left to do.");
        self.outcome(reason::FILESYSTEM_GROWN, message)
    }

    pub(super) fn growth_left_to_person(&self, growth: &Growth, why: &Manual) -> Outcome {
        let (instance, tag) = (&growth.instance, assignment(FILESYSTEM.key, FILESYSTEM.example));
        let (why, advice) = match (why, &self.settings.filesystem_document) {
            (Manual::Unsafe(why), _) => (why.clone(), String::new()),
            (Manual::NoDocument, _) => {
                ("this deployment runs nothing on instances".into(), format!("For later resizes, {ENABLE}."))
            }
            (Manual::NotOptedIn, None) => (
                "a size tag alone runs nothing".into(),
                format!("For later resizes, {ENABLE}, and tag the instance {tag}."),
            ),
            (Manual::NotOptedIn, Some(_)) => (
                "a size tag alone runs nothing".into(),
                format!("If {instance} gets the tag {tag} by {}, the function runs the script.", retry_until(growth)),
            ),
        };
        self.not_grown(reason::FILESYSTEM_NOT_GROWN, growth, &why, &advice)
    }

    pub(super) fn instance_stopped(&self, growth: &Growth) -> Outcome {
        let advice = "The function runs the script after the instance has started.";
        self.not_grown(reason::INSTANCE_STOPPED, growth, &format!("{} is stopped", growth.instance), advice)
    }

    pub(super) fn growth_problem(&self, growth: &Growth, problem: &Problem) -> Report {
        let (why, backoff) =
            (problem_clause(growth, problem), growth.attempt.as_ref().and_then(|it| it.backoff.as_ref()));
        let (reason, advice) = match problem {
            // The kernel can be a moment behind EBS.
            Problem::OldDiskSize if backoff.is_none_or(|backoff| backoff.failures < 2) => {
                let message = format!("The file system waits, because {why}. The next event or sweep tries again.");
                return self.outcome(reason::FILESYSTEM_GROWING, message).into();
            }
            Problem::OldDiskSize => (reason::FILESYSTEM_NOT_GROWN, "Some drivers show it only after a reboot.".into()),
            Problem::NoAgent => (
                reason::NO_SSM_AGENT,
                "The agent must be running, with the policy AmazonSSMManagedInstanceCore and a route to Systems Manager."
                    .to_owned(),
            ),
            Problem::NoProfile => {
                (reason::NO_INSTANCE_PROFILE, "Its profile needs the policy AmazonSSMManagedInstanceCore.".into())
            }
            Problem::Refused(_) => (
                reason::FILESYSTEM_NOT_GROWN,
                "A hub's member needs the input filesystem_growth too, and the hub's release of the member template.".into(),
            ),
            Problem::Timeout => {
                (reason::FILESYSTEM_TIMEOUT, "The agent may be offline, or unable to write to a full disk.".into())
            }
        };
        let advice = format!("{advice} The function tries again until {}.", retry_until(growth));
        growth.notice(self.not_grown(reason, growth, &why, &advice))
    }

    pub(super) fn unsupported(&self, growth: &Growth, why: &str) -> Outcome {
        let advice = "The script changed nothing. Remove the cause first, or use the tools for what the disk holds.";
        self.not_grown(reason::FILESYSTEM_FAILED, growth, why, advice)
    }

    pub(super) fn growth_failed(&self, growth: &Growth, why: &str) -> Outcome {
        let advice = "The partition may have grown. Remove the cause first. Running the script again is harmless.";
        self.not_grown(reason::FILESYSTEM_FAILED, growth, &format!("a step failed ({why})"), advice)
    }

    fn not_grown(&self, reason: Reason, growth: &Growth, why: &str, advice: &str) -> Outcome {
        let (place, size) = (growth.place(), growth.size);
        let message =
            format!("The file system has not grown. It is on {place}, which now has {size}. Cause: {why}. {advice}");
        let shell = if growth.windows { "in PowerShell, as an administrator" } else { "in a shell" };
        let fix = format!("To grow it yourself, run this on the volume's instance, {shell}:\n");
        self.outcome(reason, message.trim_end()).with_fix(fix + &pasteable(self.id, growth))
    }
}

fn retry_until(growth: &Growth) -> String {
    format_time(growth.since + RETRY_PERIOD)
}
