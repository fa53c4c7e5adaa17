//! A refusal lasts: `remediator:keep` after a tool has removed it, on a volume, and misspelt keys.

use remediator_engine::Caller;

use crate::fixture::{Fixture, GROUP, KEEP, OFFICE, PERSON, SHRINK, SLEPT, TERRAFORM, WOKEN, scale_action};

const REMOVED: &str = "needs-person keep-removed";

#[test]
fn a_keep_that_a_tool_removes_stays_in_force_until_a_person_confirms_the_removal() {
    type Remove = fn(&mut Fixture, &str);
    let on_group: Remove = |fixture, agent| fixture.remove_keep(GROUP, agent);
    let on_cluster = Fixture::nodegroup("2/3/4", &[OFFICE]);
    on_cluster.cloud().cluster_tags.insert(KEEP.0.into(), KEEP.1.into());
    for (mut fixture, remove, command) in [
        (Fixture::nodegroup("2/3/4", &[OFFICE, KEEP]), on_group, "nodegroup/prod/workers/1 --tag-keys"),
        (Fixture::asg("2/3/4", &[OFFICE, KEEP]), on_group, "autoscaling delete-tags"),
        (on_cluster, Fixture::remove_cluster_keep, "cluster/prod --tag-keys"),
    ] {
        fixture.sweep();
        remove(&mut fixture, TERRAFORM);
        assert_eq!((fixture.sweep_at("Mon 12:01").as_str(), fixture.notices()), ("skipped kept", 0));
        for when in ["Mon 12:05", "Mon 19:00", "Tue 12:00", "Tue 19:00", "Wed 12:00"] {
            assert_eq!((fixture.sweep_at(when).as_str(), fixture.notices()), (REMOVED, 1), "{when}");
        }
        fixture.assert_output(command);
        remove(&mut fixture, PERSON);
        fixture.sweep_at("Wed 12:05");
        assert_eq!((fixture.sweep_at("Wed 19:00").as_str(), fixture.writes().as_str()), (SLEPT, "0/0/4"));
    }
}

#[test]
fn a_removed_keep_stops_requests_even_if_cloudtrail_cannot_show_who_removed_it() {
    let mut fixture = Fixture::nodegroup("2/3/4", &[SHRINK, KEEP]);
    fixture.sweep();
    fixture.untag(KEEP);
    fixture.invoke(&scale_action("0/0/-"));
    fixture.rejected("4/3/4");
    assert_eq!((fixture.sweep_at("Mon 13:30").as_str(), fixture.writes().as_str()), (REMOVED, ""));
}

#[test]
fn a_removed_keep_stops_no_wake_and_no_command_and_ends_with_the_opt_in() {
    let mut fixture = Fixture::asleep();
    fixture.tag(KEEP);
    fixture.sweep_at("Mon 20:00");
    fixture.remove_keep(GROUP, TERRAFORM);
    assert_eq!(fixture.sweep_at("Tue 09:00"), format!("skipped kept, {WOKEN}"));
    assert_eq!(fixture.sleep(Caller::Operator), SLEPT);
    fixture.untag(OFFICE);
    fixture.sweep_at("Tue 10:00");
    fixture.tag(OFFICE);
    fixture.sweep_at("Tue 11:00");
    assert_eq!(fixture.sweep_at("Tue 19:00"), SLEPT);
}

#[test]
fn nothing_terminates_an_instance_whose_volume_has_keep() {
    let changes: [fn(&mut Fixture) -> String; 4] = [
        |it| it.sweep_at("Mon 19:00"),
        |it| it.sleep(Caller::Operator),
        |it| it.invoke(&scale_action("-/2/-")),
        |it| it.rejected("1/3/2"),
    ];
    for (change, key) in changes.into_iter().flat_map(|it| [(it, KEEP.0), (it, "remediator:kep")]) {
        let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE, SHRINK]);
        fixture.cloud().volume_tags.insert("i-workers-1".into(), [(key, "")].into_iter().collect());
        fixture.sweep();
        assert_eq!((change(&mut fixture).as_str(), fixture.writes().as_str()), ("needs-person instance-guarded", ""));
        fixture.assert_output("vol-workers-1 (deleted with i-workers-1)");
    }
}

#[test]
fn a_group_stays_up_when_its_volumes_cannot_be_read() {
    let mut fixture = Fixture::asg("1/1/1", &[OFFICE]);
    fixture.deny("ec2:DescribeVolumes");
    fixture.sweep();
    assert_eq!((fixture.sweep_at("Mon 19:00").as_str(), fixture.writes().as_str()), ("failed access-denied", ""));
}

#[test]
fn a_misspelt_key_protects_a_group_from_its_clusters_schedule() {
    let mut fixture = Fixture::nodegroup("2/3/4", &[("remediator:shedule", "false")]);
    fixture.cloud().cluster_tags.insert(OFFICE.0.into(), OFFICE.1.into());
    fixture.sweep();
    fixture.sweep_at("Mon 19:00");
    assert_eq!((fixture.writes().as_str(), fixture.notices_with("remediator:shedule")), ("", 1));
}
