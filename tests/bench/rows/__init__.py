"""Every row, by the name that chooses it, the slowest last."""

from collections.abc import Callable, Iterator

from bench.figure import Figure
from bench.rig import Rig
from bench.rows import (
    check,
    events,
    history,
    karpenter,
    kubernetes,
    nodegroups,
    organization,
    orphans,
    snapshots,
    start,
    volumes,
)

ROWS: dict[str, Callable[[Rig], Iterator[Figure]]] = {
    "start": start.plain,
    "start-tls": start.over_tls,
    "events": events.not_opted_in,
    "instance-life": events.instance_life,
    "throttled": events.throttled_scale_in,
    "failed-launch": events.failed_launch,
    "check": check.large_plan,
    "history": history.one_volume,
    "nodegroups": nodegroups.sweep,
    "karpenter": karpenter.closing,
    "volumes-2k": volumes.quiet,
    "kubernetes": kubernetes.large_cluster,
    "snapshots": snapshots.scan,
    "volumes-50k": volumes.large,
    "scan-org": organization.scan,
    "hub": organization.hub,
    "orphans": orphans.backlog,
}
