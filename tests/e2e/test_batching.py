"""Concurrent reads share calls, and each volume of a batch still gets its own result."""

from e2e.backlog import MAKERS, Backlog
from sandbox import Call, Sandbox

COUNT = 12


def snapshotted(sandbox: Sandbox) -> Backlog:
    """Volumes that the next sweep deletes."""
    backlog = MAKERS["volumes"](sandbox, COUNT)
    sandbox.snapshots.hold = True
    backlog.sweep()
    sandbox.snapshots.complete()
    return backlog


def is_volume_record(call: Call) -> bool:
    return bool(call.params["Item"]["pk"]["S"].endswith("#volume"))


def test_a_deletion_in_a_backlog_costs_at_most_six_calls_to_ec2_with_its_check(
    sandbox: Sandbox,
) -> None:
    count = 25
    backlog = MAKERS["volumes"](sandbox, count)
    runs = backlog.work_off(most_sweeps=2)
    assert backlog.left == []
    sandbox.clock.advance(hours=1)
    runs.append(backlog.sweep())
    assert sandbox.stored("volume") == []
    assert sum(len(run.calls.named("ec2:*")) for run in runs) <= 6 * count


def test_a_write_whose_condition_fails_does_not_stop_the_others(sandbox: Sandbox) -> None:
    backlog, changed = snapshotted(sandbox), []

    def edit_first_record(call: Call) -> None:
        item = call.params["Item"]
        changed.append(item["sk"]["S"])
        sandbox.client("dynamodb").update_item(
            TableName=sandbox.table,
            Key={name: item[name] for name in ("pk", "sk")},
            AttributeUpdates={"revision": {"Value": {"S": "another invocation's"}}},
        )

    sandbox.faults.run("PutItem", edit_first_record, where=is_volume_record, nth=1)
    run = backlog.sweep()
    assert "ConditionalCheckFailedException" in [call.error for call in run.calls]
    assert (run.error, backlog.left) == (None, changed)


def test_a_write_whose_reply_is_lost_is_not_taken_for_a_conflict(sandbox: Sandbox) -> None:
    backlog = snapshotted(sandbox)
    lost = sandbox.faults.fail("PutItem", where=is_volume_record, when="after", nth=1)
    run = backlog.sweep()
    assert (lost.fired, run.verdicts) == (1, [("done", "volume-deleted")] * COUNT)


def test_a_keep_tag_in_a_shared_last_read_protects_only_its_volume(sandbox: Sandbox) -> None:
    backlog = snapshotted(sandbox)
    kept = backlog.names[5]

    def is_last_check(call: Call) -> bool:
        return call.params["Filters"][0]["Name"] == "snapshot-id"

    def keep(_: Call) -> None:
        sandbox.make.tag(kept, {"remediator:keep": ""})

    sandbox.faults.run("DescribeSnapshots", keep, where=is_last_check, nth=1)
    run = backlog.sweep()
    assert len(run.calls.named("DescribeVolumes")) < COUNT
    assert backlog.left == [kept]
