"""Orphaned volumes at a given step of their cleanup."""

from typing import Any

from sandbox import Function, Sandbox

CLEANUP = {"remediator:cleanup": "true"}
TAG_AND_SNAPSHOT = ["ec2:CreateTags", "ec2:CreateSnapshot"]


def due(sandbox: Sandbox, count: int = 1, **settings: Any) -> tuple[Function, list[str]]:
    """Tagged volumes whose grace period is over."""
    volumes = [sandbox.make.volume(tags=CLEANUP) for _ in range(count)]
    function = sandbox.function("volumes", **settings)
    assert function.sweep().verdicts == [("waiting", "grace-running")] * count
    sandbox.clock.advance(days=7, minutes=1)
    sandbox.events.drop()
    return function, volumes


def snapshotted(sandbox: Sandbox) -> tuple[Function, str]:
    """A volume that the next sweep will delete."""
    function, (volume,) = due(sandbox)
    assert function.sweep().verdicts == [("done", "snapshot-started")]
    sandbox.snapshots.complete()
    sandbox.clock.advance(minutes=1)
    return function, volume
