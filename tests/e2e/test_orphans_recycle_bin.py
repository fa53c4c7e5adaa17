"""Under the default settings a deletion is reversible, and a person's refusal lasts."""

import shlex
from datetime import timedelta

import pytest

from e2e.helpers.orphans import CLEANUP, due, snapshotted
from sandbox import Function, Sandbox
from sandbox.recycle_bin import DEPLOYED
from sandbox.service import tags_of

VOLUME = """
resource "aws_ebs_volume" "data" {
  availability_zone = "us-east-1a"
  size              = 8
  tags              = { "remediator:cleanup" = "true" }
}
"""


def delete_after_a_hidden_write(sandbox: Sandbox) -> tuple[Function, str]:
    function, volume = snapshotted(sandbox)
    sandbox.cloudtrail.lag = timedelta(minutes=10)
    sandbox.make.attach(volume, sandbox.make.instance())
    sandbox.make.detach(volume)
    assert function.sweep().reasons == ["volume-deleted"]
    sandbox.clock.advance(hours=1, minutes=1)
    return function, volume


def test_a_late_write_comes_back_by_itself(sandbox: Sandbox) -> None:
    function, volume = delete_after_a_hidden_write(sandbox)
    run = function.sweep()
    assert run.calls.writes.names == ["ec2:RestoreVolumeFromRecycleBin"]
    assert "attached or detached" in sandbox.notices()[-1].email
    assert function.sweep().calls.writes.names == ["ec2:DeleteTags"]
    assert tags_of(sandbox.ebs.volumes[volume]) == CLEANUP
    states = {entry["action"]: entry["state"] for entry in sandbox.stored("change")}
    assert states == {"delete-volume": "undone", "restore-volume": "done"}


def test_during_a_pause_the_notice_has_a_command_that_restores_it(sandbox: Sandbox) -> None:
    function, volume = delete_after_a_hidden_write(sandbox)
    sandbox.cli("pause")
    run = function.sweep()
    assert (run.verdicts, run.calls.writes) == ([("needs-person", "restore-needed")], [])
    command = run.outcome()["fix"].partition("remediator ")[2]
    assert command in sandbox.notices()[-1].email
    assert sandbox.cli(*shlex.split(command), "--yes").code == 0
    assert tags_of(sandbox.ebs.volumes[volume]) == {}


@pytest.mark.parametrize("rule", ["none", "pending", "released"])
def test_deletions_wait_for_an_available_rule(sandbox: Sandbox, rule: str) -> None:
    function, (volume, _) = due(sandbox, 2)
    sandbox.recycle_bin.set_rule(7 if rule == "released" else 0, CLEANUP)
    if rule == "pending":
        sandbox.home.retention_rules.add(7, DEPLOYED, status="pending")
    sandbox.notices()
    for _ in range(2):
        run = function.sweep()
        assert (set(run.reasons), run.calls.writes) == ({"no-recycle-bin-rule"}, [])
    assert sum("no-recycle-bin-rule" in notice.email for notice in sandbox.notices()) == 1
    assert sandbox.cli("explain", volume, "--format", "json").reasons == ["no-recycle-bin-rule"]
    assert "no-recycle-bin-rule" in sandbox.cli("doctor", "--format", "json").reasons

    sandbox.recycle_bin.set_rule(7, DEPLOYED)
    assert function.sweep().reasons == ["snapshot-started"] * 2
    assert "no-recycle-bin-rule" not in sandbox.cli("doctor", "--format", "json").reasons


def test_the_event_of_our_own_tag_reads_nothing(sandbox: Sandbox) -> None:
    function, _ = due(sandbox)
    assert function.sweep().calls.writes.names == ["ec2:CreateTags", "ec2:CreateSnapshot"]
    assert [run.calls.named("ec2:*") for run in function.deliver()] in ([], [[]])


@pytest.mark.parametrize("by_change", [False, True])
def test_undo_restores_a_with_instance_volume(sandbox: Sandbox, by_change: bool) -> None:
    tags = {"Name": "scratch", "remediator:cleanup": "with-instance"}
    volume = sandbox.make.volume(tags=tags)
    instance = sandbox.make.instance(volumes={"/dev/sdf": volume})
    change = sandbox.function("volumes").sweep().outcome(volume)["change_id"]
    sandbox.make.terminate(instance)
    assert volume not in sandbox.ebs.volumes

    run = sandbox.cli("undo", change if by_change else volume, "--yes", "--format", "json")
    assert (run.code, run.reasons) == (0, ["volume-restored"])
    assert tags_of(sandbox.ebs.volumes[volume]) == tags


def test_a_keep_that_the_next_apply_removes_stays_in_force(sandbox: Sandbox) -> None:
    terraform, function = sandbox.terraform(VOLUME), sandbox.function("volumes")
    terraform.apply()
    (volume,) = sandbox.ebs.volumes
    function.sweep()
    assert sandbox.cli("keep", volume).code == 0
    function.deliver()
    terraform.apply()
    assert tags_of(sandbox.ebs.volumes[volume]) == CLEANUP

    for _ in range(3):
        run = function.sweep()
        assert (run.verdicts, run.calls.writes) == ([("needs-person", "keep-removed")], [])
        sandbox.clock.advance(days=8)
    assert sum("keep-removed" in notice.email for notice in sandbox.notices()) == 1
    sandbox.make.tag(volume, CLEANUP)
    assert function.sweep().reasons == ["grace-running"]
