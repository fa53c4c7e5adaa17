"""The roles against the calls that the binaries made in the end-to-end tests."""

import json
import os
from pathlib import Path

import pytest

from infra.iam import GROUP, INSTANCE, SNAPSHOT, Policy, leading_keys, requests_of, tags_in
from infra.teams import may_use_table, on_keys
from sandbox import ACCOUNT, REGION, Json
from sandbox.calls import JOBS, READS

TEAM = "444455556666"
OPT_INS = {"passable_role_arns": [f"arn:aws:iam::{ACCOUNT}:role/a"], "karpenter_termination": True}
OPT_INS |= {"filesystem_growth": True}
#: Rights that no call of ours names, because AWS checks or uses them on a function's behalf.
ON_BEHALF = {
    "logs:CreateLogStream": "Lambda writes the function's log",
    "logs:PutLogEvents": "Lambda writes the function's log",
    "sqs:SendMessage": "Lambda keeps a failed event",
    "kms:Decrypt": "SNS encrypts a notice",
    "kms:GenerateDataKey*": "SNS encrypts a notice",
    "ec2:CreateTags": "EC2 checks the tags of a new snapshot, or those in a template",
    "ec2:RunInstances": "Auto Scaling checks a caller that names a template",
    "iam:PassRole": "Auto Scaling checks a caller that names a template",
}


@pytest.fixture(scope="module")
def calls() -> list[Json]:
    log = os.environ.get("REMEDIATOR_CALL_LOG")
    if not log or not Path(log).is_file() or not Path(log).stat().st_size:
        pytest.fail("REMEDIATOR_CALL_LOG must name the log of tests/e2e: run `make test-python`")
    return [json.loads(line) for line in Path(log).read_text().splitlines()]


def is_write(action: str) -> bool:
    return not action.partition(":")[2].startswith(READS)


def is_read_in_any_mode(action: str) -> bool:
    """Only a function that may send a command reads the result."""
    return not is_write(action) and action != "ssm:GetCommandInvocation"


def denied(policy: Policy, calls: list[Json], all_calls: list[Json]) -> set[str]:
    assert calls, "the end-to-end tests made no such call"
    created = (each["parameters"] for each in all_calls if each["action"] == "ec2:CreateSnapshot")
    tags = {
        SNAPSHOT: tags_in(next(created, {})),
        GROUP: {"remediator:launch": "repair"},
        INSTANCE: {"karpenter.sh/nodepool": "default"},
    }
    requests = {repr(request): request for call in calls for request in requests_of(call, tags)}
    return {f"{r.action} on {r.resource}" for r in requests.values() if not policy.allows(r)}


@pytest.mark.parametrize("mode", ["observe", "enforce"])
@pytest.mark.parametrize("job", JOBS)
def test_a_role_allows_every_call_that_its_function_made(
    calls: list[Json], job: str, mode: str
) -> None:
    # Observe mode makes the reads of enforce mode, also those that no test made in that mode.
    made = [
        call
        for call in calls
        if call["caller"] == job and (call["mode"] == mode or is_read_in_any_mode(call["action"]))
    ]
    assert denied(Policy.of_role(job, mode, **OPT_INS), made, calls) == set()


@pytest.mark.parametrize("job", JOBS)
def test_a_role_allows_no_write_that_its_function_never_made(calls: list[Json], job: str) -> None:
    policy = Policy.of_role(job, "enforce", **OPT_INS)
    made = {call["action"] for call in calls if call["caller"] == job}
    assert set(filter(is_write, policy.granted)) - made - set(ON_BEHALF) == set()


def test_the_read_only_policy_allows_every_read_of_the_cli_and_no_write(calls: list[Json]) -> None:
    policy = Policy.read_only()
    # sts:GetCallerIdentity needs no permission.
    made = [
        call for call in calls if call["caller"] == "cli" and not call["action"].startswith("sts:")
    ]
    assert denied(policy, [call for call in made if not is_write(call["action"])], calls) == set()
    other_reads = {"logs:FilterLogEvents", "sqs:ReceiveMessage"}
    assert set(filter(is_write, policy.granted)) - other_reads == set()


def by_operators(calls: list[Json]) -> list[Json]:
    commands = ("forget", "keep", "pause", "resume", "scale", "sleep", "undo", "wake")
    made = (call for call in calls if call.get("command") in commands)
    return [call for call in made if not call["action"].startswith(("sts:", "organizations:"))]


def test_the_operator_policy_allows_every_call_of_its_commands(calls: list[Json]) -> None:
    policy, made = Policy.operator(**OPT_INS), by_operators(calls)
    # The policy is for the deployment's own region, and the tests of a hub use several.
    assert denied(policy, [call | {"region": REGION} for call in made], calls) == set()
    writes = set(filter(is_write, policy.granted - Policy.read_only().granted))
    unused = writes - {call["action"] for call in made} - set(ON_BEHALF)
    # EC2 uses a volume's key on the caller's behalf.
    assert {action for action in unused if not action.startswith("kms:")} == set()


def test_a_team_may_write_each_kind_of_record_that_those_commands_write(calls: list[Json]) -> None:
    writes = (call for call in by_operators(calls) if call["action"] == "dynamodb:PutItem")
    keys = {key for call in writes for key in leading_keys(call["parameters"])}
    own = {key for key in keys if "#organization#" not in key and "#pause" not in key}
    refused = {key for key in own if not may_use_table(TEAM, on_keys("PutItem", of_team(key)))}
    # With a team's credentials, the CLI does without these.
    assert {key.rpartition("#")[2] for key in refused} <= {"notice", "snapshot", "volume"}


def of_team(key: str) -> str:
    job, _, rest = key.split("#", 2)
    return f"{job}#{TEAM}#{rest}"
