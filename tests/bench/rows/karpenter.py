"""A closing in a region that has many Karpenter nodes."""

from collections.abc import Iterator

from bench.figure import Figure
from bench.rig import TIMEOUT, Rig, cpu, mib, sound
from sandbox import Invocation

CLUSTERS, GROUPS_EACH, NODES = 10, 8, 5_000
SCHEDULE = {"remediator:schedule": "daily 09:00-19:00 UTC"}
# About as many as Karpenter writes.
OTHER_TAGS = {f"example.com/tag-{n}": "a value of the usual length" for n in range(8)}
PAGE = 500


def closing(rig: Rig) -> Iterator[Figure]:
    """80 node groups of 10 clusters go to sleep, beside 5,000 Karpenter nodes."""
    rig.reset(real_time=False)
    make, image = rig.sandbox.make, rig.sandbox.make.image()
    for cluster in (f"cluster-{n}" for n in range(CLUSTERS)):
        make.cluster(cluster, SCHEDULE)
        for n in range(GROUPS_EACH):
            make.nodegroup(f"group-{n}", cluster=cluster)
        tags = {f"kubernetes.io/cluster/{cluster}": "owned", "eks:eks-cluster-name": cluster}
        tags |= {"karpenter.sh/nodepool": "default", **OTHER_TAGS}
        make.instance(tags=tags, image=image, MaxCount=NODES // CLUSTERS)

    def sweep(time: str) -> Invocation:
        rig.sandbox.clock.set(f"2027-01-13T{time}:01+00:00")
        return sound(rig.ours("capacity").sweep(TIMEOUT))

    sweep("12:00")
    run = sweep("19:00")
    slept = len(run.calls.named("eks:UpdateNodegroupConfig"))
    yield Figure("groups put to sleep", "", slept, at_least=CLUSTERS * GROUPS_EACH)
    yield Figure("peak memory", "MiB", mib(run), under=64)
    # A group also reads its own instances, by id.
    filters = (call.params["Filters"] for call in run.calls.named("ec2:DescribeInstances"))
    pages = sum(first["Name"] != "instance-id" for first, *_ in filters)
    yield Figure("pages of listed instances", "", pages, at_most=NODES // PAGE + 1)
    yield Figure("calls", "", len(run.calls))
    yield Figure("CPU time", "s", cpu(run))
