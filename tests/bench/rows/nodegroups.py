"""A `capacity` sweep of many clusters."""

from collections.abc import Iterator

from bench.figure import Figure
from bench.rig import LATENCY, TIMEOUT, Rig, cpu, mib, sound

CLUSTERS, GROUPS_EACH = 200, 5


def sweep(rig: Rig) -> Iterator[Figure]:
    """One sweep of 200 clusters with 1,000 node groups, all opted in, 20 ms on each call."""
    for cluster in (f"cluster-{n}" for n in range(CLUSTERS)):
        rig.sandbox.make.cluster(cluster, {"remediator:capacity": "repair"})
        for n in range(GROUPS_EACH):
            rig.sandbox.make.nodegroup(f"group-{n}", cluster=cluster)
    rig.sandbox.faults.delay("*", LATENCY)
    run = sound(rig.ours("capacity").sweep(TIMEOUT))
    read = len(run.calls.named("eks:DescribeNodegroup"))
    yield Figure("node groups read", "", read, at_least=CLUSTERS * GROUPS_EACH)
    yield Figure("wall time", "s", run.seconds, under=30)
    yield Figure("CPU time", "s", cpu(run))
    yield Figure("peak memory", "MiB", mib(run))
    yield Figure("calls", "", len(run.calls))
