"""Volumes that a deleted cluster left behind, beside volumes that a running cluster still uses."""

from demo.narrator import Narrator
from sandbox import Sandbox
from sandbox.kubernetes import csi_tags

TITLE = "A deleted Kubernetes cluster leaves its volumes behind"


def play(sandbox: Sandbox, say: Narrator) -> None:
    volumes = sandbox.function("volumes")

    say.step("The cluster blue was deleted after a move to green, a real Kubernetes API server.")
    green = sandbox.kubernetes.cluster("green")
    moved = sandbox.make.volume(500, tags=csi_tags("blue", claim="postgres"))
    left = sandbox.make.volume(1000, tags=csi_tags("blue", claim="logs"))
    green.persistent_volume(moved, claim="shop/postgres")
    say.note("Both volumes are unattached, and the tags of both name blue.")
    say.fact("a database that green uses, scaled to zero", moved)
    say.fact("old logs", left)

    say.step("The scan asks green for its PersistentVolumes.")
    say.cli(sandbox, "scan")

    say.step("Somebody tags both remediator:cleanup=cluster-gone. green denies the function.")
    groups = green.access.pop(volumes.name)
    for volume in (moved, left):
        sandbox.make.tag(volume, {"remediator:cleanup": "cluster-gone"})
    volumes.deliver()
    say.check(len(sandbox.notices()) == 1, "Both are kept, and one notice says how to give access.")

    say.step("green gets an access entry for the function.")
    green.access[volumes.name] = groups
    say.outcomes(volumes.sweep())

    say.step("Seven days later, green is asked again before the snapshot and before the deletion.")
    sandbox.clock.advance(days=7, hours=1)
    say.outcomes(volumes.sweep(), hide=("skipped",))
    sandbox.snapshots.complete()
    say.outcomes(*volumes.deliver(), hide=("skipped",))
    say.check(list(sandbox.ebs.volumes) == [moved], "The logs are deleted. The database is kept.")
