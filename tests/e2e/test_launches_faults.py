"""`launches` under shortages, suspensions, denials, concurrent events, undo and crashes."""

from typing import Any

import pytest

from e2e.helpers.launches import (
    EDIT_NEEDED,
    FAILED,
    REPAIRED,
    UPDATE,
    ZONE,
    group,
    launch_settings,
    master,
    on_failure,
    overrides,
    running,
    weighted,
)
from sandbox import ACCOUNT, Json, Sandbox


def test_a_shortage_gets_fallbacks_after_fifteen_minutes(sandbox: Sandbox) -> None:
    sandbox.launcher.block("m5.large")
    asg = group(sandbox, sandbox.make.template("m5.large"))
    assert on_failure(sandbox).verdicts == [("waiting", "capacity-short")]
    sandbox.clock.advance(minutes=16)
    sandbox.launcher.retry("web")
    assert on_failure(sandbox).verdicts == [("done", "fallbacks-added"), EDIT_NEEDED]
    assert (overrides(asg)[0], len(overrides(asg))) == ("m5.large", 4)
    assert running(asg) == [(overrides(asg)[1], ZONE)]


def test_a_substitute_that_fails_is_replaced_by_the_next(sandbox: Sandbox) -> None:
    sandbox.launcher.block("c4.large")
    asg = master(sandbox)
    assert [on_failure(sandbox).verdicts for _ in range(2)] == [REPAIRED] * 2
    assert running(asg) == [("m4.large", ZONE)]


def test_a_suspension_by_aws_is_resumed_and_a_persons_stays(sandbox: Sandbox) -> None:
    asg = master(sandbox)
    sandbox.autoscaling.suspend("web")
    sandbox.autoscaling.suspend("web", "RemoveFromLoadBalancerLowPriority")
    sandbox.call(
        "autoscaling:SuspendProcesses", AutoScalingGroupName="web", ScalingProcesses=["AZRebalance"]
    )
    sandbox.clock.advance(days=3)
    run = sandbox.function("launches").sweep()
    assert run.calls.writes.names == [UPDATE, "autoscaling:ResumeProcesses"]
    assert [each["ProcessName"] for each in asg["SuspendedProcesses"]] == [
        "RemoveFromLoadBalancerLowPriority",
        "AZRebalance",
    ]
    assert running(asg) == [("c4.large", ZONE)]


def test_a_role_that_may_not_be_passed_is_named_by_its_arn(sandbox: Sandbox) -> None:
    iam = sandbox.client("iam")
    iam.create_role(RoleName="master-role", Path="/kops/", AssumeRolePolicyDocument="{}")
    profile = iam.create_instance_profile(InstanceProfileName="masters", Path="/kops/")
    iam.add_role_to_instance_profile(InstanceProfileName="masters", RoleName="master-role")
    named = {"Arn": profile["InstanceProfile"]["Arn"]}
    group(sandbox, sandbox.make.template("m3.medium", IamInstanceProfile=named))
    sandbox.faults.fail(
        UPDATE, "AccessDenied", "You are not authorized to use launch template: lt-1", 403
    )
    run = on_failure(sandbox)
    assert run.verdicts == [("needs-person", "role-not-passable")]
    assert f"arn:aws:iam::{ACCOUNT}:role/kops/master-role" in run.outcome()["fix"]
    assert "the image is shared with this account" in run.outcome()["fix"]


def test_a_repair_waits_for_an_instance_refresh(sandbox: Sandbox) -> None:
    asg = master(sandbox)
    sandbox.launcher.refreshing.add("web")
    assert on_failure(sandbox).verdicts == [("waiting", "asg-changing")]
    assert sandbox.notices() == []
    sandbox.launcher.refreshing.clear()
    assert sandbox.function("launches").sweep().verdicts == REPAIRED
    assert running(asg) == [("c4.large", ZONE)]


@pytest.mark.parametrize(
    ("message", "verdict"),
    [
        ("Insufficient capacity.", ("waiting", "capacity-short")),
        ("An error that AWS has never sent before", ("needs-person", "launch-blocked")),
    ],
)
def test_an_unfamiliar_message_is_not_said_to_rule_out_other_types(
    sandbox: Sandbox, message: str, verdict: tuple[str, str]
) -> None:
    sandbox.launcher.block("m5.large", message)
    group(sandbox)
    run = on_failure(sandbox)
    assert run.verdicts == [verdict]
    assert message in run.outcome()["message"]
    assert "will not help" not in run.outcome()["message"]


def test_many_events_at_once_make_one_repair_and_one_notice(sandbox: Sandbox) -> None:
    master(sandbox)
    for _ in range(3):
        sandbox.launcher.retry("web")
    runs = sandbox.function("launches").together(*sandbox.events.take(FAILED))
    statuses = {each[0] for run in runs for each in run.verdicts if each != EDIT_NEEDED}
    assert statuses <= {"done", "waiting", "skipped"}
    assert sandbox.calls.by("launches").writes.names == [UPDATE]
    assert len(sandbox.notices()) == 1


@pytest.mark.parametrize("make", [master, weighted])
def test_undo_restores_the_group_and_replaces_no_instance(sandbox: Sandbox, make: Any) -> None:
    asg = make(sandbox)
    before = launch_settings(asg)
    change = on_failure(sandbox).outcomes[0]["change_id"]
    repaired = running(asg)
    undo = sandbox.cli("undo", change, "--yes", "--format", "json")
    assert (undo.code, undo.outcome()["reason"]) == (0, "types-restored")
    assert (launch_settings(asg), running(asg)) == (before, repaired)
    assert sandbox.cli("undo", change, "--yes").calls.writes == []
    assert sandbox.function("launches").sweep().verdicts == [("waiting", "launch-repair-held")]


def test_killed_at_each_call_in_turn_the_next_sweep_reaches_the_same_state(
    sandbox: Sandbox,
) -> None:
    def incident() -> Json:
        sandbox.reset()
        asg = master(sandbox)
        sandbox.autoscaling.suspend("web")
        return asg

    incident()
    names = on_failure(sandbox).calls.names
    # The later pages of a listing are all alike.
    pages = ("ec2:DescribeInstanceTypes", "ec2:DescribeInstanceTypeOfferings")
    calls = [n for n, name in enumerate(names) if name not in pages or name not in names[:n]]
    for number in calls:
        asg = incident()
        kill = sandbox.faults.kill(nth=number + 1, when="after")
        assert (on_failure(sandbox).exit_code, kill.fired) == (-9, 1)
        sandbox.clock.advance(minutes=6)
        sandbox.function("launches").sweep()
        where = f"killed at call {number + 1}, {names[number]}"
        assert (running(asg), asg["SuspendedProcesses"]) == ([("c4.large", ZONE)], []), where
        assert len(sandbox.calls.named(UPDATE).by("launches")) == 1, where
        assert [change["state"] for change in sandbox.stored("change")] == ["done"], where
        assert sandbox.notices(), where
