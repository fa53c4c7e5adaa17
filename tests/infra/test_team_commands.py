"""The CLI with a member's own credentials. The IAM evaluator then checks each of its calls."""

import json
import shlex
from collections.abc import Iterator

import pytest

from e2e.helpers.hub import BOTH, CLEANUP, FAR, cli, delete_orphans, organization
from infra.iam import SNAPSHOT, TABLE, Policy, requests_of
from infra.teams import may_use_table, team_policy
from sandbox import REGION, Account, CliRun, Sandbox

OFFICE = {"remediator:schedule": "Mon-Fri 09:00-19:00 Asia/Tokyo"}
NO_TABLE = "ResourceNotFoundException"
NIGHT = "2027-01-13T19:00:01+09:00"


@pytest.fixture(autouse=True)
def _shipped_policies_allow_every_call(sandbox: Sandbox) -> Iterator[None]:
    yield
    calls = [call for call in sandbox.calls.by("cli") if call.caller.role == "team"]
    assert calls
    tags = {SNAPSHOT: {"remediator:snapshot": "token"}}
    # STS needs no permission, and a table that is named without its ARN is not the hub's.
    for call in (it for it in calls if it.service != "sts" and it.error != NO_TABLE):
        logged = {"action": call.name, "parameters": call.params, "region": call.region}
        for request in requests_of(logged, tags):
            if call.service == "dynamodb":
                assert may_use_table(call.caller.account, request, team_policy()), request
            else:
                assert Policy(team_policy()).allows(request), request


def as_team(sandbox: Sandbox, account: Account, *args: str, table: str = TABLE) -> CliRun:
    env = {"REMEDIATOR_TABLE": table}
    return sandbox.cli(*args, "--format", "json", env=env, account=account.id)


def test_a_team_wakes_and_sleeps_its_own_group_and_no_other(sandbox: Sandbox) -> None:
    hub, (team, other) = organization(sandbox, "capacity", regions=BOTH, team_access=True)
    own, theirs = (
        sandbox.make_in(FAR, account.id).nodegroup(sizes=(2, 3, 4), tags=OFFICE)
        for account in (team, other)
    )
    hub.sweep()
    sandbox.clock.set(NIGHT)
    hub.sweep()

    assert as_team(sandbox, team, "wake", "prod", "--for", "1h", "--region", FAR).code == 0
    sandbox.clock.advance(minutes=10)
    hub.sweep()
    assert (own.sizes, theirs.sizes) == ((2, 3, 4), (0, 0, 4))
    assert as_team(sandbox, team, "explain", "prod", "--account", team.id).outcomes
    assert as_team(sandbox, team, "sleep", own.arn, "--yes", "--wait").code == 0
    assert own.sizes == (0, 0, 4)
    assert {it["resource"] for it in as_team(sandbox, team, "history").outcomes} == {own.arn}
    savings = as_team(sandbox, team, "savings")
    assert (savings.code, other.id in savings.stdout) == (0, False)

    for args, error in (
        (["wake", theirs.arn], f"the credentials are for {team.id}"),
        (["wake", "prod", "--account", other.id], f"the credentials are for account {team.id}"),
        (["pause", "--account", other.id], f"the credentials are for account {team.id}"),
        (["doctor"], "needs credentials for the hub's account"),
    ):
        run = as_team(sandbox, team, *args)
        assert (run.code, error in run.stderr) == (2, True), run.stderr
    assert "give the table's ARN" in as_team(sandbox, team, "history", table="remediator").stderr

    unserved = sandbox.make_in("us-west-2", team.id).nodegroup(sizes=(2, 3, 4), tags=OFFICE)
    run = as_team(sandbox, team, "sleep", "prod", "--yes", "--region", "us-west-2")
    assert ("has never swept" in run.stderr, unserved.sizes) == (True, (2, 3, 4))


def test_a_team_pauses_its_own_account_and_lifts_no_other_pause(sandbox: Sandbox) -> None:
    hub, (team, other) = organization(sandbox, "capacity", regions=BOTH, team_access=True)
    own, theirs = (
        sandbox.make_in(FAR, account.id).nodegroup(sizes=(2, 3, 4), tags=OFFICE)
        for account in (team, other)
    )
    hub.sweep()
    job = ("--job", "capacity")
    assert "never swept" not in as_team(sandbox, team, "pause", *job).outcome()["message"]
    sandbox.clock.set(NIGHT)
    hub.sweep()
    assert (own.sizes, theirs.sizes) == ((2, 3, 4), (0, 0, 4))

    # The operator's resume leaves the team's pause, and says how to lift it.
    remains = cli(sandbox, "resume", *job, "--account", team.id)
    assert remains.reasons == ["not-paused", "paused"]
    assert cli(sandbox, *shlex.split(remains.outcomes[1]["fix"])[1:]).reasons[0] == "pause-lifted"

    for place in (["--account", team.id], []):
        cli(sandbox, "pause", *job, *place)
        assert as_team(sandbox, team, "resume", *job).reasons == ["not-paused", "paused"]
        assert "paused" in as_team(sandbox, team, "explain", own.arn).reasons
        hub.sweep()
        assert own.sizes == (2, 3, 4)
        cli(sandbox, "resume", *job, *place)
    assert as_team(sandbox, team, "resume", *job).reasons == ["not-paused"]
    hub.sweep()
    assert own.sizes == (0, 0, 4)


def test_a_team_restores_its_volume_and_the_refusal_lasts(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "volumes", team_access=True, recycle_bin_days=0)
    team, region = members[0], sandbox.region(REGION, members[0].id)
    own, theirs = (sandbox.make_in(REGION, it.id).volume(tags=CLEANUP) for it in members)
    hub.sweep()
    scanned = as_team(sandbox, team, "scan").stdout
    assert (own in scanned, "Would start a grace period" in scanned) == (True, False)
    delete_orphans(sandbox, hub, members)

    assert "no deletion of" in as_team(sandbox, team, "undo", theirs, "--yes").stderr
    assert as_team(sandbox, team, "undo", own, "--yes").reasons == ["volume-restored"]
    [restored] = region.ebs.volumes
    # Terraform imports the volume, and adds the tag again.
    region.tagging.replace(restored, CLEANUP)
    delete_orphans(sandbox, hub, members)
    assert (list(region.ebs.volumes), sandbox.stored("restored")) == ([restored], [])


def test_the_operator_can_lift_a_teams_pause_that_cannot_be_read(sandbox: Sandbox) -> None:
    hub, [team] = organization(sandbox, "capacity", 1, team_access=True)
    hub.sweep()
    as_team(sandbox, team, "pause", "--job", "capacity")
    [item] = (it for it in sandbox.records() if it["pk"]["S"].endswith(f"{team.id}#all#pause"))
    sandbox.client("dynamodb").put_item(TableName=sandbox.table, Item=item | {"data": {"S": "?"}})
    run = cli(sandbox, "resume", "--job", "capacity", "--account", team.id, "--team")
    assert run.verdicts == [("done", "pause-lifted")]


def test_a_forged_entry_is_not_taken_for_another_accounts(sandbox: Sandbox) -> None:
    hub, (forger, victim) = organization(sandbox, "volumes", team_access=True, recycle_bin_days=0)
    sandbox.make_in(REGION, victim.id).volume(tags=CLEANUP)
    delete_orphans(sandbox, hub, [victim])
    assert as_team(sandbox, forger, "history").outcomes == []
    [item] = (it for it in sandbox.records() if it["pk"]["S"].endswith("#change"))
    item["pk"]["S"] = item["pk"]["S"].replace(victim.id, forger.id)
    sandbox.client("dynamodb").put_item(TableName=sandbox.table, Item=item)

    assert cli(sandbox, "history", "--account", forger.id).reasons == ["unreadable-record"]
    undo = ("undo", json.loads(item["data"]["S"])["id"], "--role", "operator", "--yes")
    assert "pass --account" in cli(sandbox, *undo).stderr
    assert cli(sandbox, *undo, "--account", victim.id).reasons == ["volume-restored"]
