"""The CLI against a hub's table: `pause`, `history`, `explain`, `undo` and `doctor`."""

import json
import re
import shlex
from pathlib import Path

from e2e.helpers.hub import (
    BOTH,
    CLEANUP,
    FAR,
    cli,
    delete_orphans,
    lock_out,
    organization,
    rejected_group,
)
from e2e.operating import TOPIC, deploy
from sandbox import ACCOUNT, REGION, NodeGroup, Sandbox

OFFICE = {"remediator:schedule": "Mon-Fri 09:00-19:00 Asia/Tokyo"}
RESUMED = ["pause-lifted", "change-waiting", "change-waiting"]
NIGHT, MORNING = "2027-01-13T19:00:01+09:00", "2027-01-14T09:00:01+09:00"


def test_a_pause_stops_every_account_and_region(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "capacity", regions=BOTH)
    hub.sweep()
    paused = cli(sandbox, "pause", "--job", "capacity")
    assert "never swept" not in paused.outcome()["message"]
    groups = [rejected_group(sandbox, members[0]), rejected_group(sandbox, members[1], FAR)]
    run = hub.deliver()
    assert (run.reasons, run.calls.writes) == (["paused"] * 2, [])

    # The printed fix resumes only its account, and then says that the hub is still paused.
    still = cli(sandbox, *shlex.split(run.outcomes[0]["fix"], comments=True)[1:])
    assert still.reasons == ["not-paused", "paused"]
    assert cli(sandbox, *shlex.split(still.outcomes[1]["fix"])[1:]).reasons == RESUMED
    hub.sweep()
    assert [group.sizes for group in groups] == [(1, 1, 3)] * 2


def test_a_pause_of_one_account_stops_all_its_regions_and_no_other(sandbox: Sandbox) -> None:
    hub, (paused, other) = organization(sandbox, "capacity", regions=BOTH)
    hub.sweep()
    assert cli(sandbox, "pause", "--account", paused.id).reasons == ["pause-set"] * 3
    places = ((paused, REGION), (paused, FAR), (other, REGION))
    groups = [rejected_group(sandbox, *place) for place in places]
    fix = hub.deliver().outcome(groups[1].arn)["fix"]
    assert [group.sizes for group in groups] == [(0, 0, 3), (0, 0, 3), (1, 1, 3)]
    assert "paused" in cli(sandbox, "explain", groups[1].arn, "--role", "operator").reasons

    assert cli(sandbox, *shlex.split(fix, comments=True)[1:]).reasons == RESUMED
    hub.sweep()
    assert [group.sizes for group in groups] == [(1, 1, 3)] * 3


def paused_in_the_hubs_own_account(sandbox: Sandbox) -> NodeGroup:
    hub, _ = organization(sandbox, "capacity", accounts=ACCOUNT)
    own = sandbox.organization.accounts[ACCOUNT]
    hub.enroll(own)
    hub.sweep()
    cli(sandbox, "pause", "--account", ACCOUNT)
    return rejected_group(sandbox, own)


def test_explain_shows_a_pause_of_the_hubs_own_account(sandbox: Sandbox) -> None:
    paused_in_the_hubs_own_account(sandbox)
    group = sandbox.make.nodegroup(name="office", sizes=(2, 3, 4), tags=OFFICE)
    sandbox.clock.set(NIGHT)
    run = cli(sandbox, "explain", group.arn)
    [paused] = [each for each in run.outcomes if each["reason"] == "paused"]
    assert cli(sandbox, *shlex.split(paused["fix"])[1:]).reasons[0] == "pause-lifted"


def test_replay_changes_nothing_with_a_hubs_table(sandbox: Sandbox, tmp_path: Path) -> None:
    group = paused_in_the_hubs_own_account(sandbox)
    event = tmp_path / "event.json"
    event.write_text(json.dumps(sandbox.events.take("capacity")[-1]))
    run = cli(sandbox, "replay", str(event), "--table", "remediator", "--yes")
    assert (run.code, group.sizes) == (2, (0, 0, 3))
    assert "invoke its function" in run.stderr


def test_without_a_hub_a_pause_of_one_account_is_refused(sandbox: Sandbox) -> None:
    run = cli(sandbox, "pause", "--account", "111122223333")
    assert (run.code, sandbox.records()) == (2, [])
    assert "would stop nothing" in run.stderr


def test_a_members_deleted_volume_is_in_the_history_and_can_be_restored(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "volumes")
    volumes = [sandbox.make_in(REGION, each.id).volume(tags=CLEANUP) for each in members]
    delete_orphans(sandbox, hub, members)

    def changed(*args: str) -> set[str]:
        return {each["resource"].split(":")[4] for each in cli(sandbox, "history", *args).outcomes}

    assert (changed(), changed("--account", members[1].id)) == (
        {each.id for each in members},
        {members[1].id},
    )
    assert f"{members[0].id} {REGION}" in sandbox.cli("history", volumes[0]).stdout
    assert "no hub has served" in cli(sandbox, "history", "--account", "111122223333").stderr

    email = "".join(notice.email for notice in sandbox.notices())
    [undo] = re.findall(rf"remediator (undo volumes-.* --account {members[1].id})", email)
    assert "pass --role or set REMEDIATOR_ROLE" in cli(sandbox, *undo.split()).stderr
    run = sandbox.cli(*undo.split(), "--yes", env={"REMEDIATOR_ROLE": "operator"})
    assert run.code == 0, run.stdout + run.stderr
    assert [len(sandbox.region(REGION, each.id).ebs.volumes) for each in members] == [0, 1]
    assert cli(sandbox, "undo", volumes[0], "--role", "operator", "--yes").code == 0
    assert len(sandbox.region(REGION, members[0].id).ebs.volumes) == 1


def test_explain_finds_a_members_volume_by_its_arn_or_its_account(sandbox: Sandbox) -> None:
    hub, (member, _) = organization(sandbox, "volumes", regions=f"{BOTH},af-south-1")
    volume = sandbox.make_in(FAR, member.id).volume(tags=CLEANUP)
    hub.sweep()
    sandbox.clock.advance(days=8)
    arn = f"arn:aws:ec2:{FAR}:{member.id}:volume/{volume}"
    for args in ([arn], [volume, "--account", member.id]):
        run = cli(sandbox, "explain", *args, "--role", "operator")
        assert (run.outcome()["resource"], run.outcome()["status"]) == (arn, "planned")


def test_the_history_of_an_arn_leaves_out_the_same_name_elsewhere(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "capacity")
    groups = [rejected_group(sandbox, member) for member in members]
    hub.deliver()
    assert len(cli(sandbox, "history", "prod/workers").outcomes) == 2
    assert cli(sandbox, "history", groups[1].arn).outcome()["resource"] == groups[1].arn


def test_wake_and_sleep_act_on_a_members_group(sandbox: Sandbox) -> None:
    hub, (member, other) = organization(sandbox, "capacity", regions=BOTH)
    places = ((FAR, member), (REGION, other), (FAR, other))
    groups = [
        sandbox.make_in(region, account.id).nodegroup(sizes=(2, 3, 4), tags=OFFICE)
        for region, account in places
    ]
    hub.sweep()
    sandbox.clock.set(NIGHT)
    hub.sweep()
    cli(sandbox, "pause", "--job", "capacity")
    sandbox.clock.set(MORNING)
    [wake] = re.findall(r"remediator (wake .*)", hub.sweep().outcome(groups[0].arn)["fix"])
    assert cli(sandbox, *shlex.split(wake), "--role", "operator", "--wait").code == 0
    assert [group.sizes for group in groups] == [(2, 3, 4), (0, 0, 4), (0, 0, 4)]

    assert cli(sandbox, "sleep", groups[0].arn, "--role", "operator", "--yes").code == 0
    twice = cli(sandbox, "wake", "prod", "--account", other.id, "--role", "operator")
    assert (twice.code, f"is in {FAR} and {REGION} of" in twice.stderr) == (2, True)
    assert [group.sizes for group in groups] == [(0, 0, 4)] * 3


def test_doctor_lists_unreachable_unswept_paused_and_abandoned_accounts(sandbox: Sandbox) -> None:
    off = {"volumes_mode": "off", "launches_mode": "off"}
    deploy(sandbox, organization_id="o-sandbox0001", regions=[REGION], **off)
    hub, (locked, denied, leaver, paused) = organization(sandbox, "capacity", 4, topic_arn=TOPIC)
    group = sandbox.make_in(REGION, leaver.id).nodegroup(sizes=(2, 3, 4), tags=OFFICE)
    hub.sweep()
    healthy = cli(sandbox, "doctor")
    assert (healthy.code, set(healthy.reasons)) == (0, {"check-passed", "function-off"})

    sandbox.clock.set(NIGHT)
    hub.sweep()
    lock_out(hub, locked)
    lock_out(hub, leaver)
    sandbox.faults.deny("eks:*", where=lambda call: call.caller.account == denied.id)
    leaver.parent = sandbox.organization.add_unit()
    cli(sandbox, "pause", "--job", "capacity", "--account", paused.id)
    sandbox.clock.advance(minutes=16)
    hub.sweep()
    run = cli(sandbox, "doctor")
    found = [run.outcome(each.id)["reason"] for each in (locked, denied, leaver, paused)]
    assert found == ["account-unreachable", "account-not-swept", "asleep-not-served", "paused"]
    assert (group.sizes, "min 2, desired 3" in run.outcome(leaver.id)["message"]) == (
        (0, 0, 4),
        True,
    )


def test_doctor_sends_a_hubs_dead_letter_back_to_its_function(sandbox: Sandbox) -> None:
    deploy(sandbox, organization_id="o-sandbox0001")
    organization(sandbox, "capacity", topic_arn=TOPIC)[0].sweep()
    url = sandbox.client("sqs").get_queue_url(QueueName="remediator-dead-letters")["QueueUrl"]
    sandbox.client("sqs").send_message(QueueUrl=url, MessageBody="{}")
    fix = cli(sandbox, "doctor").outcome("dead-letters")["fix"]
    assert ("lambda invoke --function-name remediator-JOB" in fix, "replay" in fix) == (True, False)
