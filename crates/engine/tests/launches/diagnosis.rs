//! What the messages, the offerings and the tags lead to.

use remediator_core::launches::LaunchSource;
use serde_json::json;

use crate::fixture::{Fixture, MARKETPLACE, NOT_OFFERED, SHORT, expect, group, mixed, only, record_keep_removal};

const CHECK_OFFERINGS: [&str; 2] =
    ["The requested configuration is currently not supported.", "The specified instance type is not valid"];

#[test]
fn a_type_that_the_zone_lacks_is_replaced_whichever_way_aws_words_it() {
    for message in
        [NOT_OFFERED, CHECK_OFFERINGS[0], CHECK_OFFERINGS[1], "Your requested instance type (m3.medium) is not s"]
    {
        expect(&Fixture::lacking("m3.medium").fail(message), "done type-replaced", &["m3.medium is not offered in d."]);
    }
}

#[test]
fn a_message_that_the_offerings_contradict_changes_nothing() {
    for message in [NOT_OFFERED, CHECK_OFFERINGS[0], CHECK_OFFERINGS[1]] {
        let fixture = Fixture::offering("m5.large");
        expect(
            &fixture.fail(message),
            "needs-person launch-blocked",
            &["EC2 lists the group's types in all of its zones"],
        );
        assert_eq!(fixture.updates(), 0);
    }
}

#[test]
fn a_cause_that_has_no_repair_sends_one_notice() {
    for cause in [
        "You have requested more vCPU capacity than your current vCPU limit of 8 allows",
        "Could not launch Spot Instances. SpotMaxPriceTooLow - Your price is too low",
        "The specified instance type is not eligible for Free Tier",
        "Client.InternalError: Client error on launch",
        "InsufficientFreeAddressesInSubnet - There are not enough free addresses",
        "There are not enough free addresses in subnet 'subnet-1'",
        "Max spot instance count exceeded",
        "Your Spot request price of 0.01 is lower than the minimum",
        "Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state",
        "Something that nobody has seen before",
    ] {
        let fixture = Fixture::offering("m5.large");
        expect(&fixture.fail(cause), "needs-person launch-blocked", &[cause]);
        fixture.minutes(30);
        expect(&only(fixture.sweep()), "needs-person launch-blocked", &[cause]);
        assert_eq!((fixture.updates(), fixture.notices()), (0, 1), "{cause}");
    }
}

#[test]
fn a_name_that_begins_with_a_dash_is_not_an_option_in_the_printed_command() {
    let fixture = Fixture::offering("m5.large");
    fixture.failure("over your vCPU limit");
    let activities = fixture.cloud().activities.remove(&"web".into()).expect("an attempt");
    fixture.cloud().activities.insert("-web".into(), activities);
    *fixture.group() = group("-web");
    expect(&only(fixture.sweep()), "needs-person launch-blocked", &["--auto-scaling-group-name=-web"]);
}

#[test]
fn a_quota_is_not_answered_with_another_type_even_where_a_zone_lacks_the_type() {
    let fixture = Fixture::lacking("m3.medium");
    expect(&fixture.fail("over your vCPU limit"), "needs-person launch-blocked", &["vCPU quota", "not offered in d"]);
}

#[test]
fn a_group_at_its_size_that_keeps_failing_sends_one_notice() {
    let fixture = Fixture::offering("m5.large");
    fixture.launch();
    for _ in 0..3 {
        fixture.minutes(20);
        expect(&fixture.fail("InsufficientFreeAddressesInSubnet"), "needs-person launch-blocked", &[]);
        fixture.sweep();
    }
    assert_eq!(fixture.notices(), 1);
}

#[test]
fn a_shortage_waits_fifteen_minutes_and_then_gets_fallbacks_behind_the_original() {
    for message in [
        SHORT,
        "There is no Spot capacity available that matches your request",
        "UnfulfillableCapacity - Unable",
        "Insufficient capacity.",
    ] {
        let fixture = Fixture::offering("m5.large");
        expect(&fixture.fail(message), "waiting capacity-short", &["03:15 UTC"]);
        fixture.minutes(14);
        expect(&fixture.fail(message), "waiting capacity-short", &["03:15 UTC"]);
        fixture.minutes(1);
        expect(&only(fixture.sweep()), "done fallbacks-added", &["override {"]);
        assert_eq!(fixture.types(), ["m5.large", "m6i.large", "m7i.large", "m5n.large"]);
    }
}

#[test]
fn an_earlier_shortage_does_not_shorten_the_wait() {
    let ends: [fn(&Fixture); 2] = [|fixture| fixture.minutes(120), |fixture| fixture.launch()];
    for end in ends {
        let fixture = Fixture::offering("m5.large");
        fixture.group().desired = 2;
        fixture.failure(SHORT);
        fixture.minutes(20);
        end(&fixture);
        expect(&fixture.fail(SHORT), "waiting capacity-short", &[]);
    }
}

#[test]
fn a_shortage_that_only_stops_zone_balancing_changes_nothing() {
    let fixture = Fixture::offering("m5.large");
    fixture.launch();
    fixture.failure(SHORT);
    fixture.minutes(30);
    let event = fixture.failure(SHORT);
    fixture.cloud().activities.values_mut().flatten().for_each(|activity| {
        activity.cause = "an instance was launched to aid in balancing the group's zones".into();
    });
    expect(&only(fixture.invoke(event)), "waiting capacity-short", &["nothing is changed"]);
}

#[test]
fn a_recurring_shortage_gets_fallbacks_although_the_desired_size_is_lowered_after_each_failure() {
    let fixture = Fixture::offering("m5.large");
    fixture.group().desired = 0;
    for _ in 0..2 {
        expect(&fixture.fail(SHORT), "waiting capacity-short", &[]);
        fixture.minutes(10);
    }
    expect(&only(fixture.sweep()), "waiting capacity-short", &[]);
    fixture.failure(SHORT);
    expect(&only(fixture.sweep()), "done fallbacks-added", &[]);
}

#[test]
fn only_a_known_message_says_whether_another_type_can_help() {
    let message = |cause| Fixture::offering("m5.large").fail(cause).message;
    assert_eq!(message("Something new."), "Launches fail. AWS says: Something new.");
    for cause in [
        MARKETPLACE,
        "The m5.large instance type does not support T2 Unlimited",
        "Placement groups may not be used with instances of type 'm5.large'",
    ] {
        assert!(message(cause).contains("another type may work"), "{cause}");
    }
    for cause in ["Max spot instance count exceeded", "InvalidKMSKey.Id", "not enough free addresses in subnet"] {
        assert!(message(cause).contains("another type will not help"), "{cause}");
    }
}

#[test]
fn a_misspelt_key_is_reported_once_and_a_misspelling_of_keep_stops_the_repair() {
    for key in ["remediator:kep", "remediator-keep"] {
        let fixture = Fixture::lacking("m3.medium");
        fixture.tag(key, "true");
        for outcomes in [fixture.invoke(fixture.failure(NOT_OFFERED)), fixture.sweep()] {
            expect(outcomes.last().expect("an outcome"), "needs-person misspelt-tag", &[key]);
        }
        assert_eq!((fixture.updates(), fixture.notices()), (0, 1));
    }
    let fixture = Fixture::lacking("m3.medium");
    fixture.untag();
    fixture.tag("remediator:lanch", "repair");
    expect(&fixture.sweep()[1], "needs-person misspelt-tag", &["\"remediator:launch\""]);
}

#[test]
fn a_gap_in_a_group_at_its_size_or_asleep_is_reported_once_and_not_changed() {
    for desired in [0, 1] {
        let fixture = Fixture::lacking("m3.medium");
        fixture.launch();
        fixture.group().desired = desired;
        fixture.failure(NOT_OFFERED);
        fixture.minutes(60);
        for _ in 0..2 {
            expect(&only(fixture.sweep()), "needs-person type-not-offered", &["instance_type = \"c4.large\""]);
        }
        assert_eq!((fixture.updates(), fixture.notices()), (0, 1));
    }
}

#[test]
fn a_group_that_reached_its_size_in_another_zone_is_repaired_within_the_hour() {
    let fixture = Fixture::lacking("m3.medium");
    fixture.group().zones.push("a".into());
    fixture.failure(NOT_OFFERED);
    fixture.launch();
    fixture.minutes(59);
    expect(&only(fixture.sweep()), "done type-replaced", &[]);
}

#[test]
fn a_gap_that_another_override_covers_is_left_until_it_fails_a_launch() {
    let fixture = Fixture::lacking("m3.medium");
    fixture.group().source = Some(LaunchSource::Mixed(mixed(&["m3.medium", "c4.large"])));
    expect(&only(fixture.sweep()), "skipped type-gap-covered", &[]);
    fixture.fail(NOT_OFFERED);
    assert_eq!(fixture.types(), ["c5.large", "c4.large"]);
}

#[test]
fn a_zone_with_no_offerings_at_all_is_unknown() {
    let fixture = Fixture::offering("m5.large");
    fixture.group().zones = vec!["z".into()];
    assert_eq!(fixture.sweep(), []);
}

#[test]
fn an_event_that_the_activities_do_not_show_yet_still_counts() {
    let fixture = Fixture::offering("m5.large");
    let event = fixture.failure("over your vCPU limit");
    fixture.cloud().activities.clear();
    expect(&only(fixture.invoke(event)), "needs-person launch-blocked", &[]);
}

#[test]
fn a_late_event_about_a_group_that_has_since_launched_is_skipped() {
    let fixture = Fixture::offering("m5.large");
    let event = fixture.failure(SHORT);
    fixture.minutes(20);
    fixture.launch();
    expect(&only(fixture.invoke(event)), "skipped no-launch-fault", &[]);
}

#[test]
fn a_failure_of_a_type_that_the_user_has_since_replaced_does_not_count() {
    let outcome =
        Fixture::offering("m5.large").fail("Your requested instance type (m3.medium) is not supported in your");
    expect(&outcome, "skipped no-launch-fault", &[]);
}

#[test]
fn after_a_refusal_nothing_changes_and_an_event_costs_two_calls() {
    for (tags, verdict) in [
        (&[("remediator:launch", "off")][..], "skipped not-opted-in"),
        (&[("remediator:launch", "repair"), ("Remediator:Keep", "")], "skipped kept"),
    ] {
        let fixture = Fixture::lacking("m3.medium");
        fixture.group().tags = tags.iter().copied().collect();
        expect(&fixture.fail(NOT_OFFERED), verdict, &[]);
        // One write remembers the `remediator:keep` of a group that has an opt-in.
        assert_eq!(fixture.aws.calls.borrow().len(), 2 + usize::from(verdict == "skipped kept"));
        assert_eq!((fixture.sweep(), fixture.updates()), (vec![], 0));
    }
}

#[test]
fn an_unreadable_tag_permits_nothing() {
    for (key, value) in [("remediator:launch", "fix"), ("remediator:types", "large"), ("remediator:types", " ")] {
        let fixture = Fixture::lacking("m3.medium");
        fixture.tag(key, value);
        expect(&fixture.fail(NOT_OFFERED), "needs-person bad-tag", &[key]);
        assert_eq!(fixture.updates(), 0);
    }
}

#[test]
fn a_malformed_event_names_its_path_and_another_kind_is_skipped() {
    let fixture = Fixture::lacking("m3.medium");
    let mut event = fixture.failure(NOT_OFFERED);
    for name in [json!(""), json!(7), json!(null)] {
        event["detail"]["AutoScalingGroupName"] = name;
        expect(&only(fixture.invoke(event.clone())), "failed malformed-event", &["$.detail.AutoScalingGroupName"]);
    }
    event["detail-type"] = json!("EC2 Instance Launch Successful");
    expect(&only(fixture.invoke(event)), "skipped unhandled-event", &[]);
    assert_eq!(fixture.aws.calls.borrow().len(), 0);
}

#[test]
fn a_keep_that_kops_removes_stays_in_force_until_a_person_confirms_the_removal() {
    let fixture = Fixture::lacking("m3.medium");
    let remove_keep = |agent: &str| {
        fixture.group().tags = group("web").tags;
        record_keep_removal(&fixture.aws, "web", agent);
        fixture.minutes(60);
    };
    fixture.tag("remediator:keep", "");
    assert_eq!(fixture.sweep(), []);
    remove_keep("aws-sdk-go-v2/1.39.0");
    for _ in 0..2 {
        expect(&only(fixture.sweep()), "needs-person keep-removed", &["aws autoscaling delete-tags"]);
        fixture.minutes(3 * 24 * 60);
    }
    assert_eq!(fixture.aws.published.borrow().len(), 1);
    remove_keep("aws-cli/2.31.0");
    expect(&only(fixture.sweep()), "done type-replaced", &[]);
}
