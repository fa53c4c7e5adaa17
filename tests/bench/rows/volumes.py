"""`volumes` sweeps that find nothing new."""

from collections.abc import Iterator
from statistics import median

from bench import custodian, fleet
from bench.figure import Figure
from bench.rig import LATENCY, TIMEOUT, Rig, cpu, mib, sound
from sandbox import Invocation

RUNS = 3
# The heartbeat and the survey are written by every sweep.
FIXED_WRITES = 2
MOST_FIRST_SWEEPS = 10


def quiet(rig: Rig) -> Iterator[Figure]:
    """A sweep of 2,000 volumes with nothing new, all opted in, 20 ms on each call."""
    ours, theirs = _settled(rig, 2_000), _theirs(rig)
    yield Figure("calls", "", len(ours.calls), len(theirs.calls), at_most=25)
    yield Figure("writes", "", _writes(ours), _writes(theirs), at_most=FIXED_WRITES)
    yield Figure("peak memory", "MiB", mib(ours), mib(theirs), under=64)
    yield Figure("wall time", "s", ours.seconds, theirs.seconds)
    yield Figure("CPU time", "s", cpu(ours), cpu(theirs))


def large(rig: Rig) -> Iterator[Figure]:
    """A sweep of 50,000 volumes and 5,000 instances, beside a tenth of that, likewise."""
    tenth = _settled(rig, 5_000)
    yield Figure("5,000 volumes: wall time", "s", tenth.seconds)
    yield Figure("5,000 volumes: CPU time", "s", cpu(tenth))
    yield Figure("5,000 volumes: peak memory", "MiB", mib(tenth))
    rig.reset()
    ours, theirs = _settled(rig, 50_000), _theirs(rig)
    yield Figure("50,000 volumes: wall time", "s", ours.seconds, theirs.seconds)
    yield Figure("50,000 volumes: CPU time", "s", cpu(ours), cpu(theirs))
    yield Figure("50,000 volumes: peak memory", "MiB", mib(ours), mib(theirs), under=100)
    yield Figure("50,000 volumes: calls", "", len(ours.calls), len(theirs.calls))
    yield Figure("growth in wall time", "x", ours.seconds / tenth.seconds, at_most=10)
    yield Figure("growth in CPU time", "x", cpu(ours) / cpu(tenth))
    yield Figure("growth in peak memory", "x", mib(ours) / mib(tenth), at_most=10)


def _settled(rig: Rig, volumes: int) -> Invocation:
    """Sweeps until all is recorded and announced, then gives the median of some cold sweeps."""
    fleet.serve(rig.sandbox, volumes)
    function = rig.ours("volumes")
    for _ in range(MOST_FIRST_SWEEPS):
        if not sound(function.sweep(TIMEOUT)).calls.named("sns:Publish"):
            break
    rig.sandbox.faults.delay("*", LATENCY)
    runs = [sound(function.sweep(TIMEOUT)) for _ in range(RUNS)]
    for run in runs:
        if run.verdicts != [("waiting", "grace-running")] * (volumes // fleet.UNATTACHED):
            raise RuntimeError(f"the sweep did not see every volume: {set(run.verdicts)}")
    return next(run for run in runs if run.seconds == median(run.seconds for run in runs))


def _theirs(rig: Rig) -> Invocation:
    return sound(rig.theirs().invoke(custodian.TICK, custodian.TIMEOUT))


def _writes(run: Invocation) -> int:
    return sum(call.is_write for call in run.calls)
