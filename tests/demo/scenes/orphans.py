"""A volume that outlives its instance."""

from demo.narrator import Narrator
from sandbox import Sandbox

TITLE = "A terminated instance leaves its volumes behind"


def play(sandbox: Sandbox, say: Narrator) -> None:
    volumes = sandbox.function("volumes")

    say.step("An instance tagged remediator:cleanup=true has a data volume and an etcd volume.")
    data = sandbox.make.volume(100, tags={"Name": "data"})
    etcd = sandbox.make.volume(20, tags={"Name": "a.etcd-main", "k8s.io/etcd/main": "a/a"})
    instance = sandbox.make.instance(
        tags={"remediator:cleanup": "true"}, volumes={"/dev/sdf": data, "/dev/sdg": etcd}
    )
    volumes.deliver()
    say.fact("data", data)
    say.fact("etcd", etcd)

    say.step("It is terminated outside Terraform. Both volumes stay, and both are billed.")
    sandbox.clock.advance(hours=1)
    sandbox.make.terminate(instance)
    runs = volumes.deliver()
    say.outcome(runs[-1].outcome(etcd))
    say.note("The notice, as email:")
    say.quote(sandbox.notices()[0].email)

    say.step("Seven days later nobody has objected, and CloudTrail shows no use of it.")
    sandbox.clock.advance(days=7, hours=1)
    say.outcomes(volumes.sweep(), hide=("skipped",))

    say.step("The snapshot completes.")
    sandbox.events.drop()
    sandbox.snapshots.complete()
    (deletion,) = volumes.deliver()
    say.outcomes(deletion)
    say.check(
        list(sandbox.ebs.volumes) == [etcd], "The data volume is gone. The etcd volume is kept."
    )

    say.step("Somebody needed it after all.")
    say.cli(sandbox, "undo", deletion.outcome()["change_id"], "--yes")
    say.check(data in sandbox.ebs.volumes, "The volume is back from Recycle Bin, with its id.")
