"""The events that EventBridge would deliver. Nothing is delivered unless a test hands it over."""

import uuid

from sandbox.calls import Json
from sandbox.clock import Clock, iso


def woken_by(event: Json) -> str | None:
    """The function that the deployed rules send an event to."""
    detail = event["detail"]
    match detail.get("eventName", event["detail-type"]):
        case "UpdateNodegroupConfig" if detail.get("errorCode") == "InvalidParameterException":
            return "capacity"
        case "EC2 Instance Launch Unsuccessful":
            return "launches"
        case "EC2 Instance State-change Notification":
            is_sent = detail["state"] in ("running", "shutting-down", "terminated")
        case "EC2 Command Invocation Status-change Notification":
            is_sent = detail["document-name"].startswith("GrowFilesystem-")
        case "AttachVolume":
            is_sent = True
        case "DetachVolume":
            is_sent = "errorCode" not in detail
        case "EBS Snapshot Notification" | "EBS Volume Notification":
            is_sent = detail["event"] in ("createSnapshot", "modifyVolume")
        case "Tag Change on Resource" if detail["resource-type"] in ("instance", "volume"):
            keys = detail["changed-tag-keys"]
            is_sent = any(key.lower().startswith("remediator:") for key in keys)
        case _:
            is_sent = False
    return "volumes" if is_sent else None


class Events:
    """A kind is a `detail-type`, CloudTrail's `eventName`, or the job that is woken."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._waiting: list[Json] = []

    def emit(
        self, account: str, region: str, source: str, kind: str, resources: list[str], detail: Json
    ) -> None:
        self._waiting.append(
            {
                "version": "0",
                "id": str(uuid.uuid4()),
                "detail-type": kind,
                "source": source,
                "account": account,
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
                names = {event["detail-type"], event["detail"].get("eventName"), woken_by(event)}
                is_wanted = not kinds or not names.isdisjoint(kinds)
                (taken if is_wanted else left).append(event)
            self._waiting = left
            return taken

    def one(self, kind: str) -> Json:
        """Takes the only event of its kind."""
        taken = self.take(kind)
        if len(taken) != 1:
            raise AssertionError(f"expected one {kind} event, found {len(taken)}: {taken}")
        return taken[0]

    def drop(self) -> None:
        """Loses every event that is waiting."""
        self.take()
