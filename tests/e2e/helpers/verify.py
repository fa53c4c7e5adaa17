"""A deployment that works on its own, between the passes of `remediator verify`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from e2e.helpers.hub import join
from sandbox import ACCOUNT, REGION, Calls, CliRun, Function, Hub, Json, NodeGroup, Sandbox
from sandbox.calls import JOBS
from sandbox.region import Region
from sandbox.service import tags_of
from sandbox.ssm import DOCUMENT, MEMBER_DOCUMENT, Agent, reports

KEY = f"arn:aws:kms:{REGION}:{ACCOUNT}:key/customer"
SWEEP_INTERVALS = {"capacity": 5, "volumes": 60, "launches": 60}
#: The minutes between passes. They grow, so that a run that waits for sweeps needs few passes.
PAUSES = [2] * 4 + [4] * 3 + [12] * 2 + [20] * 20


@dataclass
class Deployed:
    sandbox: Sandbox
    region: Region
    functions: dict[str, Function | Hub]
    arguments: list[str]
    loses: Callable[[Json], bool] = lambda _: False  # which events never arrive
    before_pass: Callable[[], object] = lambda: None
    agent: Agent | None = field(default_factory=lambda: reports(9))  # of an instance with a profile
    runs: list[CliRun] = field(default_factory=list)
    swept: dict[str, datetime] = field(default_factory=dict)

    @property
    def calls(self) -> Calls:
        """The command's own."""
        return Calls(call for run in self.runs for call in run.calls)

    def nodegroup(self, tags: dict[str, str] | None = None) -> NodeGroup:
        self.arguments += ["--nodegroup", "staging/idle"]
        make = self.sandbox.make_in(REGION, self.region.account)
        return make.nodegroup("idle", (0, 0, 3), cluster="staging", tags=tags)

    def instance_profile(self) -> None:
        make = self.sandbox.make_in(REGION, self.region.account)
        make.image(Name="al2023-ami-2023.9.20261201.0-kernel-6.12-x86_64", OwnerId="amazon")
        subnets = ",".join(make.subnets("abcdef"))
        self.arguments += ["--instance-profile", "remediator-verify-instance", "--subnet", subnets]

    def wait(self, minutes: float) -> None:
        """Events arrive and snapshots complete. Then time passes, and the due sweeps run."""
        for key, instance in self.region.ec2.instances.items():
            if "IamInstanceProfile" in instance and self.agent:
                self.region.ssm.agents[key] = self.agent
        for _ in range(2):
            self.region.ssm.run_commands()
            for job, function in self.functions.items():
                events = [it for it in self.sandbox.events.take(job) if not self.loses(it)]
                self._deliver(function, events)
            # EC2 takes one snapshot of a volume in 15 seconds.
            self.sandbox.clock.advance(seconds=20)
            self.region.snapshots.complete()
        self.sandbox.clock.advance(minutes=minutes)
        for job, function in self.functions.items():
            now, interval = self.sandbox.clock.now(), timedelta(minutes=SWEEP_INTERVALS[job])
            if job not in self.swept or now >= self.swept[job] + interval:
                self.swept[job] = now
                function.sweep()

    def _deliver(self, function: Function | Hub, events: list[Json]) -> None:
        if isinstance(function, Hub):
            for event in events:
                function.queue.send(json.dumps(event))
            if events:
                function.poll()
        elif events:
            with function.warm() as process:
                for event in events:
                    process.invoke(event)

    def command(self, *arguments: str) -> CliRun:
        self.runs.append(self.sandbox.cli("verify", *self.arguments, *arguments))
        return self.runs[-1]

    def one_pass(self, output: str = "json") -> CliRun:
        self.before_pass()
        return self.command("--yes", "--timeout", "0s", "--format", output)

    def finish(self, output: str = "json", until: Callable[[], object] = lambda: False) -> CliRun:
        """Continues the run until it has finished, or `until` holds."""
        for minutes in PAUSES:
            run = self.one_pass(output)
            assert run.stdout, run.stderr
            if until() or not self.sandbox.stored("verify"):
                return run
            self.wait(minutes)
        raise AssertionError(f"the run does not finish: {run.stderr}")

    def leftovers(self) -> list[str]:
        region, sandbox = self.region, self.sandbox
        live = {k: v for k, v in region.ec2.instances.items() if v["State"]["Name"] != "terminated"}
        found = live | region.ebs.volumes | region.snapshots.all | region.templates.all
        found |= region.autoscaling.groups
        return [
            *(key for key, it in found.items() if "verify" in tags_of(it).get("Name", "")),
            *region.recycle_bin.entries,
            *sandbox.client("sqs").list_queues().get("QueueUrls", []),
            *map(str, sandbox.client("sns").list_subscriptions()["Subscriptions"]),
            *map(str, sandbox.client("cloudwatch").describe_alarms()["MetricAlarms"]),
            *map(str, sandbox.stored("verify")),
        ]


def deploy(
    sandbox: Sandbox, jobs: Sequence[str] = JOBS, *, hub: bool = False, **settings: object
) -> Deployed:
    """Each function has swept once, some minutes ago."""
    document = {"filesystem_document": MEMBER_DOCUMENT if hub else DOCUMENT}
    settings = {"grace": "1m", "skip_clusters": "staging", **document, **settings}
    functions: dict[str, Function | Hub] = {}
    account, arguments = ACCOUNT, []
    if hub:
        unit = sandbox.organization.add_unit()
        hubs = {job: sandbox.hub(job, accounts=unit, **settings) for job in jobs}
        member = join(sandbox, hubs[jobs[0]], unit)
        for each in hubs.values():
            each.enroll(member)
        functions |= hubs
        account, arguments = member.id, ["--account", member.id, "--role", "operator"]
    else:
        functions |= {job: sandbox.function(job, env=None, **settings) for job in jobs}
    region = sandbox.region(REGION, account)
    region.ebs.hold_modifications = False
    # As on AWS, the next attach is in a later second, which is all that CloudTrail can tell apart.
    sandbox.faults.run("DetachVolume", lambda _: sandbox.clock.advance(seconds=5), when="after")
    name = "al2023-ami-minimal-2023.9.20261201.0-kernel-6.12-x86_64"
    sandbox.make_in(REGION, account).image(Name=name, OwnerId="amazon")
    deployed = Deployed(sandbox, region, functions, arguments)
    deployed.wait(0)
    sandbox.clock.advance(minutes=2)
    return deployed


def results(run: CliRun, result: str) -> dict[str, str]:
    """The evidence for each assumption that has this result."""
    rows = json.loads(run.stdout)["assumptions"]
    return {row["id"]: row["evidence"] for row in rows if row["result"] == result}
