"""The real `volumes` binary, from a terminated instance to an expired snapshot."""

import json
from pathlib import Path

import pytest

from e2e.helpers.orphans import CLEANUP, TAG_AND_SNAPSHOT, due, snapshotted
from sandbox import Sandbox
from sandbox.programs import ROOT
from sandbox.service import tags_of

EVENTS = ROOT / "events" / "volumes"


def emails(sandbox: Sandbox) -> list[str]:
    return [notice.email for notice in sandbox.notices()]


def test_a_terminated_instances_volume_is_deleted_after_a_notice_a_grace_period_and_a_snapshot(
    sandbox: Sandbox,
) -> None:
    volume, function = sandbox.make.volume(100), sandbox.function("volumes")
    instance = sandbox.make.instance(tags=CLEANUP, volumes={"/dev/sdf": volume})
    function.deliver()
    sandbox.clock.advance(days=30)
    sandbox.make.terminate(instance)
    assert ("waiting", "grace-running") in function.deliver()[0].verdicts

    (email,) = emails(sandbox)
    assert "not before 2027-02-19 03:00 UTC" in email
    assert f"create-tags --resources {volume} --tags Key=remediator:keep,Value=true" in email
    assert "aws_ebs_volume, the next apply after the deletion recreates it empty" in email

    sandbox.clock.advance(days=6, hours=23)
    assert function.sweep().calls.writes.names == []
    (reminder,) = emails(sandbox)
    assert reminder.startswith("Reminder: 1 volume (100 GiB) will be deleted on 19 Feb")
    sandbox.clock.advance(hours=2)
    assert function.sweep().calls.writes.names == TAG_AND_SNAPSHOT
    assert function.sweep().verdicts == [("waiting", "snapshot-pending")]
    assert [run.calls.writes for run in function.deliver()] == [[]], "the event of our own tag"

    sandbox.snapshots.complete()
    (deletion,) = function.deliver()
    assert deletion.verdicts == [("done", "volume-deleted")]
    assert deletion.calls.writes.names == ["ec2:DeleteVolume"]
    assert volume not in sandbox.ebs.volumes
    function.sweep()
    (deleted,) = emails(sandbox)
    assert deleted.startswith(f"1 volume (100 GiB) was deleted; undo until 21 Mar: {volume}")

    sandbox.clock.advance(days=29)
    sandbox.expire_records()
    assert function.sweep().outcomes == []
    sandbox.clock.advance(days=2)
    assert function.sweep().verdicts == [("done", "snapshot-expired")]
    assert sandbox.snapshots.of(volume) == emails(sandbox) == []


@pytest.mark.parametrize("unseen", ["detach", "untag", "keep"])
def test_cloudtrail_shows_what_ended_the_opt_in_when_its_event_was_lost(
    sandbox: Sandbox, unseen: str
) -> None:
    volume, function = sandbox.make.volume(), sandbox.function("volumes")
    instance = sandbox.make.instance(tags=CLEANUP, volumes={"/dev/sdf": volume})
    function.sweep()
    sandbox.clock.advance(minutes=30)
    if unseen == "detach":
        sandbox.make.detach(volume)
    elif unseen == "untag":
        sandbox.make.untag(instance, "remediator:cleanup")
    else:
        sandbox.make.tag(instance, {"Remediator:Keep": ""})
    sandbox.make.terminate(instance)
    assert function.sweep().verdicts == [
        ("skipped", "kept" if unseen == "keep" else "consent-ended")
    ]
    sandbox.clock.advance(days=8)
    assert function.sweep().calls.writes.names == []
    assert all("is unattached and untagged" in str(each.subject) for each in sandbox.notices())


def test_other_owners_volumes_are_kept_and_the_owner_is_named(sandbox: Sandbox) -> None:
    etcd = sandbox.make.volume(tags={**CLEANUP, "k8s.io/etcd/main": "a/a"})
    operator = {"Managed": True, "Principal": "eks.amazonaws.com"}
    managed = sandbox.make.volume(tags=CLEANUP, Operator=operator)
    run = sandbox.function("volumes").sweep()
    assert run.verdicts == [("skipped", "other-owner")] * 2
    assert "etcd" in run.outcome(etcd)["message"]
    assert "eks.amazonaws.com" in run.outcome(managed)["message"]


def test_a_failed_snapshot_keeps_the_volume_until_another_completes(sandbox: Sandbox) -> None:
    function, (volume,) = due(sandbox)
    function.sweep()
    function.deliver()
    sandbox.snapshots.fail(cause="The KMS key is disabled")
    (failure,) = function.deliver()
    assert failure.verdicts == [("waiting", "snapshot-failed")]
    assert "The KMS key is disabled" in failure.outcome()["message"]
    sandbox.clock.advance(hours=1)
    assert function.sweep().calls.writes.names == ["ec2:CreateSnapshot"]
    assert volume in sandbox.ebs.volumes
    sandbox.snapshots.complete()
    assert function.sweep().verdicts == [("done", "volume-deleted")]


def test_an_unseen_use_after_the_snapshot_starts_everything_again(sandbox: Sandbox) -> None:
    function, volume = snapshotted(sandbox)
    sandbox.make.instance(volumes={"/dev/sdf": volume})
    sandbox.make.detach(volume)
    sandbox.clock.advance(minutes=20)
    run = function.sweep()
    assert run.verdicts == [("waiting", "grace-running")]
    assert run.calls.writes.names == ["ec2:DeleteTags"]
    assert tags_of(sandbox.ebs.volumes[volume]) == CLEANUP


def test_keep_added_at_the_last_moment_stops_the_delete(sandbox: Sandbox) -> None:
    function, volume = snapshotted(sandbox)
    keep = {"remediator:keep": "true"}
    sandbox.faults.run("ec2:DescribeSnapshots", lambda _: sandbox.make.tag(volume, keep), nth=2)
    run = function.sweep()
    assert (run.verdicts, run.calls.writes.names) == ([("waiting", "recheck-differed")], [])
    function.sweep()
    assert sandbox.cli("history", "--format", "json").outcome()["reason"] == "change-not-made"


def test_a_throttled_delete_is_not_repeated_without_a_new_read(sandbox: Sandbox) -> None:
    function, volume = snapshotted(sandbox)
    keep = {"remediator:keep": "true"}
    sandbox.faults.run("ec2:DeleteVolume", lambda _: sandbox.make.tag(volume, keep))
    sandbox.faults.throttle("ec2:DeleteVolume", times=1)
    assert function.sweep().verdicts == [("waiting", "recheck-differed")]
    assert ("skipped", "kept") in function.sweep().verdicts
    assert len(sandbox.calls.named("ec2:DeleteVolume")) == 1


@pytest.mark.parametrize(
    "read", ["dynamodb:Query", "ec2:DescribeSnapshots", "cloudtrail:LookupEvents"]
)
def test_a_denied_read_is_named_and_nothing_is_deleted(sandbox: Sandbox, read: str) -> None:
    function, volume = snapshotted(sandbox)
    sandbox.faults.deny(read)
    run = function.sweep()
    assert set(run.verdicts) == {("failed", "access-denied")}
    assert read in run.outcomes[0]["message"]
    assert volume in sandbox.ebs.volumes


def test_paged_listings_and_two_sweeps_at_once_keep_to_the_daily_limit(sandbox: Sandbox) -> None:
    sandbox.home.page_size = 2
    function, _ = due(sandbox, 7, max_deletes_per_day=3)
    for _ in range(2):
        function.together({"action": "sweep"}, {"action": "sweep"})
        sandbox.snapshots.complete()
    assert function.sweep().verdicts == [("waiting", "delete-cap-reached")] * 4
    assert (len(sandbox.snapshots.all), len(sandbox.ebs.volumes)) == (3, 4)


def test_in_a_backlog_events_start_a_batch_when_a_third_of_the_snapshots_have_ended(
    sandbox: Sandbox,
) -> None:
    function, _ = due(sandbox, 13, max_pending_snapshots=9)
    function.sweep()
    sandbox.events.drop()
    writes = []
    for snapshot in list(sandbox.snapshots.all)[:3]:
        sandbox.snapshots.complete(snapshot)
        (run,) = function.deliver()
        writes.append(sorted(run.calls.writes.names))
    assert writes == [[], [], sorted([*TAG_AND_SNAPSHOT, "ec2:DeleteVolume"] * 3)]

    while sandbox.snapshots.complete():
        function.deliver()
    assert (sandbox.ebs.volumes, len(sandbox.snapshots.all)) == ({}, 13)


def test_a_snapshot_whose_reply_was_lost_is_found_and_not_created_twice(sandbox: Sandbox) -> None:
    function, (volume,) = due(sandbox)
    sandbox.faults.fail("ec2:CreateSnapshot", when="after")
    assert function.sweep().calls.writes.names == TAG_AND_SNAPSHOT
    sandbox.snapshots.complete()
    assert function.sweep().verdicts == [("done", "volume-deleted")]
    assert len(sandbox.snapshots.of(volume)) == 1


def test_an_image_keeps_our_snapshot_past_its_retention(sandbox: Sandbox) -> None:
    function, volume = snapshotted(sandbox)
    function.sweep()
    (snapshot,) = sandbox.snapshots.of(volume)
    mapping = {"DeviceName": "/dev/sdb", "Ebs": {"SnapshotId": snapshot["SnapshotId"]}}
    image = sandbox.make.image(BlockDeviceMappings=[mapping])
    sandbox.clock.advance(days=31)
    run = function.sweep()
    assert (run.verdicts, run.calls.writes.names) == ([("skipped", "snapshot-in-use")], [])
    assert image in run.outcome()["message"]


def test_observe_mode_only_plans(sandbox: Sandbox) -> None:
    sandbox.make.volume(tags=CLEANUP)
    function = sandbox.function("volumes", mode="observe")
    for _ in range(2):
        run = function.sweep()
        assert (run.verdicts, run.calls.writes.names) == ([("planned", "grace-running")], [])
        sandbox.clock.advance(days=31)
    assert len(sandbox.notices()) == 1


def test_a_hostile_name_stays_text_in_the_log_and_the_notice(sandbox: Sandbox) -> None:
    name = 'x\n{"level":"ERROR"} ``` <!channel> $(reboot)'
    sandbox.make.volume(tags={**CLEANUP, "Name": name})
    run = sandbox.function("volumes").sweep()
    assert len(run.logs) == len(run.output.splitlines())
    assert [line["level"] for line in run.logs if "level" in line] == ["INFO"]
    chat = json.loads(json.loads(sandbox.notices()[0].message)["default"])
    assert "<!channel>" not in chat["content"]["description"]
    assert "reboot" not in run.outcome()["fix"]


@pytest.mark.parametrize("sample", sorted(EVENTS.glob("*.json")), ids=lambda path: path.stem)
def test_every_sample_event_is_handled_in_three_calls_at_most(
    sandbox: Sandbox, sample: Path
) -> None:
    run = sandbox.function("volumes").invoke(json.loads(sample.read_text()))
    assert {reason for _, reason in run.verdicts} <= {"gone", "not-opted-in"}
    assert sample.stem == "sweep" or len(run.calls) <= 3


@pytest.mark.parametrize(
    ("sample", "detail", "path"),
    [
        ("instance-terminated", {"instance-id": "i-*"}, "$.detail.instance-id"),
        ("instance-terminated", {"instance-id": None}, "$.detail.instance-id"),
        ("snapshot-completed", {"source": 7}, "$.detail.source"),
        ("attach-volume", {"requestParameters": {}}, "$.detail.requestParameters.volumeId"),
    ],
)
def test_a_malformed_event_names_its_path_and_makes_no_call(
    sandbox: Sandbox, sample: str, detail: dict[str, object], path: str
) -> None:
    event = json.loads((EVENTS / f"{sample}.json").read_text())
    event["detail"] |= detail
    run = sandbox.function("volumes").invoke(event)
    assert run.error
    assert f"at {path}:" in run.error["errorMessage"]
    assert run.calls.names == []


def test_killed_at_any_call_the_next_sweeps_reach_the_same_state(sandbox: Sandbox) -> None:
    """Each round kills both the sweep that snapshots and the one that deletes, at the same call."""
    for nth in range(1, 100):
        sandbox.reset()
        function, (volume,) = due(sandbox)
        fired = 0
        for _ in ("snapshot", "delete"):
            kill = sandbox.faults.kill(nth=nth, when="after")
            function.sweep()
            kill.remove()
            fired += kill.fired
            sandbox.clock.advance(minutes=10)
            function.sweep()
            sandbox.snapshots.complete()
        assert (sandbox.ebs.volumes, len(sandbox.snapshots.of(volume))) == ({}, 1), nth
        assert sandbox.cli("history", "--format", "json").outcome()["reason"] == "change-made", nth
        assert "(volume-deleted)" in "".join(emails(sandbox)), nth
        if not fired:
            break
    assert nth > 15
