"""What the tests of `pause`, `doctor` and `replay` have in common."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from moto.scheduler.models import scheduler_backends

from infra.sam import HERE, Stack
from sandbox import ACCOUNT, REGION, CliRun, Json, Sandbox
from sandbox.calls import JOBS
from sandbox.programs import binary

TOPIC = f"arn:aws:sns:{HERE}:remediator-notices"


def deploy(sandbox: Sandbox, **variables: object) -> None:
    """The parts of the SAM template that `doctor` looks at, with a trail and a subscriber."""
    system = Stack(**variables).system()
    events = sandbox.client("events")
    for name in system.get("bus", {}):
        events.create_event_bus(Name=name)
    for name, rule in system["rule"].items():
        bus, target = rule["bus"], {"Id": "function", "Arn": rule["targets"][0][0]}
        events.put_rule(Name=name, EventBusName=bus, EventPattern=json.dumps(rule["pattern"]))
        events.put_targets(Rule=name, EventBusName=bus, Targets=[target])
    for name, schedule in system["schedule"].items():
        sandbox.client("scheduler").create_schedule(
            Name=name,
            ScheduleExpression=schedule["expression"],
            FlexibleTimeWindow={"Mode": "OFF"},
            Target={"Arn": schedule["arn"], "RoleArn": schedule["role_arn"]},
        )
        stored_schedule(name).creation_date = sandbox.clock.now().timestamp()
    for queue in system["queue"]:
        sandbox.client("sqs").create_queue(QueueName=queue)
    [topic] = system["topic"]
    arn = sandbox.client("sns").create_topic(Name=topic)["TopicArn"]
    sandbox.client("sns").subscribe(TopicArn=arn, Protocol="email", Endpoint="sre@example.com")
    sandbox.client("s3").create_bucket(Bucket="logs")
    sandbox.client("cloudtrail").create_trail(Name="main", S3BucketName="logs")
    sandbox.client("cloudtrail").start_logging(Name="main")


def stored_schedule(name: str) -> Any:
    """moto's own object, for what its API cannot set."""
    return scheduler_backends[ACCOUNT][REGION].get_schedule(None, name)


def sweep_all(sandbox: Sandbox) -> None:
    for job in JOBS:
        assert not sandbox.function(job, topic_arn=TOPIC).sweep().error


def cli(sandbox: Sandbox, *args: str | Path, stdin: str = "") -> CliRun:
    return sandbox.cli(*args, "--format", "json", stdin=stdin)


def only_finding(sandbox: Sandbox) -> Json:
    run = cli(sandbox, "doctor")
    # A cluster that cannot be asked is information, and does not make a deployment unhealthy.
    healthy = ("check-passed", "cluster-not-listed")
    [finding] = [outcome for outcome in run.outcomes if outcome["reason"] not in healthy]
    assert (run.code, finding["status"]) == (1, "needs-person")
    return finding


def paste(finding: Json, directory: Path, **variables: str) -> "subprocess.CompletedProcess[str]":
    """Runs a finding's fix in a shell that has no table set and another default region."""
    env = os.environ | {
        "PATH": f"{binary('remediator').parent}:{os.environ['PATH']}",
        "AWS_REGION": "eu-west-1",
        "AWS_DEFAULT_REGION": "eu-west-1",
        "EMAIL": "",
        **variables,
    }
    env.pop("REMEDIATOR_TABLE", None)
    command = ["bash", "-e", "-c", finding["fix"]]
    return subprocess.run(
        command, cwd=directory, env=env, capture_output=True, text=True, check=False
    )
