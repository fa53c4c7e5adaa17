//! A repair adds before it removes, tries the next substitute, and is rolled back if none works.

use remediator_core::launches::LaunchSource;
use remediator_core::outcome::Outcome;
use remediator_core::settings::Mode;

use crate::cloud::template;
use crate::fixture::{FORBIDDEN, Fixture, MARKETPLACE, NOT_OFFERED, SHORT, expect, mixed, only};

const SUBSTITUTES: [&str; 3] = ["m6i.large", "m7i.large", "m5n.large"];

/// A group of m5.large in two zones, of which `d` lacks that type.
fn two_zones() -> Fixture {
    let fixture = Fixture::lacking("m5.large");
    fixture.group().zones.insert(0, "a".into());
    fixture.group().desired = 4;
    fixture
}

/// Two instances end, Auto Scaling replaces them, and the function gets the event of the launch that failed.
fn replace_instances(fixture: &Fixture) -> Outcome {
    fixture.minutes(1);
    fixture.group().instances.truncate(2);
    let event = fixture.cloud().run_launches(0, fixture.aws.clock.get()).pop();
    assert_eq!(fixture.group().capacity(), 4, "the group did not recover");
    only(event.map_or_else(|| fixture.sweep(), |event| fixture.invoke(event)))
}

/// A group whose repair has tried all three substitutes, the last of which is about to fail.
fn on_last_substitute() -> Fixture {
    let fixture = Fixture::lacking("m3.medium");
    for (message, substitute) in [(NOT_OFFERED, "c4.large"), (SHORT, "c5.large"), (SHORT, "m4.large")] {
        expect(&fixture.fail(message), "done type-replaced", &[]);
        assert_eq!(fixture.types(), [substitute]);
        fixture.minutes(1);
    }
    fixture
}

#[test]
fn a_type_that_another_zone_offers_stays_first_and_the_fix_also_names_the_subnet() {
    let fixture = two_zones();
    let texts = ["keep m5.large first", "remove the subnets in d", "replace the launch_template block"];
    expect(&replace_instances(&fixture), "done type-replaced", &texts);
    assert_eq!(fixture.types(), ["m5.large", "m6i.large"]);
    expect(&replace_instances(&fixture), "done launch-confirmed", &["(m6i.large)"]);
    assert_eq!(fixture.sweep(), []);
}

#[test]
fn whatever_the_substitutes_fail_for_the_group_recovers_and_the_repair_is_rolled_back() {
    for message in [MARKETPLACE, FORBIDDEN, SHORT, "Your Spot request price is too low"] {
        let fixture = two_zones();
        fixture.cloud().failing.extend(SUBSTITUTES.map(|name| (name, message)));
        for substitute in SUBSTITUTES {
            let outcome = replace_instances(&fixture);
            let undo = format!("remediator undo {} --table state", outcome.change_id.as_ref().expect("a change"));
            expect(&outcome, "done type-replaced", &[&undo]);
            assert_eq!(fixture.types(), ["m5.large", substitute], "{message}");
        }
        let undo = format!("remediator undo {}", fixture.history()[2].id);
        let texts = ["after m6i.large, m7i.large and m5n.large", "Restored the type in the template", &undo];
        expect(&replace_instances(&fixture), "needs-person substitutes-failed", &texts);
        assert_eq!(fixture.group().source, Some(LaunchSource::Template(template())));
        assert_eq!(fixture.states(), ["undone", "undone", "undone", "done"]);

        expect(
            &replace_instances(&fixture),
            "needs-person substitutes-failed",
            &["was rolled back", "remove the subnets in d"],
        );
        // Each substitute changes the edit that a person must make.
        assert_eq!((fixture.updates(), fixture.notices()), (4, 4), "{message}");
    }
}

#[test]
fn a_launch_of_the_users_own_type_does_not_confirm_the_substitute() {
    let fixture = two_zones();
    replace_instances(&fixture);
    fixture.group().desired = 5;
    fixture.group().zones.reverse();
    assert!(fixture.cloud().run_launches(0, fixture.aws.clock.get()).is_empty());
    assert_eq!(fixture.sweep(), []);
    fixture.group().desired = 4;
    fixture.group().zones.reverse();
    fixture.cloud().failing.insert("m6i.large", MARKETPLACE);
    replace_instances(&fixture);
    assert_eq!(fixture.types(), ["m5.large", "m7i.large"]);
}

#[test]
fn a_substitute_that_has_launched_is_kept_when_ec2_later_refuses_it() {
    let fixture = two_zones();
    replace_instances(&fixture);
    replace_instances(&fixture);
    fixture.minutes(1);
    expect(&fixture.fail(MARKETPLACE), "done type-replaced", &[]);
    assert_eq!(fixture.types(), ["m5.large", "m6i.large", "m7i.large"]);
}

#[test]
fn the_hold_after_a_rollback_doubles_and_is_longer_after_a_refusal_than_after_a_shortage() {
    let fixture = on_last_substitute();
    expect(&fixture.fail(MARKETPLACE), "needs-person substitutes-failed", &["until 2027-01-14 03:03 UTC"]);

    let fixture = on_last_substitute();
    expect(&fixture.fail(SHORT), "needs-person substitutes-failed", &["until 2027-01-13 04:03 UTC"]);
    fixture.minutes(60);
    for message in [NOT_OFFERED, SHORT, SHORT] {
        expect(&fixture.fail(message), "done type-replaced", &[]);
        fixture.minutes(1);
    }
    expect(&fixture.fail(SHORT), "needs-person substitutes-failed", &["until 2027-01-13 06:06 UTC"]);
}

#[test]
fn fallbacks_that_fail_are_rolled_back_to_the_earlier_repair_that_works() {
    let fixture = Fixture::lacking("m3.medium");
    fixture.fail(NOT_OFFERED);
    fixture.confirm_and_add_fallbacks();
    fixture.minutes(1);
    expect(&fixture.fail(SHORT), "needs-person substitutes-failed", &["Restored the overrides c4.large"]);
    assert_eq!(fixture.types(), ["c4.large"]);
    assert_eq!(fixture.states(), ["done", "undone", "done"]);
}

#[test]
fn a_substitute_that_the_update_rejects_is_skipped_and_three_are_the_most() {
    let fixture = Fixture::lacking("m3.medium");
    fixture.cloud().invalid_types.insert("c4.large");
    expect(&fixture.fail(NOT_OFFERED), "done type-replaced", &["launch c5.large"]);

    let fixture = Fixture::lacking("m3.medium");
    fixture.cloud().invalid_types.extend(["c4.large", "c5.large", "m4.large"]);
    for _ in 0..2 {
        expect(&fixture.fail(NOT_OFFERED), "needs-person substitutes-failed", &["c4.large, c5.large and m4.large"]);
        fixture.minutes(60);
    }
    assert_eq!(fixture.updates(), 3);
}

#[test]
fn a_rollback_does_not_override_an_edit_that_kept_the_substitute() {
    type Edit = fn(&mut remediator_core::launches::MixedInstancesPolicy);
    let edits: [Edit; 2] =
        [|policy| policy.template.version = "7".into(), |policy| policy.distribution.on_demand_percentage = Some(0)];
    for edit in edits {
        let (fixture, mut policy) = (on_last_substitute(), mixed(&["m4.large"]));
        edit(&mut policy);
        fixture.group().source = Some(LaunchSource::Mixed(policy));
        assert!(fixture.fail(MARKETPLACE).message.contains("Marketplace"));
        assert_eq!(fixture.updates(), 3);
    }
}

#[test]
fn observe_mode_plans_the_rollback_and_gives_the_undo() {
    let mut fixture = on_last_substitute();
    fixture.settings.mode = Mode::Observe;
    expect(&fixture.fail(SHORT), "planned substitutes-failed", &["Would restore", "--table state --region us-east-1"]);
    assert_eq!(fixture.updates(), 3);
}

#[test]
fn a_failure_from_before_a_revert_does_not_repair_a_group_that_is_at_its_size() {
    let fixture = two_zones();
    replace_instances(&fixture);
    fixture.minutes(1);
    fixture.revert();
    expect(&only(fixture.sweep()), "needs-person type-not-offered", &[]);
    assert_eq!(fixture.updates(), 1);
}

#[test]
fn a_full_list_of_overrides_is_not_extended() {
    let fixture = two_zones();
    fixture.group().source = Some(LaunchSource::Mixed(mixed(&["m5.large"; 40])));
    expect(&replace_instances(&fixture), "needs-person no-safe-change", &["40 overrides"]);
}

#[test]
fn an_old_failure_of_a_substitute_does_not_count_when_the_group_next_grows() {
    let fixture = two_zones();
    replace_instances(&fixture);
    fixture.minutes(1);
    fixture.failure(SHORT);
    fixture.minutes(48 * 60);
    fixture.group().desired = 5;
    expect(&only(fixture.sweep()), "waiting awaiting-launch", &[]);
}

#[test]
fn a_record_that_lacks_the_earlier_repair_is_not_rolled_back_past_it() {
    let fixture = Fixture::lacking("m3.medium");
    fixture.fail(NOT_OFFERED);
    // A record without `previous` has a confirmed repair and the next one in a single list of changes.
    for item in fixture.aws.table.borrow_mut().values_mut().filter(|item| item.key.sk == "web") {
        let data = item.data.replace(r#""changes":["#, r#""changes":["launches-confirmed","#);
        item.data = data.replace(r#""fallbacks":false"#, r#""fallbacks":true"#);
    }
    fixture.minutes(1);
    expect(&fixture.fail(SHORT), "needs-person substitutes-failed", &["remediator undo launches-2027"]);
    assert_eq!(fixture.updates(), 1);
}
