"""A backlog of due volumes, on the sandbox's clock, until each deletion has been checked."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from bench import custodian
from bench.figure import Figure
from bench.rig import SWEEP, TIMEOUT, Rig, cpu, sound
from sandbox import Call, Calls, Invocation, Sandbox

ORPHANS = 1_000
SEED = 1
SNAPSHOT_SECONDS = (60, 600)
MAX_PENDING = 25  # the default of `max_pending_snapshots`
HOUR = timedelta(hours=1)
GIVE_UP_AFTER = 24 * HOUR


@dataclass
class Result:
    calls: Calls
    invocations: int
    cpu_seconds: float
    hours_to_last_deletion: float
    hours: float
    most_pending: int


def backlog(rig: Rig, count: int = ORPHANS) -> Iterator[Figure]:
    """1,000 due volumes, whose snapshots take one to ten minutes each."""
    theirs, ours = _theirs(rig, count), _ours(rig, count)

    def for_each(pattern: str) -> tuple[float, float]:
        return len(ours.calls.named(pattern)) / count, len(theirs.calls.named(pattern)) / count

    yield Figure("for each deletion: calls to EC2", "", *for_each("ec2:*"), at_most=6)
    yield Figure("calls to CloudTrail", "", *for_each("cloudtrail:*"))
    yield Figure("DynamoDB read units", "", rig.table.read_units / count)
    yield Figure("DynamoDB write units", "", rig.table.write_units / count)
    deleted = ours.hours_to_last_deletion, theirs.hours_to_last_deletion
    yield Figure("simulated time to the last deletion", "h", *deleted)
    yield Figure("simulated time to the last check", "h", ours.hours, at_most=8)
    pending = ours.most_pending, theirs.most_pending
    yield Figure("most snapshots pending", "", *pending, at_most=MAX_PENDING)
    yield Figure("CPU time", "s", ours.cpu_seconds, theirs.cpu_seconds)
    yield Figure("invocations", "", ours.invocations, theirs.invocations)
    our_calls, their_calls = Counter(ours.calls.names), Counter(theirs.calls.names)
    for name in sorted(our_calls | their_calls):
        yield Figure(name, "", our_calls[name], their_calls[name])


def _theirs(rig: Rig, count: int) -> Result:
    account = Account(rig, count)
    with rig.theirs().warm() as process:
        return account.run(
            lambda: [sound(process.invoke(custodian.TICK, custodian.TIMEOUT))],
            custodian.INTERVAL,
            deliver=list,
            is_done=lambda: not rig.sandbox.ebs.volumes,
        )


def _ours(rig: Rig, count: int) -> Result:
    account, sandbox = Account(rig, count), rig.sandbox
    # With no topic the grace period begins at once, and not when its notice is published.
    sound(rig.ours("volumes", topic_arn=None).sweep(TIMEOUT))
    sandbox.clock.advance(days=7, minutes=1)
    sandbox.events.drop()
    rig.table.read_units = rig.table.write_units = 0

    # The function makes one lookup a second. Its rate limiter follows the sandbox's clock here, so
    # those seconds are simulated and not waited for.
    env = {"FAKETIME_DONT_FAKE_MONOTONIC": "0"}
    sandbox.faults.run("LookupEvents", lambda _: sandbox.clock.advance(seconds=1), when="after")
    with rig.ours("volumes", env, max_deletes_per_day=count).warm() as process:

        def invoke(*events: object) -> list[Invocation]:
            return [sound(process.invoke(event, TIMEOUT)) for event in events]

        # A volume's record stays until its deletion has been checked.
        return account.run(
            lambda: invoke(SWEEP),
            HOUR,
            deliver=lambda: invoke(*sandbox.events.take("volumes")),
            is_done=lambda: not rig.table.count("volume"),
        )


class Account:
    """Opted-in volumes. The snapshot of each takes the same time for both sides."""

    def __init__(self, rig: Rig, count: int) -> None:
        rig.reset(real_time=False)
        self._sandbox: Sandbox = rig.sandbox
        # An earlier time could put a monotonic clock that follows this one below zero.
        self._sandbox.clock.set(datetime.now(UTC) + HOUR)
        dice, tags = random.Random(SEED), {"remediator:cleanup": "true", "due": "yes"}
        self._durations = {
            self._sandbox.make.volume(tags=tags): timedelta(seconds=dice.uniform(*SNAPSHOT_SECONDS))
            for _ in range(count)
        }
        self._completions: list[datetime] = []
        self._sandbox.faults.run("ec2:CreateSnapshot", self._complete_later, when="after")

    def run(
        self,
        sweep: Callable[[], list[Invocation]],
        interval: timedelta,
        deliver: Callable[[], list[Invocation]],
        is_done: Callable[[], bool],
    ) -> Result:
        """When there is nothing to invoke, the clock jumps to the next completion or sweep."""
        sandbox, clock = self._sandbox, self._sandbox.clock
        start = next_sweep = clock.now()
        runs: list[Invocation] = []
        while not is_done():
            if (now := clock.now()) > start + GIVE_UP_AFTER:
                raise RuntimeError(f"not done after a day: {len(sandbox.ebs.volumes)} volumes left")
            if now >= next_sweep:
                runs += sweep()
                next_sweep += interval
            elif delivered := deliver():
                runs += delivered
            else:
                wake_at = min([next_sweep, *(at for at in self._completions if at > now)])
                clock.advance(wake_at - now)
        snapshotted = sorted(each["VolumeId"] for each in sandbox.snapshots.all.values())
        if sandbox.ebs.volumes or snapshotted != sorted(self._durations):
            raise RuntimeError("not every volume was deleted with exactly one snapshot")
        calls = Calls(call for run in runs for call in run.calls)
        return Result(
            calls,
            len(runs),
            cpu(runs[-1]),
            (calls.named("ec2:DeleteVolume")[-1].time - start) / HOUR,
            (clock.now() - start) / HOUR,
            sandbox.snapshots.most_pending,
        )

    def _complete_later(self, call: Call) -> None:
        if call.error:
            return
        snapshots, clock = self._sandbox.snapshots, self._sandbox.clock
        volume = call.params["VolumeId"]
        with clock.lock:
            snapshot = snapshots.of(volume)[-1]["SnapshotId"]
            clock.later(lambda: snapshots.complete(snapshot), self._durations[volume])
            self._completions.append(clock.now() + self._durations[volume])
