"""What the functions cost an account in which nothing is tagged."""

import contextlib
from collections.abc import Iterator

from bench import untagged
from bench.figure import Figure
from bench.rig import Rig, sound
from bench.untagged import calls_of
from sandbox import AwsError
from sandbox.calls import JOBS

SCALE_IN = 20


def not_opted_in(rig: Rig) -> Iterator[Figure]:
    """Calls for an event about a resource that is not opted in."""
    make, ours = rig.sandbox.make, {job: rig.ours(job) for job in JOBS}
    with contextlib.suppress(AwsError):
        make.nodegroup(sizes=(0, 0, 0)).update(1, 0, 3)
    # A group with no tag is diagnosed, which the row `failed-launch` measures.
    make.asg(template=make.template("m3.medium"), zones=["d"], tags={"remediator:launch": "false"})
    runs = {job: function.deliver() for job, function in ours.items()}

    runs["volumes"] += untagged.instance_life(rig.sandbox, ours["volumes"], attach=True)
    for job, seen in runs.items():
        most = max(len(sound(run).calls) for run in seen)
        yield Figure(f"{job}: most calls, of {len(seen)} events", "", most, at_most=3)


def instance_life(rig: Rig) -> Iterator[Figure]:
    """EC2 calls for all the events of an untagged instance."""
    for name, attach in (("launch to termination", False), ("with an attach and a detach", True)):
        runs = untagged.instance_life(rig.sandbox, rig.ours("volumes"), attach=attach)
        calls = len(calls_of(map(sound, runs)).named("ec2:*"))
        yield Figure(name, "", calls, at_most=None if attach else 3)


def throttled_scale_in(rig: Rig) -> Iterator[Figure]:
    """Untagged instances are terminated while EC2 throttles every read."""
    runs = untagged.scale_in(rig.sandbox, rig.ours("volumes"), SCALE_IN)
    calls = len(calls_of(runs).named("ec2:*"))
    failed = sum(line.get("Failed", 0) for run in runs for line in run.metrics)
    yield Figure("EC2 calls for each instance", "", calls / SCALE_IN, at_most=2)
    yield Figure("most calls for one event", "", max(len(run.calls) for run in runs), at_most=3)
    yield Figure("the Failed metric", "", failed, at_most=0)


def failed_launch(rig: Rig) -> Iterator[Figure]:
    """Calls for a failed launch of an untagged group, which is diagnosed."""
    first, *later = map(sound, untagged.failed_launches(rig.sandbox, rig.ours("launches"), 5))
    yield Figure("in a new process, with the notice", "", len(first.calls))
    yield Figure("again, in a warm process", "", max(len(run.calls) for run in later), at_most=6)
    untagged.failing_nodegroup(rig.sandbox, "second")
    untagged.failing_nodegroup(rig.sandbox, "third")
    *_, other = map(sound, rig.ours("launches").deliver())
    yield Figure("another group's first, in a warm process", "", len(other.calls))
    make = rig.sandbox.make
    rig.sandbox.launcher.retry(make.asg(template=make.template("m3.medium"), zones=["d"]))
    _, again = map(sound, rig.ours("launches").deliver())
    yield Figure("a plain group again, in a warm process", "", len(again.calls), at_most=6)
