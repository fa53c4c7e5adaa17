"""What the functions cost an account in which nothing is tagged."""

import contextlib
from collections.abc import Iterator

from bench.figure import Figure
from bench.rig import Rig, sound
from sandbox import AwsError
from sandbox.calls import JOBS


def not_opted_in(rig: Rig) -> Iterator[Figure]:
    """Calls for an event about a resource that is not opted in."""
    make, ours = rig.sandbox.make, {job: rig.ours(job) for job in JOBS}
    with contextlib.suppress(AwsError):
        make.nodegroup(sizes=(0, 0, 0)).update(1, 0, 3)
    make.asg(template=make.template("m3.medium"), zones=["d"])
    runs = {job: function.deliver() for job, function in ours.items()}

    volume, instance = make.volume(), make.instance(volumes={"/dev/sdg": 8})
    make.attach(volume, instance)
    runs["volumes"] += ours["volumes"].deliver()
    make.detach(volume)
    make.terminate(instance)
    runs["volumes"] += ours["volumes"].deliver()
    for job, seen in runs.items():
        most = max(len(sound(run).calls) for run in seen)
        yield Figure(f"{job}: most calls, of {len(seen)} events", "", most, at_most=3)
