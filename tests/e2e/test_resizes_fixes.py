"""The AWS CLI commands that resizes and `undo` print, pasted into a shell."""

import os
import subprocess

from e2e.helpers.resizes import CLEANUP, SIZE, WITH_INSTANCE, Disk, sweep
from e2e.helpers.undo import delete
from sandbox import Json, Sandbox
from sandbox.service import tags_of

USER_TAGS = {"Name": "data", "team": "a b"}


def paste(outcome: Json, command: str) -> None:
    """Runs one command of the fix, with another default region."""
    line = outcome["fix"][outcome["fix"].index(f"aws ec2 {command}") :].splitlines()[0]
    env = os.environ | {"AWS_REGION": "eu-west-1", "AWS_DEFAULT_REGION": "eu-west-1"}
    done = subprocess.run(["bash", "-c", line], env=env, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr


def test_the_command_for_a_rejected_resize_grows_the_volume(sandbox: Sandbox) -> None:
    disk = Disk.make(sandbox, {SIZE: "16"})
    sandbox.faults.fail("ModifyVolume", "VolumeLimitExceeded", times=1)
    paste(sweep(sandbox).outcome(), "modify-volume")
    disk.move_modification("completed")
    assert (sweep(sandbox).verdicts, disk.size, sandbox.stored("resize")) == ([], 16, [])


def test_the_command_for_a_blocked_unset_unsets_it(sandbox: Sandbox) -> None:
    disk = Disk.make(sandbox, tags=WITH_INSTANCE)
    sweep(sandbox)
    sandbox.make.untag(disk.volume, CLEANUP)
    paste(sweep(sandbox, mode="observe").outcome(), "modify-instance-attribute")
    assert not disk.delete_on_termination


def test_the_command_after_an_undo_without_the_table_adds_the_tags(sandbox: Sandbox) -> None:
    _, change = delete(sandbox, recycle_bin=False)
    [snapshot] = sandbox.snapshots.all
    sandbox.make.untag(snapshot, "team")
    sandbox.cli("undo", snapshot, "--yes", "--table", "lost")
    paste(sandbox.cli("undo", change, "--yes", "--format", "json").outcome(), "create-tags")
    assert [tags_of(volume) for volume in sandbox.ebs.volumes.values()] == [USER_TAGS]


def test_the_command_for_a_cleanup_tag_that_was_left_removes_only_that_tag(
    sandbox: Sandbox,
) -> None:
    _, change = delete(sandbox)
    sandbox.faults.fail("DeleteTags", "UnauthorizedOperation", times=1)
    run = sandbox.cli("undo", change, "--yes", "--format", "json")
    assert (run.code, run.reasons) == (1, ["volume-restored", "cleanup-tag-left"])
    paste(run.outcomes[1], "delete-tags")
    assert [tags_of(volume) for volume in sandbox.ebs.volumes.values()] == [USER_TAGS]
