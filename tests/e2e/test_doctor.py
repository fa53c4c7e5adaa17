"""`remediator doctor`, on a deployment that is healthy and with each part broken."""

import shlex

import pytest
from moto.sns.models import sns_backends

from e2e.operating import cli, deploy, only_finding, stored_schedule, sweep_all
from infra.sam import Stack
from sandbox import ACCOUNT, REGION, Sandbox


@pytest.fixture
def healthy(sandbox: Sandbox) -> Sandbox:
    deploy(sandbox)
    sweep_all(sandbox)
    return sandbox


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
    assert (run.code, run.reasons) == (0, ["check-passed"] * 6)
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


def test_doctor_finds_a_sweep_that_has_stopped(healthy: Sandbox) -> None:
    healthy.clock.advance(minutes=20)
    finding = only_finding(healthy)
    assert (finding["reason"], finding["job"]) == ("no-recent-sweep", "capacity")


def test_doctor_finds_a_rule_that_is_disabled_has_no_target_or_is_gone(healthy: Sandbox) -> None:
    events, rule = healthy.client("events"), "remediator-volumes-tags"
    events.disable_rule(Name=rule)
    finding = only_finding(healthy)
    assert finding["reason"] == "trigger-disabled"
    assert shlex.split(finding["fix"])[-3:] == ["enable-rule", "--name", rule]
    events.remove_targets(Rule=rule, Ids=["function"])
    assert "as a target" in only_finding(healthy)["message"]
    events.delete_rule(Name=rule)
    assert "does not exist" in only_finding(healthy)["message"]


def test_doctor_finds_a_schedule_that_is_disabled_or_gone(healthy: Sandbox) -> None:
    stored_schedule("remediator-launches-sweep").state = "DISABLED"
    assert only_finding(healthy)["reason"] == "trigger-disabled"
    healthy.client("scheduler").delete_schedule(Name="remediator-launches-sweep")
    assert only_finding(healthy)["reason"] == "part-missing"


def test_doctor_finds_a_trail_that_is_stopped_or_leaves_out_writes(healthy: Sandbox) -> None:
    cloudtrail = healthy.client("cloudtrail")
    cloudtrail.stop_logging(Name="main")
    assert "start-logging" in only_finding(healthy)["fix"]
    cloudtrail.start_logging(Name="main")

    reads = {"ReadWriteType": "ReadOnly", "IncludeManagementEvents": True}
    cloudtrail.put_event_selectors(TrailName="main", EventSelectors=[reads])
    assert "CreateTrail=true" in only_finding(healthy)["fix"]
    for category, code in [("Data", 1), ("Management", 0)]:
        selector = {"FieldSelectors": [{"Field": "eventCategory", "Equals": [category]}]}
        cloudtrail.put_event_selectors(TrailName="main", AdvancedEventSelectors=[selector])
        assert cli(healthy, "doctor").code == code

    cloudtrail.delete_trail(Name="main")
    assert only_finding(healthy)["reason"] == "no-logging-trail"


def test_doctor_finds_that_nobody_has_subscribed_or_confirmed(healthy: Sandbox) -> None:
    [subscription] = sns_backends[ACCOUNT][REGION].subscriptions.values()
    arn, subscription.arn = subscription.arn, "PendingConfirmation"
    assert "has confirmed" in only_finding(healthy)["message"]
    healthy.client("sns").unsubscribe(SubscriptionArn=arn)
    assert "sns subscribe" in only_finding(healthy)["fix"]


def test_doctor_shows_a_pause(healthy: Sandbox) -> None:
    cli(healthy, "pause", "--job", "volumes", "--why", "audit")
    [paused] = [each for each in cli(healthy, "doctor").outcomes if each["reason"] == "paused"]
    assert paused["job"] == "volumes"
    assert "audit" in paused["message"]


@pytest.mark.parametrize("call", ["DescribeRule", "GetTrailStatus", "GetQueueUrl", "GetItem"])
def test_doctor_names_a_denied_read_and_checks_the_rest(healthy: Sandbox, call: str) -> None:
    healthy.faults.deny(call)
    run = cli(healthy, "doctor")
    assert (run.code, set(run.reasons)) == (2, {"access-denied", "check-passed"})
    assert call in run.outcomes[-1]["message"]
