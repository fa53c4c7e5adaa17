"""`pause`, `resume`, `doctor` and `replay`."""

import json
import shlex
from pathlib import Path

import pytest
from moto.scheduler.models import scheduler_backends
from moto.sns.models import sns_backends

from infra.sam import HERE, Stack
from sandbox import ACCOUNT, REGION, AwsError, CliRun, Json, NodeGroup, Sandbox
from sandbox.calls import JOBS
from sandbox.programs import ROOT

SAMPLES = sorted(ROOT.glob("events/*/*.json"))
TOPIC = f"arn:aws:sns:{HERE}:remediator-notices"


def deploy(sandbox: Sandbox, **variables: object) -> None:
    """The parts of the SAM template that `doctor` looks at, with a trail and a subscriber."""
    system = Stack(**variables).system()
    events = sandbox.client("events")
    for name, rule in system["rule"].items():
        events.put_rule(Name=name, EventPattern=json.dumps(rule["pattern"]))
        events.put_targets(Rule=name, Targets=[{"Id": "function", "Arn": rule["targets"][0][0]}])
    for name, schedule in system["schedule"].items():
        sandbox.client("scheduler").create_schedule(
            Name=name,
            ScheduleExpression=schedule["expression"],
            FlexibleTimeWindow={"Mode": "OFF"},
            Target={"Arn": schedule["arn"], "RoleArn": schedule["role_arn"]},
        )
        stored_schedule(name).creation_date = sandbox.clock.now().timestamp()
    [queue], [topic] = system["queue"], system["topic"]
    sandbox.client("sqs").create_queue(QueueName=queue)
    arn = sandbox.client("sns").create_topic(Name=topic)["TopicArn"]
    sandbox.client("sns").subscribe(TopicArn=arn, Protocol="email", Endpoint="sre@example.com")
    sandbox.client("s3").create_bucket(Bucket="logs")
    sandbox.client("cloudtrail").create_trail(Name="main", S3BucketName="logs")
    sandbox.client("cloudtrail").start_logging(Name="main")


def stored_schedule(name: str) -> object:
    return scheduler_backends[ACCOUNT][REGION].get_schedule(None, name)


def sweep_all(sandbox: Sandbox) -> None:
    for job in JOBS:
        assert not sandbox.function(job, topic_arn=TOPIC).sweep().error


@pytest.fixture
def healthy(sandbox: Sandbox) -> Sandbox:
    deploy(sandbox)
    sweep_all(sandbox)
    return sandbox


def cli(sandbox: Sandbox, *args: str | Path, stdin: str = "") -> CliRun:
    return sandbox.cli(*args, "--format", "json", stdin=stdin)


def reasons(run: CliRun) -> list[str]:
    return [outcome["reason"] for outcome in run.outcomes]


def only_finding(sandbox: Sandbox) -> Json:
    run = cli(sandbox, "doctor")
    [finding] = [outcome for outcome in run.outcomes if outcome["reason"] != "check-passed"]
    assert (run.code, finding["status"]) == (1, "needs-person")
    return finding


def rejected_update(sandbox: Sandbox, consent: str = "repair") -> tuple[NodeGroup, Json]:
    group = sandbox.make.nodegroup(sizes=(0, 0, 3), tags={"remediator:capacity": consent})
    sandbox.events.drop()
    with pytest.raises(AwsError):
        group.update(1, 0, 3)
    return group, sandbox.events.one("UpdateNodegroupConfig")


def test_a_pause_stops_a_warm_function_and_resume_lets_it_catch_up(sandbox: Sandbox) -> None:
    with sandbox.function("capacity").warm() as process:
        process.invoke({"action": "sweep"})
        group, event = rejected_update(sandbox)
        assert reasons(cli(sandbox, "pause")) == ["pause-set"] * 3
        held = process.invoke(event)
        assert (held.outcome()["reason"], held.calls.writes) == ("paused", [])

        resumed = cli(sandbox, "resume")
        assert (resumed.code, reasons(resumed)) == (0, ["pause-lifted"] * 3)
        sandbox.clock.advance(minutes=5)
        process.invoke({"action": "sweep"})
    assert group.sizes == (1, 1, 3)


def test_pausing_one_function_leaves_the_others_at_work(sandbox: Sandbox) -> None:
    group, event = rejected_update(sandbox)
    assert cli(sandbox, "pause", "--job", "volumes").outcome()["job"] == "volumes"
    sandbox.function("capacity").invoke(event)
    assert group.sizes == (1, 1, 3)
    assert reasons(cli(sandbox, "resume")) == ["not-paused", "pause-lifted", "not-paused"]


def test_a_second_pause_keeps_the_first_and_its_note_stays_text(sandbox: Sandbox) -> None:
    sandbox.cli("pause", "--why", "incident \x1b[2J7")
    again = sandbox.cli("pause", "--why", "another")
    assert (again.code, again.stdout.count("already-paused")) == (0, 3)
    assert "incident" in again.stdout
    assert "another" not in again.stdout
    assert "\x1b" not in again.stdout


def test_a_pause_that_fails_for_one_function_still_stops_the_others(sandbox: Sandbox) -> None:
    sandbox.faults.deny("PutItem", where=lambda call: "capacity#" in call.params["Item"]["pk"]["S"])
    run = cli(sandbox, "pause")
    assert (run.code, reasons(run)) == (2, ["access-denied", "pause-set", "pause-set"])


def test_a_pause_says_when_the_table_is_missing_or_no_function_uses_it(sandbox: Sandbox) -> None:
    missing = cli(sandbox, "pause", "--table", "elsewhere")
    assert (missing.code, {each["status"] for each in missing.outcomes}) == (2, {"failed"})
    sandbox.function("capacity").sweep()
    doubts = ["never swept" in each["message"] for each in cli(sandbox, "pause").outcomes]
    assert doubts == [False, True, True]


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
    assert (run.code, reasons(run)) == (0, ["check-passed"] * 6)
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
    assert (run.code, reasons(run)) == (1, ["not-deployed", "part-missing"])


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
    assert (run.code, set(reasons(run))) == (2, {"access-denied", "check-passed"})
    assert call in run.outcomes[-1]["message"]


def test_a_dead_letter_is_found_planned_and_applied_only_when_told(
    healthy: Sandbox, tmp_path: Path
) -> None:
    group, event = rejected_update(healthy)
    sqs = healthy.client("sqs")
    queue = sqs.get_queue_url(QueueName="remediator-dead-letters")["QueueUrl"]
    sqs.send_message(QueueUrl=queue, MessageBody=json.dumps(event))
    letter = tmp_path / "letter.json"
    letter.write_text(json.dumps(sqs.receive_message(QueueUrl=queue)))
    assert only_finding(healthy)["reason"] == "dead-letters"

    planned = cli(healthy, "replay", letter)
    assert (planned.code, planned.outcome()["status"]) == (1, "planned")
    assert "--yes" in planned.stderr
    assert not any(call.is_write for call in planned.calls)

    assert cli(healthy, "replay", letter, "--yes").code == 0
    assert group.sizes == (1, 1, 3)
    assert cli(healthy, "replay", letter, "--yes").calls.writes == []


@pytest.mark.parametrize("guard", ["observe mode", "no sweep yet", "a pause", "no consent"])
def test_replay_is_held_back_as_the_function_is(sandbox: Sandbox, guard: str) -> None:
    if guard != "no sweep yet":
        sandbox.function(
            "capacity", mode="observe" if guard == "observe mode" else "enforce"
        ).sweep()
    if guard == "a pause":
        cli(sandbox, "pause")
    group, event = rejected_update(sandbox, "false" if guard == "no consent" else "repair")
    scale = {"action": "scale", "cluster": group.cluster, "nodegroup": group.name, "min": 1}
    expected = {"a pause": "waiting", "no consent": "skipped"}.get(guard, "planned")
    for payload in (event, scale):
        run = cli(sandbox, "replay", "-", "--yes", stdin=json.dumps(payload))
        assert (run.outcome()["status"], run.calls.writes) == (expected, [])


def test_replay_plans_with_no_deployment_but_does_not_apply(sandbox: Sandbox) -> None:
    _, event = rejected_update(sandbox)
    how = {"stdin": json.dumps(event), "env": {"REMEDIATOR_TABLE": None}}
    assert "planned" in sandbox.cli("replay", "-", **how).stdout
    refused = sandbox.cli("replay", "-", "--yes", **how)
    assert (refused.code, refused.calls) == (2, [])
    assert "--table" in refused.stderr


def test_a_replayed_sweep_is_only_planned(sandbox: Sandbox) -> None:
    volume = sandbox.make.volume(tags={"remediator:cleanup": "true"})
    replay, sweep = ("replay", "-", "--job", "volumes"), '{"action":"sweep"}'
    assert cli(sandbox, *replay, stdin=sweep).outcome(volume)["status"] == "planned"
    refused = cli(sandbox, *replay, "--yes", stdin=sweep)
    assert (refused.code, refused.calls, sandbox.records()) == (2, [], [])


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_sample_is_for_the_function_that_it_is_filed_under(
    sandbox: Sandbox, sample: Path
) -> None:
    job = ("--job", sample.parent.name) if sample.stem == "sweep" else ()
    run = cli(sandbox, "replay", sample, *job)
    assert run.code == 0
    assert {each["job"] for each in run.outcomes} <= {sample.parent.name}
    assert not {"unhandled-event", "foreign-event"} & set(reasons(run))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        ("[]", "at $"),
        ('{"source": "aws.eks"}', "$.detail-type"),
        ('{"action": "sweep"}', "--job"),
        ('{"Messages": [{}, {}]}', "2 messages"),
        ('{"Messages": [{"Body": "hello"}]}', "Body is not JSON"),
    ],
)
def test_replay_names_what_is_wrong_with_its_input(sandbox: Sandbox, text: str, cause: str) -> None:
    run = sandbox.cli("replay", "-", stdin=text)
    assert (run.code, run.calls) == (2, [])
    assert cause in run.stderr
