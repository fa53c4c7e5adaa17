"""The tags for a volume's type, IOPS and throughput."""

from e2e.helpers.resizes import SIZE, STARTED, Disk, deliver, history, sweep
from sandbox import Sandbox

TYPE = "remediator:volume-type:sdf"


def test_gp2_becomes_a_gp3_that_is_no_slower_and_undo_restores_it(sandbox: Sandbox) -> None:
    disk = Disk.make(sandbox, VolumeType="gp2", size=2000)
    volume = sandbox.ebs.volumes[disk.volume]
    sweep(sandbox)
    sandbox.make.tag(disk.instance, {TYPE: "gp3"})
    for command in (["explain", disk.volume], ["scan"]):
        assert "from $200.00 to $180.00 a month" in sandbox.cli(*command, "--format", "json").stdout
    run = deliver(sandbox)
    settings = {"VolumeType": "gp3", "Iops": 6000, "Throughput": 250}
    assert [call.params for call in run.calls.writes] == [{"VolumeId": disk.volume, **settings}]
    disk.move_modification("completed")
    assert deliver(sandbox).verdicts == [("done", "volume-modified")]

    undo = ["undo", run.outcome()["change_id"], "--format", "json"]
    assert sandbox.cli(*undo).verdicts == [("planned", "volume-modified")]
    assert sandbox.cli(*undo, "--yes").code == 0
    disk.move_modification("completed")
    deliver(sandbox)
    assert (sweep(sandbox).reasons, volume["VolumeType"]) == (["settings-overridden"], "gp2")
    assert history(sandbox) == [("modify-volume", "undone"), ("undo-modify-volume", "done")]

    # A typo in another tag of the device, and its correction, do not repeat the change.
    for size, reason in (("2 tera", "bad-tag"), ("2000", "settings-overridden")):
        sandbox.make.tag(disk.instance, {SIZE: size})
        assert sweep(sandbox).reasons == [reason]


def test_the_cost_limit_uses_the_regions_prices_and_can_be_raised(sandbox: Sandbox) -> None:
    sandbox.home.pricing.factors["us-east-1"] = 2
    disk = Disk.make(sandbox, {SIZE: "16", TYPE: "io2", "remediator:iops:sdf": "1000"})
    run = sweep(sandbox)
    assert (run.verdicts, run.calls.writes) == ([("needs-person", "size-over-cap")], [])
    assert "REMEDIATOR_MAX_MONTHLY_COST_ADDED_PER_DAY to 132" in run.outcome()["fix"]
    run = sweep(sandbox, max_monthly_cost_added_per_day=132)
    request = {"VolumeId": disk.volume, "Size": 16, "VolumeType": "io2", "Iops": 1000}
    assert (run.verdicts, [call.params for call in run.calls.writes]) == ([STARTED], [request])


def test_a_root_volume_is_not_made_a_hard_disk(sandbox: Sandbox) -> None:
    sandbox.make.instance(
        tags={"remediator:volume-type:xvda": "st1", "remediator:size:xvda": "125"}
    )
    run = sweep(sandbox)
    assert (run.reasons, run.calls.writes) == (["modification-not-allowed"], [])
    assert "a root volume cannot be st1" in run.outcome()["message"]
