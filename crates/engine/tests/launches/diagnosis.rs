//! What the messages, the offerings and the tags lead to.

use remediator_core::launches::Source;
use serde_json::json;

use crate::scene::{NOT_OFFERED, SHORT, Scene, expect, group, mixed, only};

const CHECK_OFFERINGS: [&str; 2] =
    ["The requested configuration is currently not supported.", "The specified instance type is not valid"];

#[test]
fn a_type_that_the_zone_lacks_is_replaced_whichever_way_aws_words_it() {
    for message in
        [NOT_OFFERED, CHECK_OFFERINGS[0], CHECK_OFFERINGS[1], "Your requested instance type (m3.medium) is not s"]
    {
        expect(&Scene::lacking("m3.medium").fail(message), "done type-replaced", &["m3.medium is not offered in d."]);
    }
}

#[test]
fn a_message_that_the_offerings_do_not_bear_out_changes_nothing() {
    for message in [NOT_OFFERED, CHECK_OFFERINGS[0], CHECK_OFFERINGS[1]] {
        let scene = Scene::offering("m5.large");
        expect(
            &scene.fail(message),
            "needs-person launch-blocked",
            &["EC2 lists the group's types in all of its zones"],
        );
        assert_eq!(scene.updates(), 0);
    }
}

#[test]
fn a_cause_that_no_type_will_cure_is_told_to_a_person_once() {
    for cause in [
        "You have requested more vCPU capacity than your current vCPU limit of 8 allows",
        "Could not launch Spot Instances. SpotMaxPriceTooLow - Your price is too low",
        "The specified instance type is not eligible for Free Tier",
        "Client.InternalError: Client error on launch",
        "InsufficientFreeAddressesInSubnet - There are not enough free addresses",
        "Something that nobody has seen before",
    ] {
        let scene = Scene::offering("m5.large");
        expect(&scene.fail(cause), "needs-person launch-blocked", &[cause]);
        scene.minutes(30);
        expect(&only(scene.sweep()), "needs-person launch-blocked", &[cause]);
        assert_eq!((scene.updates(), scene.notices()), (0, 1), "{cause}");
    }
}

#[test]
fn a_name_that_begins_with_a_dash_is_no_option_in_the_printed_command() {
    let scene = Scene::offering("m5.large");
    scene.failure("over your vCPU limit");
    let attempts = scene.cloud().attempts.remove(&"web".into()).expect("an attempt");
    scene.cloud().attempts.insert("-web".into(), attempts);
    *scene.group() = group("-web");
    expect(&only(scene.sweep()), "needs-person launch-blocked", &["--auto-scaling-group-name=-web"]);
}

#[test]
fn a_quota_is_not_answered_with_another_type_even_where_a_zone_lacks_the_type() {
    let scene = Scene::lacking("m3.medium");
    expect(&scene.fail("over your vCPU limit"), "needs-person launch-blocked", &["vCPU quota", "not offered in d"]);
}

#[test]
fn a_group_at_its_size_that_keeps_failing_is_announced_once() {
    let scene = Scene::offering("m5.large");
    scene.launch();
    for _ in 0..3 {
        scene.minutes(20);
        expect(&scene.fail("InsufficientFreeAddressesInSubnet"), "needs-person launch-blocked", &[]);
        scene.sweep();
    }
    assert_eq!(scene.notices(), 1);
}

#[test]
fn a_shortage_waits_fifteen_minutes_and_then_gets_fallbacks_behind_the_original() {
    for message in
        [SHORT, "There is no Spot capacity available that matches your request", "UnfulfillableCapacity - Unable"]
    {
        let scene = Scene::offering("m5.large");
        expect(&scene.fail(message), "waiting capacity-short", &["03:15 UTC"]);
        scene.minutes(14);
        expect(&scene.fail(message), "waiting capacity-short", &["03:15 UTC"]);
        scene.minutes(1);
        expect(&only(scene.sweep()), "done fallbacks-added", &["override {"]);
        assert_eq!(scene.types(), ["m5.large", "m6i.large", "m7i.large", "m5n.large"]);
    }
}

#[test]
fn an_earlier_shortage_does_not_shorten_the_wait() {
    let ends: [fn(&Scene); 2] = [|scene| scene.minutes(120), |scene| scene.launch()];
    for end in ends {
        let scene = Scene::offering("m5.large");
        scene.group().desired = 2;
        scene.failure(SHORT);
        scene.minutes(20);
        end(&scene);
        expect(&scene.fail(SHORT), "waiting capacity-short", &[]);
    }
}

#[test]
fn a_shortage_changes_nothing_in_a_group_that_is_at_its_size() {
    let scene = Scene::offering("m5.large");
    scene.launch();
    scene.failure(SHORT);
    scene.minutes(30);
    expect(&scene.fail(SHORT), "waiting capacity-short", &["nothing is changed"]);
}

#[test]
fn a_gap_in_a_group_at_its_size_or_asleep_is_reported_once_and_not_changed() {
    for desired in [0, 1] {
        let scene = Scene::lacking("m3.medium");
        scene.launch();
        scene.group().desired = desired;
        scene.failure(NOT_OFFERED);
        scene.minutes(60);
        for _ in 0..2 {
            expect(&only(scene.sweep()), "needs-person type-not-offered", &["instance_type = \"c4.large\""]);
        }
        assert_eq!((scene.updates(), scene.notices()), (0, 1));
    }
}

#[test]
fn a_group_that_reached_its_size_in_another_zone_is_repaired_within_the_hour() {
    let scene = Scene::lacking("m3.medium");
    scene.group().zones.push("a".into());
    scene.failure(NOT_OFFERED);
    scene.launch();
    scene.minutes(59);
    expect(&only(scene.sweep()), "done type-replaced", &[]);
}

#[test]
fn a_gap_that_another_override_covers_is_left_until_it_fails_a_launch() {
    let scene = Scene::lacking("m3.medium");
    scene.group().source = Some(Source::Mixed(mixed(&["m3.medium", "c4.large"])));
    expect(&only(scene.sweep()), "skipped type-gap-covered", &[]);
    scene.fail(NOT_OFFERED);
    assert_eq!(scene.types(), ["c5.large", "c4.large"]);
}

#[test]
fn a_zone_with_no_offerings_at_all_proves_nothing() {
    let scene = Scene::offering("m5.large");
    scene.group().zones = vec!["z".into()];
    assert_eq!(scene.sweep(), []);
}

#[test]
fn an_event_that_the_activities_do_not_show_yet_still_counts() {
    let scene = Scene::offering("m5.large");
    let event = scene.failure("over your vCPU limit");
    scene.cloud().attempts.clear();
    expect(&only(scene.invoke(event)), "needs-person launch-blocked", &[]);
}

#[test]
fn a_late_event_about_a_group_that_has_since_launched_is_skipped() {
    let scene = Scene::offering("m5.large");
    let event = scene.failure(SHORT);
    scene.minutes(20);
    scene.launch();
    expect(&only(scene.invoke(event)), "skipped no-launch-fault", &[]);
}

#[test]
fn a_failure_of_a_type_that_the_user_has_since_replaced_does_not_count() {
    let outcome = Scene::offering("m5.large").fail("Your requested instance type (m3.medium) is not supported in your");
    expect(&outcome, "skipped no-launch-fault", &[]);
}

#[test]
fn without_consent_nothing_changes_and_an_event_costs_two_calls() {
    for (tags, verdict) in [
        (&[][..], "skipped not-opted-in"),
        (&[("remediator:launch", "off")], "skipped not-opted-in"),
        (&[("remediator:launch", "repair"), ("Remediator:Keep", "")], "skipped kept"),
    ] {
        let scene = Scene::lacking("m3.medium");
        scene.group().tags = tags.iter().copied().collect();
        expect(&scene.fail(NOT_OFFERED), verdict, &[]);
        assert_eq!(scene.world.calls.borrow().len(), 2);
        assert_eq!((scene.sweep(), scene.updates()), (vec![], 0));
    }
}

#[test]
fn an_unreadable_tag_permits_nothing() {
    for (key, value) in [("remediator:launch", "fix"), ("remediator:types", "large"), ("remediator:types", " ")] {
        let scene = Scene::lacking("m3.medium");
        scene.tag(key, value);
        expect(&scene.fail(NOT_OFFERED), "needs-person bad-tag", &[key]);
        assert_eq!(scene.updates(), 0);
    }
}

#[test]
fn a_malformed_event_names_its_path_and_another_kind_is_skipped() {
    let scene = Scene::lacking("m3.medium");
    let mut event = scene.failure(NOT_OFFERED);
    for name in [json!(""), json!(7), json!(null)] {
        event["detail"]["AutoScalingGroupName"] = name;
        expect(&only(scene.invoke(event.clone())), "failed malformed-event", &["$.detail.AutoScalingGroupName"]);
    }
    event["detail-type"] = json!("EC2 Instance Launch Successful");
    expect(&only(scene.invoke(event)), "skipped unhandled-event", &[]);
    assert_eq!(scene.world.calls.borrow().len(), 0);
}
