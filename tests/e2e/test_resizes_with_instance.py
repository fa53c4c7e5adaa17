"""`remediator:cleanup=with-instance`: when `DeleteOnTermination` is set, and when it is unset."""

import json
import shlex

import pytest

from e2e.helpers.resizes import (
    CLEANUP,
    KEEP,
    WITH_INSTANCE,
    Disk,
    crashes,
    deliver,
    emails,
    history,
    sweep,
)
from sandbox import Sandbox

SET = ("done", "delete-on-termination-set")
UNSET = ("done", "delete-on-termination-unset")
SET_THEN_UNSET = [("set-delete-on-termination", "undone"), ("unset-delete-on-termination", "done")]


def set_by_function(sandbox: Sandbox) -> Disk:
    disk = Disk.make(sandbox)
    sandbox.make.tag(disk.volume, WITH_INSTANCE)
    assert (deliver(sandbox).verdicts, disk.delete_on_termination) == ([SET], True)
    return disk


def test_the_volume_is_deleted_with_its_instance_and_leaves_no_record(sandbox: Sandbox) -> None:
    disk = set_by_function(sandbox)
    assert "no snapshot" in emails(sandbox)
    again = sweep(sandbox)
    assert (again.verdicts, again.calls.writes) == ([], [])
    [explained] = sandbox.cli("explain", disk.volume, "--format", "json").outcomes
    assert explained["reason"] == "goes-with-instance"
    sandbox.make.terminate(disk.instance)
    assert disk.volume not in sandbox.ebs.volumes
    sandbox.clock.advance(hours=1)
    sweep(sandbox)
    assert sandbox.stored("with-instance") == []
    assert history(sandbox) == [("set-delete-on-termination", "done")]


@pytest.mark.parametrize("elsewhere", [False, True])
def test_it_is_set_again_after_a_reattach(sandbox: Sandbox, elsewhere: bool) -> None:
    disk = set_by_function(sandbox)
    sandbox.make.detach(disk.volume)
    assert deliver(sandbox).calls.writes == []
    instance = sandbox.make.instance() if elsewhere else disk.instance
    sandbox.events.drop()
    sandbox.make.attach(disk.volume, instance)
    assert (deliver(sandbox).verdicts, disk.delete_on_termination) == ([SET], True)


def test_it_stays_unset_if_a_person_unsets_it_and_leaves_the_tag(sandbox: Sandbox) -> None:
    disk = set_by_function(sandbox)
    sandbox.clock.advance(hours=1)
    disk.set_by_hand(False)
    assert sweep(sandbox).verdicts == [("skipped", "delete-on-termination-undone")]
    assert not disk.delete_on_termination
    assert history(sandbox) == [("set-delete-on-termination", "undone")]


@pytest.mark.parametrize(
    ("volume", "instance", "reason"),
    [
        (
            {"VolumeType": "io2", "Iops": 100, "MultiAttachEnabled": True},
            {},
            "with-instance-unsafe",
        ),
        ({"tags": {"k8s.io/etcd/main": "a"}}, {}, "other-owner"),
        ({"Operator": {"Managed": True}}, {}, "other-owner"),
        ({"tags": KEEP}, {}, "kept"),
        ({}, KEEP, "kept"),
    ],
)
def test_it_is_never_set_on_a_shared_kept_or_foreign_volume(
    sandbox: Sandbox, volume: dict[str, object], instance: dict[str, str], reason: str
) -> None:
    disk = Disk.make(sandbox, instance, **volume)
    sandbox.make.tag(disk.volume, WITH_INSTANCE)
    for run in (deliver(sandbox), sweep(sandbox)):
        assert (run.verdicts, run.calls.writes) == ([("skipped", reason)], [])


def test_it_is_never_set_on_a_member_of_an_auto_scaling_group(sandbox: Sandbox) -> None:
    [member] = sandbox.autoscaling.instances(sandbox.make.asg("web"))
    sandbox.make.attach(sandbox.make.volume(tags=WITH_INSTANCE), member["InstanceId"])
    run = sweep(sandbox)
    assert (run.verdicts, run.calls.writes) == ([("skipped", "with-instance-unsafe")], [])
    assert '"web"' in run.outcome()["message"]


@pytest.mark.parametrize("tags", [{CLEANUP: "With-Instance"}, {CLEANUP.title(): "with-instance"}])
def test_it_is_not_set_for_a_spelling_that_recycle_bin_would_not_keep(
    sandbox: Sandbox, tags: dict[str, str]
) -> None:
    disk = Disk.make(sandbox, tags=tags)
    run = sweep(sandbox)
    assert (run.verdicts, run.calls.writes) == ([("skipped", "with-instance-unsafe")], [])
    assert "correct the tag" in emails(sandbox)
    sandbox.make.tag(disk.volume, WITH_INSTANCE)
    assert (deliver(sandbox).verdicts, disk.delete_on_termination) == ([SET], True)


def test_on_an_instance_the_value_is_an_error_and_sets_nothing(sandbox: Sandbox) -> None:
    Disk.make(sandbox, WITH_INSTANCE)
    run = sweep(sandbox)
    assert (run.verdicts, run.calls.writes) == ([("needs-person", "bad-tag")], [])


@pytest.mark.parametrize(
    ("on", "tags"),
    [
        ("volume", None),
        ("volume", {CLEANUP: "false"}),
        ("volume", {CLEANUP: "true"}),
        ("volume", {CLEANUP: "with instance"}),
        ("volume", KEEP),
        ("instance", KEEP),
    ],
)
def test_it_is_unset_at_the_event_that_ends_the_opt_in(
    sandbox: Sandbox, on: str, tags: dict[str, str] | None
) -> None:
    disk = set_by_function(sandbox)
    if tags:
        sandbox.make.tag(getattr(disk, on), tags)
    else:
        sandbox.make.untag(disk.volume, CLEANUP)
    assert UNSET in deliver(sandbox).verdicts
    assert (disk.delete_on_termination, history(sandbox)) == (False, SET_THEN_UNSET)
    assert len(sandbox.stored("with-instance")) == (1 if tags == KEEP else 0)
    assert sweep(sandbox).calls.writes == []


def test_it_is_unset_when_the_instance_joins_a_group(sandbox: Sandbox) -> None:
    disk = set_by_function(sandbox)
    joined = {"Key": "aws:autoscaling:groupName", "Value": "web"}
    sandbox.ec2.instances[disk.instance]["Tags"].append(joined)
    assert (sweep(sandbox).verdicts, disk.delete_on_termination) == ([UNSET], False)


@pytest.mark.parametrize("was_set_by_function", [False, True])
def test_a_value_that_the_user_set_is_never_unset(
    sandbox: Sandbox, was_set_by_function: bool
) -> None:
    disk = (
        set_by_function(sandbox) if was_set_by_function else Disk.make(sandbox, tags=WITH_INSTANCE)
    )
    sandbox.make.detach(disk.volume)
    sandbox.clock.advance(minutes=1)
    sandbox.make.attach(disk.volume, disk.instance)
    disk.set_by_hand(True)
    sandbox.calls.clear()
    sweep(sandbox)
    sandbox.make.untag(disk.volume, CLEANUP)
    sandbox.make.tag(disk.volume, KEEP)
    sandbox.function("volumes").deliver()
    assert (disk.delete_on_termination, sandbox.calls.by("volumes").writes) == (True, [])


def test_observe_mode_and_a_pause_set_nothing(sandbox: Sandbox) -> None:
    disk = Disk.make(sandbox, tags=WITH_INSTANCE)
    assert sweep(sandbox, mode="observe").verdicts == [("planned", SET[1])]
    sandbox.cli("pause")
    assert sweep(sandbox).verdicts == [("waiting", "paused")]
    assert (disk.delete_on_termination, history(sandbox)) == (False, [])


@pytest.mark.parametrize("obstacle", ["pause", "observe", "denied"])
def test_an_unset_that_is_blocked_needs_a_person_until_the_printed_call_is_made(
    sandbox: Sandbox, obstacle: str
) -> None:
    disk, mode = set_by_function(sandbox), "observe" if obstacle == "observe" else "enforce"
    if obstacle == "pause":
        sandbox.cli("pause")
    if obstacle == "denied":
        sandbox.faults.deny("ModifyInstanceAttribute")
    sandbox.make.untag(disk.volume, CLEANUP)
    blocked = deliver(sandbox, mode=mode).outcomes[0]
    assert (blocked["status"], blocked["reason"]) == ("needs-person", "unset-blocked")
    assert disk.delete_on_termination

    words = shlex.split(blocked["fix"])
    assert words[:4] == ["aws", "ec2", "modify-instance-attribute", "--instance-id"]
    sandbox.client("ec2").modify_instance_attribute(
        InstanceId=words[4], BlockDeviceMappings=json.loads(words[6])
    )
    sandbox.clock.advance(hours=1)
    assert {status for status, _ in sweep(sandbox, mode=mode).verdicts} <= {"done"}
    assert (disk.delete_on_termination, sandbox.stored("with-instance")) == (False, [])


def test_undo_unsets_it_until_the_volume_is_tagged_again(sandbox: Sandbox) -> None:
    disk = set_by_function(sandbox)
    [change] = sandbox.stored("change")
    for reason in (UNSET[1], "volume-change-gone"):
        undo = sandbox.cli("undo", change["id"], "--yes", "--format", "json")
        assert (undo.code, undo.reasons) == (0, [reason])
    assert sweep(sandbox).verdicts == [("skipped", "delete-on-termination-undone")]
    assert (disk.delete_on_termination, history(sandbox)) == (False, SET_THEN_UNSET)
    sandbox.make.untag(disk.volume, CLEANUP)
    deliver(sandbox)
    sandbox.make.tag(disk.volume, WITH_INSTANCE)
    assert deliver(sandbox).verdicts == [SET]


def test_a_keep_that_comes_during_the_call_is_not_missed(sandbox: Sandbox) -> None:
    disk = Disk.make(sandbox, tags=WITH_INSTANCE)
    sandbox.faults.run(
        "ModifyInstanceAttribute", lambda _: sandbox.make.tag(disk.instance, KEEP), times=1
    )
    assert (sweep(sandbox).verdicts, disk.delete_on_termination) == ([SET, UNSET], False)


def test_an_attachment_that_is_not_ready_is_tried_again_as_the_same_change(
    sandbox: Sandbox,
) -> None:
    Disk.make(sandbox, tags=WITH_INSTANCE)
    sandbox.faults.fail("ModifyInstanceAttribute", "InvalidInstanceAttributeValue", times=1)
    assert sweep(sandbox).verdicts == [("waiting", "volume-busy")]
    assert sweep(sandbox).verdicts == [SET]
    assert history(sandbox) == [("set-delete-on-termination", "done")]


def test_after_a_crash_at_any_call_it_is_set_and_can_be_unset(sandbox: Sandbox) -> None:
    def arrange() -> Disk:
        disk = Disk.make(sandbox)
        sandbox.make.tag(disk.volume, WITH_INSTANCE)
        return disk

    for disk in crashes(sandbox, arrange):
        sweep(sandbox)
        assert (disk.delete_on_termination, history(sandbox)) == (
            True,
            [("set-delete-on-termination", "done")],
        )
        assert SET[1] in emails(sandbox)
        sandbox.make.untag(disk.volume, CLEANUP)
        sweep(sandbox)
        assert not disk.delete_on_termination


def test_after_a_crash_at_any_call_of_the_unset_it_is_unset(sandbox: Sandbox) -> None:
    def arrange() -> Disk:
        disk = set_by_function(sandbox)
        sandbox.make.untag(disk.volume, CLEANUP)
        return disk

    for disk in crashes(sandbox, arrange):
        sweep(sandbox)
        assert (disk.delete_on_termination, history(sandbox), sandbox.stored("with-instance")) == (
            False,
            SET_THEN_UNSET,
            [],
        )
        assert UNSET[1] in emails(sandbox)
