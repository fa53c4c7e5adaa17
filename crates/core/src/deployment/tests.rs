use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::record::Heartbeat;
use crate::scope::{Job, Scope};
use crate::text::shell_quote;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn names() -> ResourceNames {
    let scope = Scope { partition: "aws".into(), account: "1".into(), region: "us-east-1".into() };
    ResourceNames { is_hub: false, name: "ops".into(), table: "state".into(), scope }
}

fn ago(minutes: i64) -> Timestamp {
    NOW - SignedDuration::from_mins(minutes)
}

fn heartbeat(function: &str, minutes: i64) -> Heartbeat {
    Heartbeat {
        at: ago(minutes),
        function: function.into(),
        release: "1.0.0".into(),
        variables: BTreeMap::new(),
        in_member: None,
    }
}

/// A function that was deployed, and that last swept, this many minutes ago.
fn codes(job: Job, deployed: Option<i64>, swept: Option<i64>) -> Vec<&'static str> {
    let rule = deployed.map(|_| Rule { enabled: true, targets: vec![names().function_arn(job)] });
    let function = Function {
        job,
        heartbeat: swept.map(|minutes| heartbeat("any", minutes)),
        schedule: deployed.map(|minutes| Schedule { enabled: true, created: Some(ago(minutes)) }),
        rules: vec![("rule".into(), rule)],
    };
    function.diagnose(&names(), NOW).iter().map(|outcome| outcome.reason.code).collect()
}

#[test]
fn a_sweep_is_recent_for_three_of_its_own_intervals() {
    assert_eq!(codes(Job::Capacity, Some(999), Some(15)), ["check-passed"]);
    assert_eq!(codes(Job::Capacity, Some(999), Some(16)), ["no-recent-sweep"]);
    assert_eq!(codes(Job::Volumes, Some(999), Some(180)), ["check-passed"]);
    assert_eq!(codes(Job::Volumes, Some(999), Some(181)), ["no-recent-sweep"]);
}

#[test]
fn a_new_deployment_is_not_reported_as_stopped_even_with_an_existing_table() {
    assert_eq!(codes(Job::Capacity, Some(2), None), ["first-sweep-due"]);
    assert_eq!(codes(Job::Capacity, Some(2), Some(999)), ["first-sweep-due"]);
    assert_eq!(codes(Job::Capacity, Some(16), None), ["no-recent-sweep"]);
}

#[test]
fn a_function_with_no_triggers_is_off_unless_it_has_just_swept() {
    assert_eq!(codes(Job::Launches, None, None), ["function-off"]);
    assert_eq!(codes(Job::Launches, None, Some(999)), ["function-off"]);
    assert_eq!(codes(Job::Launches, None, Some(1)), ["check-passed", "part-missing", "part-missing"]);
}

#[test]
fn one_trail_must_both_log_and_record_writes() {
    let trail = |arn: &str, logging, records_writes| Trail { arn: arn.into(), logging, records_writes };
    let mut all = vec![trail("reads", true, false), trail("stopped", false, true)];
    let outcome = trails(Job::Capacity, &names(), &all);
    assert_eq!((outcome.reason.code, outcome.resource.as_str()), ("no-logging-trail", "stopped"));
    all.insert(0, trail("good", true, true));
    assert_eq!(trails(Job::Capacity, &names(), &all).reason.code, "check-passed");
}

#[test]
fn a_stopped_trail_is_started_in_its_own_region_and_account() {
    let fix = |arn: &str| {
        let trail = Trail { arn: arn.into(), logging: false, records_writes: true };
        trails(Job::Capacity, &names(), &[trail]).fix_text().unwrap_or_default()
    };
    let own = "arn:aws:cloudtrail:eu-west-1:1:trail/main";
    assert_eq!(fix(own), format!("aws cloudtrail start-logging --name {} --region eu-west-1", shell_quote(own)));
    assert!(fix("arn:aws:cloudtrail:eu-west-1:2:trail/org").starts_with("# Run this command in the account 2,"));
}

#[test]
fn the_name_comes_from_the_latest_heartbeat_or_else_the_table() {
    let (old, new) = (heartbeat("old-capacity", 999), heartbeat("new-one-volumes", 1));
    assert_eq!(ResourceNames::discover([(Job::Capacity, &old), (Job::Volumes, &new)], "table"), "new-one");
    assert_eq!(ResourceNames::discover([], "ops"), "ops");
    assert_eq!(ResourceNames::discover([], "arn:aws:dynamodb:us-east-1:1:table/ops"), "ops");
}
