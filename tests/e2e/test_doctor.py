"""`remediator doctor`, on a deployment that is healthy and with each part broken."""

import json
import re
import time
from pathlib import Path

import pytest
from moto.sns.models import sns_backends

from e2e.operating import TOPIC, cli, deploy, only_finding, paste, stored_schedule, sweep_all
from infra.iam import Policy, requests_of
from infra.sam import Stack
from sandbox import ACCOUNT, REGION, Sandbox
from sandbox.programs import ROOT


@pytest.fixture
def healthy(sandbox: Sandbox) -> Sandbox:
    deploy(sandbox)
    sweep_all(sandbox)
    return sandbox


def assert_read_only_policy_allows(sandbox: Sandbox, action: str) -> None:
    assert sandbox.calls.named(action)
    requests = requests_of({"action": action, "parameters": {}, "region": REGION}, {})
    assert all(map(Policy.read_only().allows, requests))


@pytest.mark.parametrize("command", ["pause", "doctor"])
def test_groups_that_are_asleep_are_listed(healthy: Sandbox, command: str) -> None:
    tags = {"remediator:schedule": "daily 00:00-04:00 UTC"}
    group = healthy.make.nodegroup(sizes=(2, 3, 4), tags=tags)
    for _ in range(3):
        sweep_all(healthy)
        healthy.clock.advance(minutes=61)
    sweep_all(healthy)
    assert group.sizes == (0, 0, 4)
    run = cli(healthy, command)
    assert (run.code, run.outcome(group.arn)["reason"]) == (0, "asleep")


def test_doctor_passes_a_healthy_deployment_and_writes_nothing(healthy: Sandbox) -> None:
    run = cli(healthy, "doctor")
    assert (run.code, run.reasons) == (0, ["check-passed"] * 7)
    assert "Recycle Bin" in run.stdout
    assert "enforce mode" in run.outcome("function:remediator-volumes")["message"]
    assert not any(call.is_write for call in run.calls)
    examined = {call.params["Name"] for call in run.calls.named("DescribeRule")}
    assert examined == set(Stack().system()["rule"])


def test_doctor_is_useful_before_any_function_has_run(sandbox: Sandbox) -> None:
    deploy(sandbox, name="staging", launches_mode="off")
    run = cli(sandbox, "doctor", "--name", "staging")
    assert run.code == 0
    assert run.outcome("staging-launches")["reason"] == "function-off"
    assert run.outcome("staging-capacity")["reason"] == "first-sweep-due"
    assert run.outcome("staging-dead-letters")["reason"] == "check-passed"

    sandbox.clock.advance(minutes=20)
    late = cli(sandbox, "doctor", "--name", "staging").outcome("staging-capacity")
    assert late["reason"] == "no-recent-sweep"
    assert "/aws/lambda/staging-capacity" in late["fix"]


def test_doctor_says_when_nothing_is_deployed(sandbox: Sandbox) -> None:
    run = cli(sandbox, "doctor", "--table", "elsewhere")
    assert (run.code, run.reasons) == (1, ["not-deployed", "part-missing"])


def test_doctor_finds_a_sweep_that_has_stopped(healthy: Sandbox, tmp_path: Path) -> None:
    healthy.clock.advance(minutes=20)
    finding = only_finding(healthy)
    assert (finding["reason"], finding["job"]) == ("no-recent-sweep", "capacity")

    logs, stream = healthy.client("logs"), {"logGroupName": "/aws/lambda/remediator-capacity"}
    logs.create_log_group(**stream)
    stream["logStreamName"] = "latest"
    logs.create_log_stream(**stream)
    line = {"timestamp": int(time.time() * 1000), "message": "Task timed out"}
    logs.put_log_events(**stream, logEvents=[line])
    assert "Task timed out" in paste(finding, tmp_path).stdout
    assert_read_only_policy_allows(healthy, "logs:FilterLogEvents")


def test_the_fix_for_dead_letters_plans_one_and_deletes_none(
    healthy: Sandbox, tmp_path: Path
) -> None:
    sqs = healthy.client("sqs")
    queue = sqs.get_queue_url(QueueName="remediator-dead-letters")["QueueUrl"]
    event = json.loads((ROOT / "events/volumes/volume-tagged.json").read_text())
    volume = healthy.make.volume(tags={"remediator:cleanup": "true"})
    event["resources"] = [f"arn:aws:ec2:{REGION}:{ACCOUNT}:volume/{volume}"]
    sqs.send_message(QueueUrl=queue, MessageBody=json.dumps(event))
    finding = only_finding(healthy)
    assert volume in paste(finding, tmp_path).stdout
    assert_read_only_policy_allows(healthy, "sqs:ReceiveMessage")
    assert only_finding(healthy)["reason"] == "dead-letters"

    purge = finding["fix"].splitlines()[-1].removeprefix("# ")
    assert paste({"fix": purge}, tmp_path).returncode == 0
    assert cli(healthy, "doctor").code == 0


def test_doctor_checks_an_existing_topic_after_the_first_sweep(sandbox: Sandbox) -> None:
    deploy(sandbox)
    sandbox.client("sns").delete_topic(TopicArn=TOPIC)
    assert cli(sandbox, "doctor").code == 0
    sandbox.function("capacity", topic_arn=sandbox.topic_arn).sweep()
    assert cli(sandbox, "doctor").outcome(sandbox.topic_arn)["reason"] == "no-subscriber"
    sandbox.client("sns").delete_topic(TopicArn=sandbox.topic_arn)
    assert cli(sandbox, "doctor").outcome(sandbox.topic_arn)["reason"] == "part-missing"


def test_the_manuals_subscription_filter_passes_problems_and_alarms(sandbox: Sandbox) -> None:
    sns, sqs = sandbox.client("sns"), sandbox.client("sqs")
    queue = sqs.create_queue(QueueName="on-call")["QueueUrl"]
    endpoint = f"arn:aws:sqs:{REGION}:{ACCOUNT}:on-call"
    subscription = sns.subscribe(TopicArn=sandbox.topic_arn, Protocol="sqs", Endpoint=endpoint)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/operating.md").read_text(), re.DOTALL)
    [commands] = [block for block in blocks if "FilterPolicyScope" in block]
    variables = {"SUBSCRIPTION_ARN": subscription["SubscriptionArn"], "AWS_REGION": REGION}
    assert paste({"fix": commands}, ROOT, **variables).stderr == ""

    def delivered() -> int:
        return len(sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get("Messages", []))

    sandbox.make.volume(tags={"remediator:cleanup": "true"})
    sandbox.function("volumes").sweep()
    assert (len(sandbox.notices()), delivered()) == (1, 0)
    sandbox.make.volume(tags={"remediator:cleanup": "maybe"})
    sandbox.function("volumes").sweep()
    assert delivered() == 1
    alarm = {"AlarmName": "remediator-dead-letters", "NewStateValue": "ALARM"}
    sns.publish(TopicArn=sandbox.topic_arn, Message=json.dumps(alarm))
    assert delivered() == 1


def test_doctor_finds_a_rule_that_is_disabled_has_no_target_or_is_gone(
    healthy: Sandbox, tmp_path: Path
) -> None:
    events, rule = healthy.client("events"), "remediator-volumes-tags"
    events.disable_rule(Name=rule)
    finding = only_finding(healthy)
    assert finding["reason"] == "trigger-disabled"
    paste(finding, tmp_path)
    assert cli(healthy, "doctor").code == 0
    events.remove_targets(Rule=rule, Ids=["function"])
    assert "as a target" in only_finding(healthy)["message"]
    events.delete_rule(Name=rule)
    assert "does not exist" in only_finding(healthy)["message"]


def test_doctor_finds_a_schedule_that_is_disabled_or_gone(healthy: Sandbox) -> None:
    stored_schedule("remediator-launches-sweep").state = "DISABLED"
    assert only_finding(healthy)["reason"] == "trigger-disabled"
    healthy.client("scheduler").delete_schedule(Name="remediator-launches-sweep")
    assert only_finding(healthy)["reason"] == "part-missing"


def test_doctor_finds_a_trail_that_is_stopped_or_leaves_out_writes(
    healthy: Sandbox, tmp_path: Path
) -> None:
    cloudtrail = healthy.client("cloudtrail")
    cloudtrail.stop_logging(Name="main")
    assert paste(only_finding(healthy), tmp_path).stderr == ""
    assert cli(healthy, "doctor").code == 0

    reads = {"ReadWriteType": "ReadOnly", "IncludeManagementEvents": True}
    cloudtrail.put_event_selectors(TrailName="main", EventSelectors=[reads])
    assert "CreateTrail=true" in only_finding(healthy)["fix"]
    for category, code in [("Data", 1), ("Management", 0)]:
        selector = {"FieldSelectors": [{"Field": "eventCategory", "Equals": [category]}]}
        cloudtrail.put_event_selectors(TrailName="main", AdvancedEventSelectors=[selector])
        assert cli(healthy, "doctor").code == code

    cloudtrail.delete_trail(Name="main")
    assert only_finding(healthy)["reason"] == "no-logging-trail"


def test_doctor_finds_that_nobody_has_subscribed_or_confirmed(
    healthy: Sandbox, tmp_path: Path
) -> None:
    [subscription] = sns_backends[ACCOUNT][REGION].subscriptions.values()
    arn, subscription.arn = subscription.arn, "PendingConfirmation"
    assert "has confirmed" in only_finding(healthy)["message"]
    healthy.client("sns").unsubscribe(SubscriptionArn=arn)
    finding = only_finding(healthy)
    assert "set EMAIL to your address" in paste(finding, tmp_path).stderr
    paste(finding, tmp_path, EMAIL="sre@example.com")
    assert cli(healthy, "doctor").code == 0


def test_doctor_shows_a_pause(healthy: Sandbox, tmp_path: Path) -> None:
    cli(healthy, "pause", "--job", "volumes", "--why", "audit")
    [paused] = [each for each in cli(healthy, "doctor").outcomes if each["reason"] == "paused"]
    assert paused["job"] == "volumes"
    assert "audit" in paused["message"]
    paste(paused, tmp_path)
    assert "paused" not in cli(healthy, "doctor").reasons


@pytest.mark.parametrize("call", ["DescribeRule", "GetTrailStatus", "GetQueueUrl", "GetItem"])
def test_doctor_names_a_denied_read_and_checks_the_rest(healthy: Sandbox, call: str) -> None:
    # Concurrent reads of the table share a BatchGetItem call.
    healthy.faults.deny(f"*{call}")
    run = cli(healthy, "doctor")
    assert (run.code, set(run.reasons)) == (2, {"access-denied", "check-passed"})
    assert call in run.outcomes[-1]["message"]
