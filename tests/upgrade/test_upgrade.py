"""Today's binaries continue from the states in which every release can leave an account."""

import pytest

from e2e.helpers.orphans import TAG_AND_SNAPSHOT
from sandbox import Sandbox
from upgrade import states
from upgrade.catalogue import RELEASES
from upgrade.helpers import DONE, history, sweep, undo, upgrade
from upgrade.release import State

pytestmark = pytest.mark.parametrize("commit", RELEASES)


def test_a_running_grace_period_keeps_its_date_and_sends_no_second_notice(
    sandbox: Sandbox, commit: str
) -> None:
    upgrade(sandbox, commit, states.grace_period_running)
    sandbox.clock.advance(days=3)
    assert sweep(sandbox).verdicts == [("waiting", "grace-running")]
    assert sandbox.notices() == []
    sandbox.clock.advance(days=3, hours=23)
    assert sweep(sandbox).calls.writes.names == []
    sandbox.clock.advance(hours=1)
    assert sweep(sandbox).calls.writes.names == TAG_AND_SNAPSHOT


def test_a_queued_notice_is_sent_and_starts_the_grace_period(sandbox: Sandbox, commit: str) -> None:
    volume = upgrade(sandbox, commit, states.notice_not_sent)
    sandbox.clock.advance(days=8)
    assert sweep(sandbox).calls.writes.names == []
    [notice] = sandbox.notices()
    assert volume in notice.email
    sandbox.clock.advance(days=7, minutes=1)
    assert sweep(sandbox).calls.writes.names == TAG_AND_SNAPSHOT


@pytest.mark.parametrize(
    ("state", "writes"),
    [
        (states.crashed_after_create_snapshot, [["ec2:CreateTags"], ["ec2:DeleteVolume"]]),
        (states.crashed_before_delete_volume, [["ec2:CreateTags"], ["ec2:DeleteVolume"]]),
        (states.crashed_after_delete_volume, []),
        (states.volume_deleted, []),
    ],
)
def test_a_deletion_ends_with_one_snapshot_and_can_be_undone(
    sandbox: Sandbox, commit: str, state: State, writes: list[list[str]]
) -> None:
    volume = upgrade(sandbox, commit, state)
    # A volume that gets its tag after its snapshot is deleted by the next invocation.
    assert [sweep(sandbox).calls.writes.names for _ in range(2)] == (writes or [[], []])
    assert volume not in sandbox.ebs.volumes
    assert history(sandbox) == [("delete-volume", DONE)]
    undo(sandbox)
    [restored], [snapshot] = sandbox.ebs.volumes.values(), sandbox.snapshots.all
    # The release's own deletions did not go to Recycle Bin.
    if writes:
        assert restored["VolumeId"] == volume
    else:
        assert restored["SnapshotId"] == snapshot


def test_a_snapshot_is_kept_for_the_rest_of_its_retention(sandbox: Sandbox, commit: str) -> None:
    upgrade(sandbox, commit, states.volume_deleted)
    sandbox.clock.advance(days=29)
    assert sweep(sandbox).calls.writes.names == []
    sandbox.clock.advance(days=1)
    assert sweep(sandbox).calls.writes.names == ["ec2:DeleteSnapshot"]


def test_a_snapshots_deletion_is_confirmed(sandbox: Sandbox, commit: str) -> None:
    upgrade(sandbox, commit, states.crashed_after_delete_snapshot)
    sweep(sandbox)
    assert history(sandbox) == [("delete-volume", DONE), ("delete-snapshot", DONE)]
    assert sandbox.stored("snapshot") == []


def test_a_pause_still_applies(sandbox: Sandbox, commit: str) -> None:
    upgrade(sandbox, commit, states.paused)
    sandbox.clock.advance(days=7)
    run = sweep(sandbox)
    assert (run.calls.writes.names, run.verdicts) == ([], [("waiting", "paused")])


def test_the_recorded_tags_of_instances_apply_after_their_termination(
    sandbox: Sandbox, commit: str
) -> None:
    kept = upgrade(sandbox, commit, states.instances_recorded)
    for instance in list(sandbox.ec2.instances):
        sandbox.make.terminate(instance)
    for days in (0, 1, 7, 1):
        sandbox.clock.advance(days=days, hours=2)
        sandbox.snapshots.complete()
        sweep(sandbox)
    assert list(sandbox.ebs.volumes) == [kept]


def test_a_resize_is_followed_to_its_end_and_not_repeated(sandbox: Sandbox, commit: str) -> None:
    volume = upgrade(sandbox, commit, states.crashed_after_modify_volume)
    assert sweep(sandbox).calls.writes.names == []
    sandbox.ebs.move_modification(volume, "completed")
    assert sweep(sandbox).calls.writes.names == []
    assert history(sandbox) == [("grow-volume", DONE)]


def test_delete_on_termination_that_the_release_set_is_unset_with_its_tag(
    sandbox: Sandbox, commit: str
) -> None:
    volume = upgrade(sandbox, commit, states.crashed_after_set_delete_on_termination)
    assert sweep(sandbox).calls.writes.names == []
    assert history(sandbox) == [("set-delete-on-termination", DONE)]
    sandbox.make.untag(volume, "remediator:cleanup")
    sweep(sandbox)
    assert sandbox.ebs.volumes[volume]["Attachments"][0]["DeleteOnTermination"] is False


@pytest.mark.parametrize("state", [states.group_asleep, states.crashed_after_sleep])
def test_a_sleeping_group_wakes_to_its_saved_sizes(
    sandbox: Sandbox, commit: str, state: State
) -> None:
    name = upgrade(sandbox, commit, state)
    assert sweep(sandbox, "capacity").calls.writes.names == []
    sandbox.clock.set("2027-01-14T09:01+09:00")
    sweep(sandbox, "capacity")
    assert sandbox.autoscaling.sizes(name) == (2, 3, 5)
    assert history(sandbox) == [("sleep", DONE), ("wake", DONE)]


def test_a_launch_repair_is_confirmed_and_can_be_undone(sandbox: Sandbox, commit: str) -> None:
    name = upgrade(sandbox, commit, states.crashed_after_launch_repair)
    assert sweep(sandbox, "launches").calls.writes.names == []
    assert [state for _, state in history(sandbox)] == [DONE]
    undo(sandbox)
    assert "MixedInstancesPolicy" not in sandbox.autoscaling.groups[name]


def test_each_sweep_finds_its_cursor_and_deletes_it_when_finished(
    sandbox: Sandbox, commit: str
) -> None:
    def cursors() -> set[str]:
        return {i["sk"]["S"] for i in sandbox.records() if i["pk"]["S"].endswith("#cursor")}

    upgrade(sandbox, commit, states.sweeps_out_of_time)
    assert cursors() == {"asgs", "clusters", "groups", "volume-pages"}
    sweep(sandbox, "volumes")
    sandbox.home.page_size = None
    sweep(sandbox, "capacity")
    sweep(sandbox, "launches")
    assert cursors() == set()
