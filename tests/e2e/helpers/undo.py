"""Helpers for the tests of `undo`."""

from typing import Any

from sandbox import Json, Sandbox

SETTINGS = (
    *("AvailabilityZone", "Size", "VolumeType", "Iops", "Throughput", "KmsKeyId", "Encrypted"),
    *("MultiAttachEnabled", "MultiAvailabilityZoneConfiguration", "TrimOnAttach"),
)


def settings(volume: Json) -> Json:
    return {key: volume.get(key) for key in SETTINGS}


def delete(sandbox: Sandbox, *, recycle_bin: bool = True, **extra: Any) -> tuple[Json, str]:
    """Has the function delete a volume. Returns the volume as it was, and the change's id."""
    if not recycle_bin:
        sandbox.recycle_bin.set_rule(0)
    tags = {" Remediator:Cleanup": "yes", "Name": "data", "team": "a b"}
    volume = dict(sandbox.ebs.volumes[sandbox.make.volume(500, tags=tags, zone="b", **extra)])
    function = sandbox.function("volumes", grace="1h", recycle_bin_days=None if recycle_bin else 0)
    function.sweep()
    sandbox.clock.advance(hours=2)
    function.sweep()
    sandbox.snapshots.complete()
    return volume, function.sweep().outcome()["change_id"]
