"""A team hears about its own account, and can run the commands that it is sent."""

import json
import re
import shlex

from e2e.helpers.hub import CLEANUP, delete_orphans, organization
from e2e.operating import paste
from sandbox import ACCOUNT, REGION, Sandbox
from sandbox.hub import member_role
from sandbox.programs import ROOT


def queue_for(sandbox: Sandbox, name: str) -> str:
    sandbox.client("sqs").create_queue(QueueName=name)
    return f"arn:aws:sqs:{REGION}:{ACCOUNT}:{name}"


def accounts_heard(sandbox: Sandbox, queue: str) -> list[str]:
    sqs = sandbox.client("sqs")
    url = sqs.get_queue_url(QueueName=queue)["QueueUrl"]
    messages = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages", [])
    bodies = (json.loads(json.loads(each["Body"])["Message"]) for each in messages)
    return [body["metadata"]["additionalContext"]["account"] for body in bodies]


def test_the_manuals_subscription_passes_only_the_teams_account(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "volumes")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/operating.md").read_text(), re.DOTALL)
    [command] = [block for block in blocks if "sns subscribe" in block]
    # The sandbox delivers no email, so a queue takes its place.
    command = command.replace("email", "sqs").replace("444455556666", members[1].id)
    variables = {"TOPIC_ARN": sandbox.topic_arn, "EMAIL": queue_for(sandbox, "team")}
    assert paste({"fix": command}, ROOT, AWS_REGION=REGION, **variables).stderr == ""
    for member in members:
        sandbox.make_in(REGION, member.id).volume(tags=CLEANUP)
    hub.sweep()
    assert accounts_heard(sandbox, "team") == [members[1].id]
    for notice in sandbox.notices():
        [member] = [each for each in members if each.id in notice.message]
        assert f"[{member.name} {member.id} {REGION}]" in notice.email


def test_a_grace_period_starts_when_the_members_own_topic_has_its_notice(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "volumes")
    topic = sandbox.client("sns").create_topic(Name="team")["TopicArn"]
    endpoint = queue_for(sandbox, "team")
    sandbox.client("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint=endpoint)
    members[0].roles[member_role("volumes")].tags["remediator:topic"] = topic
    for member in members:
        sandbox.make_in(REGION, member.id).volume(tags=CLEANUP)
    denial = sandbox.faults.deny("sns:Publish", where=lambda call: call.caller.is_assumed)
    assert hub.sweep().reasons.count("notice-not-sent") == 1
    assert len(sandbox.notices()) == 2
    denial.remove()

    sandbox.clock.advance(days=7, minutes=1)
    run = hub.sweep()
    assert [call.caller.account for call in run.calls.named("CreateSnapshot")] == [members[1].id]
    assert accounts_heard(sandbox, "team") == [members[0].id]
    assert ["grace-running" in each.email for each in sandbox.notices()] == [False]


def test_with_team_access_a_digests_commands_work_in_the_member(sandbox: Sandbox) -> None:
    hub, [member] = organization(sandbox, "volumes", 1, team_access="true")
    volumes = [sandbox.make_in(REGION, member.id).volume(tags=CLEANUP) for _ in range(4)]

    def run(purpose: str, email: str, *more: str) -> str:
        [command] = re.findall(f"{purpose}: remediator (.*)", email)
        arguments = shlex.split(command.replace("VOLUME_ID", volumes[0]))
        result = sandbox.cli(*arguments, *more, account=member.id)
        assert result.code == 0, result.stdout + result.stderr
        return result.stdout

    hub.sweep()
    listed = run("To list them", sandbox.notices()[0].email, "--format", "json")
    assert "not before 2027-01-20" in listed
    assert "Would start" not in listed
    delete_orphans(sandbox, hub, [member])
    [deletion] = sandbox.notices()
    assert volumes[3] in run("To list them", deletion.email)
    run("To restore one", deletion.email, "--yes")
    assert list(sandbox.region(REGION, member.id).ebs.volumes) == volumes[:1]


def test_without_team_access_a_blocked_wake_says_how_to_start_the_group(sandbox: Sandbox) -> None:
    hub, [member] = organization(sandbox, "capacity", 1)
    tags = {"remediator:schedule": "Mon-Fri 09:00-19:00 Asia/Tokyo"}
    sandbox.make_in(REGION, member.id).nodegroup(sizes=(1, 2, 3), tags=tags)
    for time in ("13T18:55", "13T19:00", "13T19:20", "13T19:25"):
        sandbox.clock.set(f"2027-01-{time}:01+09:00")
        hub.sweep()
    hub.enroll(member, mode="observe")
    sandbox.clock.set("2027-01-14T09:00:01+09:00")
    hub.sweep()
    notice = sandbox.notices()[-1]
    assert str(notice.subject).startswith("prod/workers is due to wake, and stays asleep")
    assert "Ask the hub's operator" in notice.email
    assert "--nodegroup-name workers --scaling-config minSize=1,desiredSize=2" in notice.email


def test_without_team_access_a_digests_commands_need_no_table(sandbox: Sandbox) -> None:
    hub, [member] = organization(sandbox, "volumes", 1)
    volumes = [sandbox.make_in(REGION, member.id).volume(tags=CLEANUP) for _ in range(4)]
    delete_orphans(sandbox, hub, [member])
    announcement, deletion = (notice.email for notice in sandbox.notices())
    assert re.findall("remediator .*", announcement) == [
        f"remediator keep VOLUME_ID --region {REGION}"
    ]
    [undo] = re.findall("remediator (.*)", deletion)
    [snapshot] = re.findall(rf"{volumes[0]} .* (snap-\w+)", deletion)
    arguments = shlex.split(undo.replace("SNAPSHOT_ID", snapshot))
    run = sandbox.cli(*arguments, "--yes", account=member.id)
    assert run.code == 0, run.stdout + run.stderr
    assert len(sandbox.region(REGION, member.id).ebs.volumes) == 1
