//! The checks of `doctor`: each turns what was read about a deployment into an outcome.

use jiff::Timestamp;

use super::names::ResourceNames;
use super::reason::{
    CHECK_PASSED, DEAD_LETTERS, FIRST_SWEEP_DUE, FUNCTION_OFF, NO_LOGGING_TRAIL, NO_RECENT_SWEEP, NO_SUBSCRIBER,
    PART_MISSING, TRIGGER_DISABLED,
};
use crate::command::{aws, remediator};
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::record::Heartbeat;
use crate::scope::{Job, Scope};
use crate::settings::MODE;
use crate::text::{pluralize, shell_quote};
use crate::time::format_time;

/// The same number as in the templates' `sweep-stopped` alarm.
const MISSED_SWEEPS: i32 = 3;
/// CloudFormation does not detect a resource that was deleted outside the stack.
const RECREATE: &str = "With Terraform, run `terraform apply`. With SAM, deploy with the function's mode set to off, \
                        and then deploy with the original mode. Turning a function off deletes its logs.";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub enabled: bool,
    pub targets: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub enabled: bool,
    pub created: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trail {
    pub arn: String,
    pub logging: bool,
    pub records_writes: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Subscribers {
    pub confirmed: usize,
    pub pending: usize,
}

/// One function and its triggers. `None` means that the resource does not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub job: Job,
    pub heartbeat: Option<Heartbeat>,
    pub schedule: Option<Schedule>,
    pub rules: Vec<(String, Option<Rule>)>,
}

impl Function {
    fn is_off(&self, now: Timestamp) -> bool {
        let has_trigger = self.schedule.is_some() || self.rules.iter().any(|(_, rule)| rule.is_some());
        !has_trigger && !self.heartbeat.as_ref().is_some_and(|heartbeat| self.is_recent(heartbeat.at, now))
    }

    pub fn diagnose(&self, names: &ResourceNames, now: Timestamp) -> Vec<Outcome> {
        if self.is_off(now) {
            let message = "The function is off: it has no schedule, no rule and no recent sweep.";
            return vec![Outcome::new(self.job, names.function_arn(self.job), FUNCTION_OFF, message)];
        }
        let rules = self.rules.iter().filter_map(|(name, rule)| self.rule(names, name, rule.as_ref()));
        [self.sweeps(names, now)].into_iter().chain(self.schedule(names)).chain(rules).collect()
    }

    fn is_recent(&self, time: Timestamp, now: Timestamp) -> bool {
        now.duration_since(time) <= self.job.spec().sweep_interval * MISSED_SWEEPS
    }

    fn sweeps(&self, names: &ResourceNames, now: Timestamp) -> Outcome {
        let outcome = |reason, message: &str| Outcome::new(self.job, names.function_arn(self.job), reason, message);
        let created = self.schedule.as_ref().and_then(|schedule| schedule.created);
        let stopped = match &self.heartbeat {
            Some(Heartbeat { at, release, variables, .. }) if self.is_recent(*at, now) => {
                let (mode, at) = (variables.get(MODE).map_or("an unknown", String::as_str), format_time(*at));
                return outcome(CHECK_PASSED, &format!("Release {release} last swept at {at}, in {mode} mode."));
            }
            _ if created.is_some_and(|created| self.is_recent(created, now)) => {
                let minutes = self.job.spec().sweep_interval.as_mins();
                let message = format!("The function was just deployed. It sweeps every {minutes} minutes.");
                return outcome(FIRST_SWEEP_DUE, &message);
            }
            Some(heartbeat) => format!("The function's last sweep was at {}.", format_time(heartbeat.at)),
            None => "The table has no record of a sweep by this function.".to_owned(),
        };
        let logs = format!("/aws/lambda/{}", names.function(self.job));
        outcome(NO_RECENT_SWEEP, &stopped)
            .with_fix(aws(&names.scope.region, format!("logs tail {} --since 1d", shell_quote(&logs))))
    }

    fn schedule(&self, names: &ResourceNames) -> Option<Outcome> {
        let arn = names.scope.arn("scheduler", format!("schedule/default/{}", names.schedule(self.job)));
        let outcome = |reason, message| Outcome::new(self.job, arn, reason, message);
        match &self.schedule {
            None => Some(outcome(PART_MISSING, "The schedule does not exist, so no sweep runs.").with_fix(RECREATE)),
            Some(Schedule { enabled: false, .. }) => Some(
                outcome(TRIGGER_DISABLED, "The schedule is disabled, so no sweep runs.")
                    .with_fix("Enable it in the EventBridge Scheduler console, or run `terraform apply`."),
            ),
            Some(_) => None,
        }
    }

    fn rule(&self, names: &ResourceNames, name: &str, rule: Option<&Rule>) -> Option<Outcome> {
        let bus = names.bus().map(|bus| format!(" --event-bus-name {}", shell_quote(&bus))).unwrap_or_default();
        let (reason, problem, fix) = match rule {
            None => (PART_MISSING, "does not exist", RECREATE.into()),
            Some(rule) if !rule.targets.contains(&names.rule_target(self.job)) => {
                (PART_MISSING, "does not have the function as a target", RECREATE.into())
            }
            Some(Rule { enabled: false, .. }) => (
                TRIGGER_DISABLED,
                "is disabled",
                aws(&names.scope.region, format!("events enable-rule --name {}{bus}", shell_quote(name))),
            ),
            Some(_) => return None,
        };
        let message = format!("The rule {problem}, so the function does not get its events.");
        Some(Outcome::new(self.job, names.scope.arn("events", format!("rule/{name}")), reason, message).with_fix(fix))
    }
}

/// `trails` are those that cover the region.
pub fn trails(job: Job, names: &ResourceNames, trails: &[Trail]) -> Outcome {
    const CONSEQUENCE: &str = "API calls do not arrive as events, and only sweeps find them.";
    let best = trails.iter().max_by_key(|trail| (trail.records_writes, trail.logging));
    match best.filter(|trail| trail.records_writes) {
        Some(Trail { arn, logging: true, .. }) => Outcome::new(job, arn, CHECK_PASSED, "The trail logs write calls."),
        Some(Trail { arn, .. }) => {
            // Only the trail's own account can start it, and only in the trail's home region.
            let home = Scope::from_arn(arn).unwrap_or_else(|| names.scope.clone());
            let start = aws(&home.region, format!("cloudtrail start-logging --name {}", shell_quote(arn)));
            let fix = if home.account == names.scope.account {
                start
            } else {
                Fix::from(format!("# Run this command in the account {}, which owns the trail.\n", home.account))
                    + start
            };
            Outcome::new(job, arn, NO_LOGGING_TRAIL, format!("The trail is stopped. {CONSEQUENCE}")).with_fix(fix)
        }
        None => {
            let message = format!("No trail logs write calls in {}. {CONSEQUENCE}", names.scope.region);
            Outcome::new(job, names.scope.account_arn(), NO_LOGGING_TRAIL, message)
                .with_fix("Deploy with CreateTrail=true (SAM) or create_trail = true (Terraform).")
        }
    }
}

/// `queue` is its URL and the number of messages in it.
pub fn dead_letters(job: Job, names: &ResourceNames, queue: Option<(String, usize)>) -> Outcome {
    let outcome = |reason, message: &str| Outcome::new(job, names.scope.arn("sqs", names.queue()), reason, message);
    match queue {
        None => outcome(PART_MISSING, "The dead-letter queue does not exist, so an event that fails is lost."),
        Some((_, 0)) => outcome(CHECK_PASSED, "There are no dead letters."),
        Some((url, letters)) => {
            let sqs =
                |command: &str| aws(&names.scope.region, format!("sqs {command} --queue-url {}", shell_quote(&url)));
            let read = sqs("receive-message --output json --message-attribute-names All");
            let replay = remediator(&names.scope.region, Some(&names.table), "replay letter.json");
            let events = pluralize(letters, "event");
            let message = format!("The dead-letter queue holds {events} that no function handled.");
            // `replay` runs in the caller's own account, so a hub's event goes back to its function.
            let handle = if names.is_hub {
                let body = sqs("receive-message --query 'Messages[0].Body' --output text");
                let invoke = format!(
                    "lambda invoke --function-name {}-JOB --payload fileb://letter.json reply.json",
                    names.name
                );
                let invoke = aws(&names.scope.region, invoke);
                body + " > letter.json\n# To run it again, replace JOB with capacity, volumes or launches:\n# "
                    + invoke
                    + "\n#"
            } else {
                read + " > letter.json\n" + replay + "\n# Add --yes to apply the plan."
            };
            // The purge is a comment, so that pasting the whole fix loses no event.
            let purge = sqs("purge-queue");
            outcome(DEAD_LETTERS, &message).with_fix(handle + " After the last event, empty the queue:\n# " + purge)
        }
    }
}

/// For a deployment that has not swept yet and has no topic with the default name.
pub fn topic_unknown(job: Job, names: &ResourceNames) -> Outcome {
    let message = "The topic is checked after the first sweep, which records the topic that the function uses.";
    Outcome::new(job, names.scope.account_arn(), FIRST_SWEEP_DUE, message)
}

pub fn subscribers(job: Job, names: &ResourceNames, topic_arn: &str, subscribers: Option<Subscribers>) -> Outcome {
    let outcome = |reason, message: &str| Outcome::new(job, topic_arn, reason, message);
    let subscribe = format!(
        r#"sns subscribe --topic-arn {} --protocol email --notification-endpoint "${{EMAIL:?set EMAIL to your address}}""#,
        shell_quote(topic_arn)
    );
    match subscribers {
        None => outcome(PART_MISSING, "The topic does not exist, so no notice or alarm is sent."),
        Some(Subscribers { confirmed: 0, pending: 0 }) => {
            outcome(NO_SUBSCRIBER, "The topic has no subscriber, so nobody receives notices or alarms.")
                .with_fix(aws(&names.scope.region, subscribe))
        }
        Some(Subscribers { confirmed: 0, .. }) => {
            outcome(NO_SUBSCRIBER, "No subscriber has confirmed, so nobody receives notices or alarms.")
                .with_fix("Open the confirmation link in the email from AWS Notifications.")
        }
        Some(Subscribers { confirmed, .. }) => {
            outcome(CHECK_PASSED, &format!("The topic has {}.", pluralize(confirmed, "confirmed subscriber")))
        }
    }
}
