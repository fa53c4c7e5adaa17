"""`scan` of an account that has very many leftover snapshots."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench.figure import Figure
from bench.rig import Rig
from sandbox import ACCOUNT, CliRun, Json
from sandbox.runtime import peak_kib
from sandbox.service import tag_list

COUNT, PAGE = 100_000, 1000


def scan(rig: Rig) -> Iterator[Figure]:
    """`scan --format json` of 100,000 snapshots, each of another volume and all left over."""
    started = rig.sandbox.clock.now()

    def snapshot(n: int) -> Json:
        return {
            "SnapshotId": f"snap-{n:017x}",
            "VolumeId": f"vol-{n:017x}",
            "VolumeSize": 100,
            "FullSnapshotSizeInBytes": (1 + n % 100) << 30,
            "State": "completed",
            "StartTime": started,
            "OwnerId": ACCOUNT,
            "Description": f"Nightly backup of the payments database {n}",
            "Tags": tag_list({"Name": f"payments-database-nightly-{n}", "Team": "payments"}),
        }

    def list_snapshots(params: Json) -> Json:
        start = int(params.get("NextToken", 0))
        end = min(COUNT, start + min(PAGE, params.get("MaxResults", COUNT)))
        token = str(end) if end < COUNT else None
        return {"Snapshots": [snapshot(n) for n in range(start, end)], "NextToken": token}

    del rig.sandbox.home.handlers["sts:GetCallerIdentity"]
    rig.sandbox.home.handlers["ec2:DescribeSnapshots"] = list_snapshots
    run, peak = _with_peak(rig)
    if run.code != 0 or run.stdout.count('"id": "snap-') != COUNT:
        raise RuntimeError(f"scan did not list every snapshot: {run.stdout[:2000]}{run.stderr}")
    yield Figure("peak memory", "MiB", peak / 1024, under=100)
    yield Figure("calls", "", len(run.calls))


def _with_peak(rig: Rig) -> tuple[CliRun, int]:
    """Reads the peak until the process ends, so that it includes the printing."""
    sandbox, peak = rig.sandbox, 0
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(sandbox.cli, "scan", "--format", "json", env={"REMEDIATOR_TABLE": None})
        while not run.done():
            pid = sandbox.calls[-1].caller.pid if sandbox.calls else None
            peak = max(peak, (pid and peak_kib(pid)) or 0)
            time.sleep(0.005)
    if not peak:
        raise RuntimeError("peak memory is read from /proc, which this system lacks")
    return run.result(), peak
