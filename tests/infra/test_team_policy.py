"""What one team can and cannot do with the hub's table, as the IAM evaluator decides."""

import re

import pytest

from infra.evaluator import Request
from infra.hub import HUB, ORGANIZATION
from infra.iam import INSTANCE, SNAPSHOT, VOLUME, Policy
from infra.sam import Stack
from infra.teams import may_use_table, on_keys, team_policy
from sandbox import ACCOUNT, REGION
from sandbox.calls import JOBS
from sandbox.programs import ROOT

TEAM, OTHER = "444455556666", "777788889999"
READS, WRITES = ("BatchGetItem", "GetItem", "Query"), ("DeleteItem", "PutItem")
#: Every kind of record that the product's source declares.
KINDS = {
    kind
    for path in ROOT.glob("crates/core/src/**/*.rs")
    for kind in re.findall(r'const KIND: &\'static str = "(.+)"', path.read_text())
}
WRITABLE = {
    "capacity": {"change", "change-name", "group", "pools"},
    "volumes": {"change", "change-name", "resize", "restored", "with-instance"},
    "launches": {"change", "change-name", "repair"},
}


@pytest.mark.parametrize("job", JOBS)
def test_a_team_reads_all_its_records_and_writes_only_those_of_its_commands(job: str) -> None:
    def allowed(action: str, region: str) -> set[str]:
        keys = {kind: f"{job}#{TEAM}#{region}#{kind}" for kind in KINDS}
        return {kind for kind, key in keys.items() if may_use_table(TEAM, on_keys(action, key))}

    assert {"budget", "heartbeat", "notice", "pause", "snapshot", "volume"} <= KINDS
    assert allowed("Query", REGION) == KINDS
    for action in WRITES:
        assert allowed(action, REGION) == WRITABLE[job]
        assert allowed(action, "all") == WRITABLE[job] | {"pause", "pause-change"}


@pytest.mark.parametrize("job", JOBS)
def test_a_team_neither_reads_nor_changes_anothers_records(job: str) -> None:
    own = f"{job}#{TEAM}#{REGION}#change"
    others = [
        *(f"{job}#{OTHER}#{REGION}#{kind}" for kind in WRITABLE[job]),
        f"{job}#{OTHER}#all#pause",
        f"{job}#{OTHER}#{TEAM}#change",
        f"{job}#{ACCOUNT}#{REGION}#change",
        *(f"{job}#organization#all#{it}" for it in ("budget", "heartbeat", "member", "pause")),
    ]
    for action in (*READS, *WRITES):
        assert may_use_table(TEAM, on_keys(action, own))
        assert [key for key in others if may_use_table(TEAM, on_keys(action, key))] == []
        assert not may_use_table(TEAM, on_keys(action, own, others[0]))
        assert not may_use_table(TEAM, on_keys(action))


@pytest.mark.parametrize("job", JOBS)
def test_a_team_sees_the_hubs_pause_and_cannot_lift_it(job: str) -> None:
    of_hub, of_account = f"{job}#{ACCOUNT}#{REGION}#pause", f"{job}#organization#all#pause"
    assert may_use_table(TEAM, on_keys("GetItem", of_hub))
    for request in (on_keys(action, key) for action in WRITES for key in (of_hub, of_account)):
        assert not may_use_table(TEAM, request)
        # The hub's own account can be a member, and have a team.
        assert not may_use_table(ACCOUNT, request, team_policy())


@pytest.mark.parametrize(
    "action",
    [
        "BatchWriteItem",
        "DeleteResourcePolicy",
        "DeleteTable",
        "ExportTableToPointInTime",
        "PartiQLDelete",
        "PartiQLSelect",
        "PutResourcePolicy",
        "Scan",
        "UpdateItem",
    ],
)
def test_no_other_call_reaches_the_table(action: str) -> None:
    assert not may_use_table(TEAM, on_keys(action, f"capacity#{TEAM}#{REGION}#group"))


def test_the_table_is_closed_by_default_to_strangers_and_to_roles_without_a_policy() -> None:
    def read(account: str) -> Request:
        return on_keys("GetItem", f"capacity#{account}#{REGION}#group")

    assert may_use_table(TEAM, read(TEAM), team_policy())
    assert Stack(organization_id=ORGANIZATION).system()["table"]["remediator"]["statements"] == []
    assert not may_use_table(TEAM, read(TEAM), team_access=False)
    assert not may_use_table(TEAM, read(TEAM), organization="o-another0001")
    unrelated = [{"Effect": "Allow", "Action": "ec2:DescribeVolumes", "Resource": "*"}]
    for account in (TEAM, ACCOUNT):
        assert not may_use_table(account, read(account), unrelated)


def test_with_team_access_no_two_accounts_share_an_invocation() -> None:
    for team_access, size in ((True, 1), (False, 10)):
        mappings = Stack(**HUB | {"team_access": team_access}).system()["mapping"].values()
        assert [mapping["batch_size"] for mapping in mappings] == [size] * 3


def test_sam_refuses_team_access_to_a_table_that_it_cannot_give_a_policy() -> None:
    assert Stack(**HUB).broken_rules() == []
    for stack in (Stack(team_access=True), Stack(**HUB, existing_table="kept")):
        assert stack.broken_rules() == ["TeamAccessNeedsOwnTable"]


@pytest.mark.parametrize("policy", [Policy.operator(), Policy(team_policy())], ids=["own", "team"])
def test_an_operator_can_neither_delete_nor_opt_in(policy: Policy) -> None:
    def tagging(action: str, key: str, value_now: str = "true") -> Request:
        now = {"aws:ResourceTag/remediator:cleanup": value_now}
        return Request(action, VOLUME, {"aws:TagKeys": [key], **now})

    assert policy.allows(tagging("ec2:CreateTags", "remediator:keep"))
    assert policy.allows(tagging("ec2:DeleteTags", "remediator:cleanup"))
    for request in (
        Request("ec2:DeleteVolume", VOLUME),
        Request("ec2:DeleteSnapshot", SNAPSHOT),
        Request("ec2:CreateVolume", SNAPSHOT),
        Request("ec2:RunInstances", INSTANCE),
        Request("ec2:ModifyInstanceAttribute", INSTANCE, {"ec2:Attribute": "UserData"}),
        Request("ec2:DeleteTags", VOLUME),
        tagging("ec2:CreateTags", "remediator:cleanup"),
        tagging("ec2:DeleteTags", "remediator:keep"),
        tagging("ec2:DeleteTags", "remediator:cleanup", "false"),
        on_keys("PutItem", f"volumes#{ACCOUNT}#{REGION}#heartbeat"),
    ):
        assert not policy.allows(request), request
    assert all(statement["Effect"] == "Allow" for statement in policy.statements)
