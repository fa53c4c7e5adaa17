"""What the real binaries cost an account for resources that nobody has tagged."""

import pytest

from bench import untagged
from bench.untagged import calls_of
from e2e.helpers import launches
from sandbox import Sandbox

LEFT = [("skipped", "left-to-sweep")]
REPLACE = [("needs-person", "replace-nodegroup")]
TYPES = "ec2:DescribeInstanceType*"


@pytest.mark.parametrize(
    ("attach", "expected"), [(False, [2, 1, 0]), (True, [2, 2, 1, 1, 0])], ids=["plain", "attach"]
)
def test_the_ec2_calls_of_each_event_in_an_instances_life(
    sandbox: Sandbox, attach: bool, expected: list[int]
) -> None:
    runs = untagged.instance_life(sandbox, sandbox.function("volumes"), attach=attach)
    assert [len(run.calls.named("ec2:*")) for run in runs] == expected
    assert max(len(run.calls) for run in runs) == 3


def test_a_users_snapshot_costs_no_ec2_call(sandbox: Sandbox) -> None:
    sandbox.call("ec2:CreateSnapshot", VolumeId=sandbox.make.volume())
    sandbox.snapshots.complete()
    [run] = sandbox.function("volumes").deliver()
    assert run.calls.names == ["dynamodb:BatchGetItem"]


def test_a_throttled_scale_in_is_not_retried_and_is_no_failure(sandbox: Sandbox) -> None:
    shutting_down, terminated = untagged.scale_in(sandbox, sandbox.function("volumes"), 1)
    assert (shutting_down.error, shutting_down.verdicts) == (None, LEFT)
    assert (terminated.error, terminated.reasons) == (None, ["not-opted-in"])
    assert [len(run.calls.named("ec2:*")) for run in (shutting_down, terminated)] == [2, 0]


def test_a_sweep_records_an_instance_whose_start_was_throttled(sandbox: Sandbox) -> None:
    function, volume = sandbox.function("volumes"), sandbox.make.volume()
    instance = sandbox.make.instance(
        tags={"remediator:cleanup": "true"}, volumes={"/dev/sdf": volume}
    )
    sandbox.events.take("Tag Change on Resource")
    hook = sandbox.faults.throttle("ec2:Describe*")
    assert [run.verdicts for run in function.deliver()] == [LEFT, LEFT]
    hook.remove()
    function.sweep()

    # The instance now has a record, so its events are retried.
    sandbox.make.terminate(instance)
    hook = sandbox.faults.throttle("ec2:DescribeVolumes", times=3)
    assert [run.reasons for run in function.deliver()] == [["grace-running"]] * 2
    assert hook.fired == 3


def test_a_warm_process_reads_the_instance_types_once(sandbox: Sandbox) -> None:
    first, *later = untagged.failed_launches(sandbox, sandbox.function("launches"), 3)
    assert [run.verdicts for run in (first, *later)] == [REPLACE] * 3
    assert first.calls.named(TYPES)
    assert not calls_of(later).named("ec2:*")
    assert max(len(run.calls) for run in later) <= 6


def test_a_failed_read_is_not_cached_and_a_repair_uses_no_cached_read(sandbox: Sandbox) -> None:
    untagged.failing_nodegroup(sandbox)
    managed = sandbox.events.one(launches.FAILED)
    launches.master(sandbox)
    denial = sandbox.faults.deny("ec2:DescribeInstanceTypes")
    with sandbox.function("launches").warm() as process:
        assert process.invoke(managed).reasons == ["access-denied"]
        denial.remove()
        assert process.invoke(managed).verdicts == REPLACE
        repair = process.invoke(sandbox.events.one(launches.FAILED))
    assert repair.verdicts == launches.REPAIRED
    assert len(set(repair.calls.named(TYPES).names)) == 2


@pytest.mark.parametrize("throttled", ["autoscaling:Describe*", "ec2:Describe*"])
def test_a_throttled_launch_failure_is_left_to_the_sweep(sandbox: Sandbox, throttled: str) -> None:
    untagged.failing_nodegroup(sandbox)
    hook = sandbox.faults.throttle(throttled)
    run = launches.on_failure(sandbox)
    assert (run.error, run.verdicts, hook.fired) == (None, LEFT, 2)
    hook.remove()
    assert sandbox.function("launches").sweep().verdicts == REPLACE
