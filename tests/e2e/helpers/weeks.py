"""Runs a hub's three functions for weeks, and keeps the sandbox's own account of what happened."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from sandbox import REGION, Hub, HubRun, Sandbox
from sandbox.account import Notice
from sandbox.karpenter import Karpenter

TOKYO = ZoneInfo("Asia/Tokyo")
OPENING, CLOSING = time(9), time(19)
#: A deployment sweeps far more often. These are the sweeps at which something is usually due.
SWEEP_TIMES = {
    OPENING: ["capacity"],
    time(9, 5): ["capacity", "volumes", "launches"],
    CLOSING: ["capacity"],
    time(19, 5): ["capacity"],
    time(19, 40): ["capacity", "volumes"],
}
HOUR = timedelta(hours=1)


def tokyo(day_and_time: str) -> datetime:
    """`01-14 09:00`."""
    return datetime.fromisoformat(f"2027-{day_and_time}").replace(tzinfo=TOKYO)


@dataclass
class Nodes:
    """Instances that follow the schedule."""

    wanted: int
    running: Callable[[], int]
    hours_stopped: float = 0


@dataclass
class Weeks:
    sandbox: Sandbox
    hubs: dict[str, Hub]
    karpenter: Karpenter
    #: The instances of the node groups in Karpenter's cluster.
    cluster_nodes: Callable[[], list[str]]
    nodes: dict[str, Nodes]
    holidays: list[date]
    #: Gets a copy of each message.
    mailbox: Path
    mail: list[Notice] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._counted_at = self.sandbox.clock.now()
        self._stopped = {name: it.wanted - it.running() for name, it in self.nodes.items()}
        self._joined: set[str] = set()

    def until(self, day_and_time: str, *jobs: str) -> None:
        """Makes the usual sweeps before that time, and then a sweep of each job that is named."""
        end = tokyo(day_and_time)
        for moment, due in list(self._usual_sweeps(end)):
            self._step(moment, due)
        self._step(end, list(jobs))

    def hourly(self, hours: int, *jobs: str) -> None:
        for _ in range(hours):
            later = self.sandbox.clock.now().astimezone(TOKYO) + HOUR
            self.until(f"{later:%m-%d %H:%M}", *jobs)

    def settle(self) -> None:
        """Lets AWS and the cluster finish their work, and delivers the events of that."""
        while True:
            for account in self.sandbox.organization.accounts:
                region = self.sandbox.region(REGION, account)
                region.snapshots.complete()
                region.ssm.run_commands()
            for hub in self.hubs.values():
                hub.forward()
            waiting = [hub for hub in self.hubs.values() if hub.queue.messages]
            if not waiting:
                break
            for hub in waiting:
                _check(hub.poll())
                assert not hub.queue.messages, "an event failed"
        # A drain takes until the next sweep.
        if not any(it.get("limits", {}).get("pods") == 0 for it in self.karpenter.specs().values()):
            self.karpenter.reconcile()
        for instance in set(self.cluster_nodes()) - self._joined:
            self.karpenter.cluster.node(instance)
            self._joined.add(instance)
        self._count()
        now = self.sandbox.clock.now().astimezone(TOKYO)
        for notice in self.sandbox.notices():
            self.mail.append(notice)
            with self.mailbox.open("a") as file:
                file.write(f"==== {now:%a %d %b %H:%M}  {notice.subject}\n{notice.email}\n\n")
        if (
            now.weekday() < 5
            and now.date() not in self.holidays
            and OPENING <= now.time() < CLOSING
        ):
            assert not any(self._stopped.values()), f"at {now}, nodes are missing: {self._stopped}"

    def last_email(self, text: str) -> str:
        """The newest message whose subject has this text."""
        found = [notice.email for notice in self.mail if text in str(notice.subject)]
        assert found, f"no subject has {text!r}: {[notice.subject for notice in self.mail]}"
        return found[-1]

    def _usual_sweeps(self, end: datetime) -> Iterator[tuple[datetime, list[str]]]:
        now = self.sandbox.clock.now().astimezone(TOKYO)
        for days in range((end.date() - now.date()).days + 1):
            for at, jobs in SWEEP_TIMES.items():
                moment = datetime.combine(now.date() + timedelta(days), at, TOKYO)
                if now < moment < end:
                    yield moment, jobs

    def _step(self, moment: datetime, jobs: list[str]) -> None:
        self.sandbox.clock.set(moment)
        self.sandbox.expire_records()
        self.karpenter.reconcile()
        for job in jobs:
            _check(self.hubs[job].sweep())
        self.settle()

    def _count(self) -> None:
        now = self.sandbox.clock.now()
        for name, nodes in self.nodes.items():
            nodes.hours_stopped += self._stopped[name] * (now - self._counted_at) / HOUR
            self._stopped[name] = nodes.wanted - nodes.running()
        self._counted_at = now


def _check(run: HubRun) -> None:
    assert [it.error for it in run.invocations if it.error] == []
    assert [it for it in run.outcomes if it["status"] == "failed"] == []
