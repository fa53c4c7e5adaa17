"""Everyday questions: `history`, `explain` and `undo` by the names that people know."""

import pytest

from bench import history
from sandbox import REGION, CliRun, Sandbox

CLEANUP = {"remediator:cleanup": "true"}
SCHEDULE = {"remediator:schedule": "Mon-Fri 09:00-19:00 Asia/Tokyo"}


def cli(sandbox: Sandbox, *args: str) -> CliRun:
    """With no table in the environment, so that the default applies."""
    return sandbox.cli(*args, "--format", "json", env={"REMEDIATOR_TABLE": None})


def summaries(sandbox: Sandbox, *args: str) -> list[str]:
    return [each["message"] for each in cli(sandbox, "history", *args).outcomes]


def due_volume(sandbox: Sandbox) -> str:
    volume = sandbox.make.volume(tags={**CLEANUP, "Name": "old database"})
    sandbox.function("volumes").sweep()
    sandbox.clock.advance(days=7, minutes=1)
    return volume


@pytest.fixture
def deleted(sandbox: Sandbox) -> str:
    volume = due_volume(sandbox)
    for _ in range(2):
        sandbox.function("volumes").sweep()
        sandbox.snapshots.complete()
    assert volume not in sandbox.ebs.volumes
    return volume


def test_history_finds_a_deleted_volume_by_name_and_by_age(sandbox: Sandbox, deleted: str) -> None:
    assert cli(sandbox, "history", "old database").outcome(deleted)["reason"] == "change-made"
    assert f"{deleted} (old database)" in sandbox.cli("history").stdout
    assert summaries(sandbox, "old*") == []
    sandbox.clock.advance(days=2)
    assert [len(summaries(sandbox, "--since", age)) for age in ("1d", "3d")] == [0, 1]


def test_history_finds_an_existing_volume_by_name(sandbox: Sandbox) -> None:
    volume = sandbox.make.volume(tags={"Name": "logs"})
    sandbox.make.instance(tags={"remediator:size:sdf": "16"}, volumes={"/dev/sdf": volume})
    sandbox.function("volumes").sweep()
    assert volume in cli(sandbox, "history", "logs").outcome()["resource"]


def test_history_and_explain_take_a_cluster(sandbox: Sandbox) -> None:
    for cluster, name in (("prod", "api"), ("prod", "batch"), ("prod2", "api")):
        sandbox.make.nodegroup(name, cluster=cluster, tags=SCHEDULE)
    sandbox.function("capacity").sweep()
    sandbox.clock.set("2027-01-13T19:01+09:00")
    sandbox.function("capacity").sweep()
    for command in ("history", "explain"):
        resources = {each["resource"] for each in cli(sandbox, command, "prod").outcomes}
        groups = {"/".join(arn.split("/")[1:3]) for arn in resources if ":nodegroup/" in arn}
        assert groups == {"prod/api", "prod/batch"}, command


def test_pauses_and_resumes_are_in_the_history_and_have_no_undo(sandbox: Sandbox) -> None:
    cli(sandbox, "pause", "--job", "volumes", "--why", "incident 4711")
    cli(sandbox, "resume")
    assert summaries(sandbox) == ["Resumed the volumes function.", "Paused the volumes function."]
    assert "incident 4711" in sandbox.cli("history").stdout
    assert len(summaries(sandbox, sandbox.table)) == 2
    undo = sandbox.cli("undo", cli(sandbox, "history").outcomes[0]["change_id"])
    assert (undo.code, "remediator resume" in undo.stderr) == (2, True)


def test_explain_says_when_a_pause_is_the_reason(sandbox: Sandbox) -> None:
    volume = due_volume(sandbox)
    assert "paused" not in cli(sandbox, "explain", volume).reasons
    cli(sandbox, "pause", "--why", "incident 4711")
    paused = cli(sandbox, "explain", volume).outcomes[-1]
    assert (paused["reason"], "incident 4711" in paused["message"]) == ("paused", True)
    assert sandbox.cli(*paused["fix"].split()[1:]).code == 0
    assert "paused" not in cli(sandbox, "explain", volume).reasons


def test_undo_takes_the_volumes_id_and_explain_names_the_new_one(
    sandbox: Sandbox, deleted: str
) -> None:
    sandbox.clock.advance(days=8)  # past the volume's time in Recycle Bin
    assert cli(sandbox, "undo", deleted, "--yes").code == 0
    [restored] = sandbox.ebs.volumes
    assert f"The new volume is {restored}." in sandbox.cli("explain", deleted).stdout
    unknown = sandbox.cli("undo", restored)
    assert (unknown.code, f"no deletion of {restored}" in unknown.stderr) == (2, True)


def test_the_calls_for_one_volume_do_not_grow_with_the_history_of_others(
    sandbox: Sandbox, deleted: str
) -> None:
    def table_calls() -> list[int]:
        commands = [("history", "old database")]
        commands += [(name, deleted) for name in ("history", "explain", "undo")]
        return [len(cli(sandbox, *command).calls.named("dynamodb:*")) for command in commands]

    alone = table_calls()
    # These entries fill three pages of a query.
    for item in history.deletions(range(25), cause="x" * 100_000):
        sandbox.client("dynamodb").put_item(TableName=sandbox.table, Item=item)
    assert table_calls() == alone
    assert (len(summaries(sandbox)), len(summaries(sandbox, history.volume_name(7)))) == (26, 1)


def test_a_deleted_volumes_name_finds_its_other_changes(sandbox: Sandbox, deleted: str) -> None:
    assert cli(sandbox, "undo", deleted, "--yes").code == 0
    for name in (deleted, "old database"):
        assert cli(sandbox, "history", name).reasons == ["change-made", "change-undone"]


def test_the_index_expires_with_its_entries(sandbox: Sandbox, deleted: str) -> None:
    sandbox.clock.advance(days=31)
    sandbox.function("volumes").sweep()
    for days, entries, index_items in ((399, 2, 3), (2, 0, 0)):
        sandbox.clock.advance(days=days)
        sandbox.expire_records()
        stored = [len(sandbox.stored(kind)) for kind in ("change", "change-name")]
        assert stored == [entries, index_items]


def test_explain_reads_what_a_clusters_groups_share_once(sandbox: Sandbox) -> None:
    sandbox.make.cluster(tags={**SCHEDULE, "remediator:capacity": "repair"})
    counts = []
    for names in (["a"], ["b", "c", "d"]):
        for name in names:
            sandbox.make.nodegroup(name)
        calls = cli(sandbox, "explain", "prod").calls
        shared = calls.named("ListNodegroups", "DescribeCluster", "LookupEvents")
        requests = [str(call.params) for call in calls]
        settings = sum("#us-east-1#heartbeat" in request for request in requests)
        counts.append((len(shared), settings, len(calls.named("DescribeNodegroup"))))
        # The command also asks once whether the table is a hub's, which has more pauses.
        assert sum("#heartbeat" in request for request in requests) == settings + 1
    assert counts == [(3, 3, 1), (3, 3, 4)]


def test_a_missing_table_gets_a_plain_message_with_the_region(sandbox: Sandbox) -> None:
    sandbox.client("dynamodb").delete_table(TableName=sandbox.table)
    run = cli(sandbox, "history")
    assert run.stderr.startswith(f"error: there is no table remediator in {REGION};")
