"""A write that no check before a deletion can see."""

from datetime import timedelta

from demo.narrator import Narrator
from sandbox import Sandbox

TITLE = "A deletion that was wrong reverses itself"


def play(sandbox: Sandbox, say: Narrator) -> None:
    volumes = sandbox.function("volumes")
    sandbox.cloudtrail.lag = timedelta(minutes=10)

    say.step("An opted-in volume has been unattached for seven days. Its snapshot starts.")
    data = sandbox.make.volume(100, tags={"Name": "data", "remediator:cleanup": "true"})
    volumes.sweep()
    sandbox.clock.advance(days=7, hours=1)
    say.outcomes(volumes.sweep())

    say.step("A job attaches it, writes and detaches it. CloudTrail is ten minutes behind.")
    sandbox.make.attach(data, sandbox.make.instance())
    sandbox.make.detach(data)
    sandbox.events.drop()
    say.note("Both events are lost, so nothing shows that the snapshot lacks that write.")
    sandbox.snapshots.complete()
    say.outcomes(*volumes.deliver())
    say.check(data not in sandbox.ebs.volumes, "The volume is deleted, and in Recycle Bin.")

    say.step("An hour later, a sweep reads CloudTrail up to the deletion.")
    sandbox.clock.advance(hours=1, minutes=1)
    say.outcomes(volumes.sweep())
    say.check(data in sandbox.ebs.volumes, "The same volume is back, with the late write.")
