"""The hub and its members: SAM and CloudFormation against Terraform, and what each role may do."""

import json
import re
from pathlib import Path

import pytest

from infra.evaluator import Request
from infra.hub import HUB, MEMBER, ORGANIZATION, MemberStack, member_system_of
from infra.iam import GROUP, TABLE, TOPIC, VOLUME, Policy
from infra.module import Module, system_of
from infra.release import lay_out_release
from infra.sam import Stack
from infra.system import pascal
from sandbox import ACCOUNT, REGION, Json, Role, Sandbox, queues
from sandbox.calls import JOBS, READS, Caller
from sandbox.programs import ROOT
from templates import MEMBER_TEMPLATE

ENFORCING = {f"{job}_mode": "enforce" for job in JOBS}
MEMBERS: dict[str, Json] = {
    "the defaults": {},
    "one job off": {"capacity_mode": "off", "volumes_mode": "enforce", "email": "a@example.com"},
    "everything set": {
        "email": "a@example.com",
        "existing_topic_arn": TOPIC,
        **ENFORCING,
        "name": "ops",
        "karpenter_termination": True,
        "filesystem_growth": True,
        "recycle_bin_days": 0,
        "grace": "30d",
        "snapshot_retention": "90d",
        "max_deletes_per_day": 0,
        "operator_principal_arn": f"arn:aws:iam::{ACCOUNT}:role/on-call",
        "passable_role_arns": ["arn:aws:iam::*:role/nodes-*"],
        "reader_principal_arn": f"arn:aws:iam::{ACCOUNT}:role/sre",
        "verifier_principal_arn": f"arn:aws:iam::{ACCOUNT}:role/tester",
        "permissions_boundary_arn": f"arn:aws:iam::{ACCOUNT}:policy/boundary",
    },
}


def test_sam_and_terraform_deploy_the_same_hub(sandbox: Sandbox, tmp_path: Path) -> None:
    lay_out_release(tmp_path)
    module = Module(sandbox, tmp_path)
    module.configure(**HUB)
    module.terraform.run("apply", "-auto-approve", "-parallelism=40")
    for variables in (
        HUB,
        {"name": "ops", "organization_id": ORGANIZATION, "launches_mode": "off"},
    ):
        assert system_of(module.plan(**variables)) == Stack(**variables).system()


def test_cloudformation_and_terraform_deploy_the_same_member(sandbox: Sandbox) -> None:
    terraform = sandbox.terraform()
    (terraform.directory / "infra").symlink_to(ROOT / "infra")
    for name, variables in MEMBERS.items():
        inputs = {"source": "./infra/terraform/modules/member"}
        block = {"module": {"member": inputs | MEMBER | variables}}
        terraform.write(json.dumps(block), "main.tf.json")
        terraform.run("get")
        terraform.run("plan", "-out=saved.plan")
        plan = json.loads(terraform.show().read_text())
        first, second = (MemberStack(it, **variables).system() for it in (REGION, "eu-west-1"))
        # Roles are global, so a second stack that created them would fail.
        assert "role" not in second
        both = {kind: parts | second.get(kind, {}) for kind, parts in first.items()}
        assert member_system_of(plan) == both, name

    declared = plan["configuration"]["root_module"]["module_calls"]["member"]["module"]["variables"]
    parameters = MemberStack().template()["Parameters"]
    assert set(map(pascal, set(declared) - {"tags"})) == set(parameters)


@pytest.mark.parametrize(
    ("limit", "is_valid"), [("", True), (1, False), (2, True), (1000, True), (1001, False)]
)
def test_sam_refuses_a_concurrency_that_a_hubs_mapping_would(limit: object, is_valid: bool) -> None:
    hub = Stack(**HUB | {"reserved_concurrency": limit})
    assert hub.broken_rules() == ([] if is_valid else ["HubConcurrency"])
    assert Stack(reserved_concurrency=limit).broken_rules() == []


@pytest.mark.parametrize(
    ("organization", "is_forwarded", "is_allowed"),
    [
        (ORGANIZATION, "true", True),
        # PutTargets checks the policy, and may not supply the key.
        (ORGANIZATION, None, True),
        (ORGANIZATION, "false", False),
        ("o-another0001", "true", False),
        ("o-another0001", None, False),
    ],
)
def test_the_bus_takes_the_organizations_rules_and_no_direct_call(
    organization: str, is_forwarded: str | None, is_allowed: bool
) -> None:
    bus = f"arn:aws:events:{REGION}:{ACCOUNT}:event-bus/ops-hub"
    [statement] = Stack(**HUB).system()["policy"][bus]["statements"]
    assert statement.pop("Principal") == "*"
    context = {"aws:PrincipalOrgID": organization}
    context |= {"events:eventBusInvocation": is_forwarded} if is_forwarded else {}
    assert Policy([statement]).allows(Request("events:PutEvents", bus, context)) == is_allowed


def test_a_stack_set_can_deploy_the_member_template_as_it_is() -> None:
    template = MemberStack().template()
    assert "Transform" not in template
    assert len(MEMBER_TEMPLATE.read_bytes()) <= 51_200
    kinds = {resource["Type"] for resource in template["Resources"].values()}
    assert kinds == {
        "AWS::IAM::ManagedPolicy",
        "AWS::IAM::Role",
        "AWS::Events::Rule",
        "AWS::SNS::Subscription",
        "AWS::SNS::Topic",
        "AWS::Rbin::Rule",
        "AWS::SSM::Document",
    }


@pytest.mark.parametrize("job", JOBS)
def test_a_member_role_trusts_only_its_own_hub_function(job: str) -> None:
    role = Role({"Statement": MemberStack().system()["role"][f"remediator-member-{job}"]["trust"]})
    functions = Stack(organization_id=ORGANIZATION).system()["function"]
    trusted = []
    for name, function in functions.items():
        path, role_name = re.findall(r":role(/.*/)(.+)", function["role"])[0]
        for account in (ACCOUNT, "111122223333"):
            if role.trusts(Caller(job, role_name, name, account=account, path=path)):
                trusted.append((account, name))
    assert trusted == [(ACCOUNT, f"remediator-{job}")]


@pytest.mark.parametrize("job", JOBS)
def test_a_member_role_may_publish_to_the_members_topic_and_to_no_other(job: str) -> None:
    system, name = MemberStack(email="a@example.com").system(), f"remediator-member-{job}"
    role, own = system["role"][name], f"arn:aws:sns:{REGION}:{ACCOUNT}:remediator-member-notices"
    assert role["tags"]["remediator:topic"] == own
    [attached] = role["attached"]
    policy = Policy(system["policy"][attached.rpartition("/")[2]]["statements"])
    assert [policy.allows(Request("sns:Publish", it)) for it in (own, TOPIC)] == [True, False]
    assert MemberStack().system()["role"][name]["attached"] == []


@pytest.mark.parametrize("job", JOBS)
def test_a_member_in_observe_mode_has_no_right_to_write(job: str) -> None:
    role = MemberStack().system()["role"][f"remediator-member-{job}"]
    days = {"remediator:recycle-bin-days": "7"} if job == "volumes" else {}
    tags = {key: value for key, value in role["tags"].items() if value}
    assert tags == {"remediator:mode": "observe", **days}
    assert all(it.partition(":")[2].startswith(READS) for it in Policy(role["statements"]).granted)


@pytest.mark.parametrize("name", [*JOBS, "operator", "verify"])
def test_a_member_role_works_only_in_the_regions_that_are_served(name: str) -> None:
    system = MemberStack(**MEMBERS["everything set"]).system()
    role = system["role"][f"ops-member-{name}"]
    attached = system["policy"]["ops-member-team"]["statements"] if role["attached"] else []
    policy = Policy([*role["statements"], *attached])
    write = ("ec2:DeleteVolume", VOLUME)
    if name != "volumes":
        write = ("autoscaling:UpdateAutoScalingGroup", GROUP.replace("web", "ops-verify-1"))
    opted_in = {"aws:ResourceTag/remediator:launch": "repair"}
    for region, is_served in ((REGION, True), ("eu-west-1", True), ("ap-south-1", False)):
        context = opted_in | {"aws:RequestedRegion": region}
        for action, resource in (write, ("autoscaling:DescribeAutoScalingGroups", "*")):
            request = Request(action, resource.replace(REGION, region), context)
            assert policy.allows(request) == is_served, request
    prices = Request("pricing:GetProducts", "*", {"aws:RequestedRegion": "ap-south-1"})
    assert policy.allows(prices) == ("pricing:GetProducts" in policy.granted)


def test_a_member_stack_is_refused_in_a_region_that_its_roles_would_deny() -> None:
    assert "Default" not in MemberStack().template()["Parameters"]["Regions"]
    broken = [MemberStack(region).broken_rules() for region in (REGION, "eu-west-1", "ap-south-1")]
    assert broken == [[], [], ["RegionIsListed"]]


def test_every_policy_fits_in_iams_size_limits() -> None:
    def size(part: Json) -> int:
        document = {"Version": "2012-10-17", "Statement": part["statements"]}
        return len(json.dumps(document).replace(" ", ""))

    longest = {"name": "n" * 32}
    everything = MEMBERS["everything set"] | longest
    single = {key: everything[key] for key in (*ENFORCING, "passable_role_arns", "name")}
    for stack in (MemberStack(**everything), Stack(**single), Stack(**HUB | single)):
        system = stack.system()
        assert max(map(size, system["policy"].values())) <= 6144
        assert max(map(size, system["role"].values())) <= 10240


@pytest.mark.parametrize("job", JOBS)
def test_a_hub_role_assumes_one_role_in_the_organization_and_changes_nothing_itself(
    job: str,
) -> None:
    policy = Policy.of_role(job, "enforce", organization_id=ORGANIZATION)
    assert {it.partition(":")[0] for it in policy.granted}.isdisjoint({"ec2", "eks", "autoscaling"})

    def assumes(role: str, organization: str) -> bool:
        arn = f"arn:aws:iam::111122223333:role/remediator-member-{role}"
        return policy.allows(Request("sts:AssumeRole", arn, {"aws:ResourceOrgID": organization}))

    assert [other for other in JOBS if assumes(other, ORGANIZATION)] == [job]
    assert not assumes(job, "o-another0001")
    for kind, is_allowed in (("member", True), ("pause", False)):
        key = {"dynamodb:LeadingKeys": [f"{job}#organization#all#{kind}"]}
        assert policy.allows(Request("dynamodb:PutItem", TABLE, key)) == is_allowed


@pytest.mark.parametrize("job", JOBS)
def test_the_hub_takes_every_source_that_members_forward(job: str) -> None:
    hub, rules = Stack(organization_id=ORGANIZATION).system(), MemberStack().system()["rule"]
    forwarded = [rule for name, rule in rules.items() if f"-member-{job}-" in name]
    sources = {source for rule in forwarded for source in rule["pattern"]["source"]}
    taken = hub["rule"][f"remediator-{job}-events"]
    assert set(taken["pattern"]["source"]) == sources
    assert {rule["targets"][0][0].rpartition("/")[2] for rule in forwarded} == {taken["bus"]}
    # The sandbox's poller has a copy of the queue's settings.
    queue = hub["queue"][f"remediator-{job}"]
    assert queue["visibility"] == queues.VISIBILITY_TIMEOUT.total_seconds()
    assert queue["redrive"]["maxReceiveCount"] == queues.MAX_RECEIVES


def test_a_hub_names_the_document_that_its_members_create_in_each_region() -> None:
    hub = Stack(organization_id=ORGANIZATION, filesystem_growth=True).system()
    name = hub["function"]["remediator-volumes"]["settings"]["REMEDIATOR_FILESYSTEM_DOCUMENT"]
    member = MemberStack("eu-west-1", filesystem_growth=True).system()
    assert ("document" in hub, list(member["document"])) == (False, [f"eu-west-1/{name}"])


def test_every_setting_of_a_hub_is_deployed() -> None:
    source = (ROOT / "crates/core/src/organization/settings.rs").read_text()
    single, hub = (Stack(**it).system()["function"]["ops-volumes"] for it in ({"name": "ops"}, HUB))
    added = set(hub["settings"]) - set(single["settings"])
    assert added == set(re.findall(r'"(REMEDIATOR_\w+)"', source))
