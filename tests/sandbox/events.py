"""The events that EventBridge would deliver. Nothing is delivered unless a test hands it over."""

import uuid

from sandbox.calls import ACCOUNT, Json
from sandbox.clock import Clock, iso

# The kinds of event that wake each function.
WAKES = {
    "capacity": ("UpdateNodegroupConfig",),
    "volumes": (
        "EC2 Instance State-change Notification",
        "EBS Snapshot Notification",
        "EBS Volume Notification",
        "Tag Change on Resource",
        "AttachVolume",
        "DetachVolume",
    ),
    "launches": ("EC2 Instance Launch Unsuccessful",),
}


class Events:
    """A kind is a `detail-type`, a `source`, or the `eventName` of a CloudTrail event."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._waiting: list[Json] = []

    def emit(self, region: str, source: str, kind: str, resources: list[str], detail: Json) -> None:
        self._waiting.append(
            {
                "version": "0",
                "id": str(uuid.uuid4()),
                "detail-type": kind,
                "source": source,
                "account": ACCOUNT,
                "time": iso(self._clock.now()),
                "region": region,
                "resources": resources,
                "detail": detail,
            }
        )

    def take(self, *kinds: str) -> list[Json]:
        """Removes and returns the events of these kinds, or all, oldest first."""
        with self._clock.lock:
            self._clock.settle()
            taken: list[Json] = []
            left: list[Json] = []
            for event in self._waiting:
                names = (event["detail-type"], event["source"], event["detail"].get("eventName"))
                (taken if not kinds or set(kinds) & set(names) else left).append(event)
            self._waiting = left
            return taken

    def one(self, kind: str) -> Json:
        """Takes the only event of its kind."""
        taken = self.take(kind)
        if len(taken) != 1:
            raise AssertionError(f"expected one {kind} event, found {len(taken)}: {taken}")
        return taken[0]

    def drop(self, *kinds: str) -> None:
        """Loses the events of these kinds, or all."""
        self.take(*kinds)
