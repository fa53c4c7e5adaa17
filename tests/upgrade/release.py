"""A release: run for real while recording, and replayed from its recording in tests."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from sandbox import ACCOUNT, REGION, Calls, HubRun, Invocation, Json, Sandbox
from sandbox.calls import Caller

ITEMS = Path(__file__).with_name("items")
#: A call, and whether the process is killed before or after that call takes effect.
Crash = tuple[str, Literal["before", "after"]]


def run_sweep(sandbox: Sandbox, job: str, **settings: Any) -> Invocation | HubRun:
    """In an organization, the function is a hub that serves the first unit."""
    if not sandbox.organization.has_members:
        return sandbox.function(job, **settings).sweep()
    return sandbox.hub(job, accounts=next(iter(sandbox.organization.units)), **settings).sweep()


@dataclass
class Release(ABC):
    sandbox: Sandbox

    def sweep(self, job: str, crash: Crash | None = None, **settings: Any) -> None:
        self.step(lambda: run_sweep(self.sandbox, job, **settings), crash)

    def deliver(self, job: str) -> None:
        self.step(self.sandbox.function(job).deliver)

    def command(self, *args: str, crash: Crash | None = None) -> None:
        """One command of the release's CLI that writes to AWS."""
        self.step(lambda: self.sandbox.cli(*args), crash)

    @abstractmethod
    def cli(self, *args: str) -> None:
        """One command of the release's CLI that changes only the table."""

    @abstractmethod
    def step(self, run: Callable[[], object], crash: Crash | None = None) -> None:
        """`run` calls the release's binaries."""

    def resource_ids(self) -> list[str]:
        """Every generated id, in the order of creation."""
        ids: list[str] = []
        for account in self.sandbox.organization.accounts:
            region = self.sandbox.region(REGION, account)
            ids += [*region.ebs.volumes, *region.ec2.instances, *region.snapshots.all]
            ids += [group["AutoScalingGroupARN"] for group in region.autoscaling.groups.values()]
            for cluster in region.eks.clusters:
                for name in region.call("eks:ListNodegroups", clusterName=cluster)["nodegroups"]:
                    ids.append(region.eks.get(cluster, name)["nodegroupArn"])
                    updates = region.call("eks:ListUpdates", name=cluster, nodegroupName=name)
                    ids += updates["updateIds"]
            templates = region.call("ec2:DescribeLaunchTemplates")["LaunchTemplates"]
            ids += [template["LaunchTemplateId"] for template in templates]
        return ids


#: Leaves the accounts and the table in one state, and returns the main resource.
State = Callable[[Release], str]


def recording_path(commit: str, state: State) -> Path:
    return ITEMS / commit / f"{state.__name__}.json"


@dataclass
class Recorder(Release):
    steps: list[Json] = field(default_factory=list)

    def step(self, run: Callable[[], object], crash: Crash | None = None) -> None:
        ids, start = self.resource_ids(), len(self.sandbox.calls)
        kill = crash and self.sandbox.faults.kill(crash[0], when=crash[1], nth=1)
        run()
        assert kill is None or kill.fired, f"the release did not call {crash}"
        self.sandbox.faults.clear()
        writes = [
            [call.name, call.params, call.caller.account, call.caller.role, call.caller.session]
            for call in Calls(self.sandbox.calls[start:]).writes
            if call.error is None or crash == (call.name, "after")
        ]
        self.steps.append({"ids": ids, "writes": writes, "end": str(self.sandbox.clock.now())})

    def cli(self, *args: str) -> None:
        assert self.sandbox.cli(*args).code == 0

    def save(self, path: Path) -> None:
        recording = {"ids": self.resource_ids(), "steps": self.steps}
        rows = ",\n".join(json.dumps(item, sort_keys=True) for item in self.sandbox.records())
        path.parent.mkdir(exist_ok=True)
        with path.open("x") as file:
            file.write(f'{json.dumps(recording)[:-1]}, "items": [\n{rows}\n]}}\n')


class Replay(Release):
    """Repeats the release's writes to AWS. `load_items` then fills the table."""

    def __init__(self, sandbox: Sandbox, path: Path) -> None:
        super().__init__(sandbox)
        self._recording = json.loads(path.read_text())
        self._steps = iter(self._recording["steps"])

    def step(self, run: Callable[[], object], crash: Crash | None = None) -> None:
        step = next(self._steps)
        for name, params, *identity in self._with_current_ids(step["writes"], step["ids"]):
            # The recordings of the first release do not name the caller.
            account, role, session = identity or (ACCOUNT, "admin", "operator")
            caller = Caller("user", role, session, account=account)
            self.sandbox.region(REGION, account).call(name, caller, **params)
        self.sandbox.faults.clear()
        self.sandbox.clock.set(step["end"])

    def cli(self, *args: str) -> None:
        """Its only effect is in the items."""

    def load_items(self) -> None:
        for item in self._with_current_ids(self._recording["items"], self._recording["ids"]):
            self.sandbox.client("dynamodb").put_item(TableName=self.sandbox.table, Item=item)
        self.sandbox.events.drop()

    def _with_current_ids(self, value: list[Any], recorded: list[str]) -> list[Any]:
        text = json.dumps(value)
        for old, new in zip(recorded, self.resource_ids(), strict=True):
            text = text.replace(old, new)
        return list(json.loads(text))
