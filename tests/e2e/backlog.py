"""Work for each job that sweeps alone can finish, so that one test serves all three."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from sandbox import AwsError, Function, Invocation, Sandbox

# The deployed timeout, and enough more for a claim to lapse.
TIMEOUT = 300.0
BETWEEN_SWEEPS_MINUTES = 6


@dataclass
class Backlog:
    sandbox: Sandbox
    function: Function
    names: list[str]  # each is in the parameters of its resource's `write`, and in its ARN
    write: str  # the change that starts the work on each
    is_done: Callable[[str], bool]
    record: tuple[str, str]  # the kind and id of the first one's record

    @property
    def left(self) -> list[str]:
        return [name for name in self.names if not self.is_done(name)]

    def sweep(self) -> Invocation:
        run = self.function.sweep(TIMEOUT)
        self.sandbox.clock.advance(minutes=BETWEEN_SWEEPS_MINUTES)
        return run

    def work_off(self, most_sweeps: int) -> list[Invocation]:
        runs: list[Invocation] = []
        while self.left and len(runs) < most_sweeps:
            runs.append(self.sweep())
        return runs


def capacity(sandbox: Sandbox, count: int) -> Backlog:
    """Node groups at zero, each in its own cluster, whose update EKS has rejected."""
    names, tags = [f"cluster-{n:03}" for n in range(count)], {"remediator:capacity": "repair"}
    groups = {
        name: sandbox.make.nodegroup(sizes=(0, 0, 0), cluster=name, tags=tags) for name in names
    }
    for group in groups.values():
        with contextlib.suppress(AwsError):
            group.update(1, 0, 3)
    return Backlog(
        sandbox,
        sandbox.function("capacity"),
        names,
        "eks:UpdateNodegroupConfig",
        lambda name: groups[name].sizes == (1, 1, 3),
        ("group", groups[names[0]].arn),
    )


def volumes(sandbox: Sandbox, count: int) -> Backlog:
    """Orphans whose grace is over. One is done when it is gone and has one snapshot."""
    names = [sandbox.make.volume(tags={"remediator:cleanup": "true"}) for _ in range(count)]
    function = sandbox.function("volumes")
    function.sweep()
    sandbox.clock.advance(days=7, minutes=1)
    sandbox.snapshots.hold = False
    return Backlog(
        sandbox,
        function,
        names,
        "ec2:CreateSnapshot",
        lambda name: name not in sandbox.ebs.volumes and len(sandbox.snapshots.of(name)) == 1,
        ("volume", names[0]),
    )


def launches(sandbox: Sandbox, count: int) -> Backlog:
    """Groups whose zone lacks their type."""
    template, tags = sandbox.make.template("m3.medium"), {"remediator:launch": "repair"}
    names = [f"group-{n:03}" for n in range(count)]
    for name in names:
        sandbox.make.asg(name, template=template, tags=tags, zones=["d"])
    return Backlog(
        sandbox,
        sandbox.function("launches"),
        names,
        "autoscaling:UpdateAutoScalingGroup",
        lambda name: len(sandbox.autoscaling.groups[name]["Instances"]) == 1,
        ("repair", names[0]),
    )


MAKERS = {"capacity": capacity, "volumes": volumes, "launches": launches}
