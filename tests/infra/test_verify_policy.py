"""The policies for `remediator verify` against the calls of a whole run in a hub's member."""

import json
from collections.abc import Iterator

import pytest

from e2e.helpers.verify import Deployed, deploy, results
from infra.evaluator import Request
from infra.hub import ORGANIZATION, MemberStack
from infra.iam import GROUP, INSTANCE, NODEGROUP, SNAPSHOT, TABLE, TOPIC, VOLUME, Policy, tags_in
from infra.sam import HERE, Stack
from infra.test_calls import is_write
from sandbox import ACCOUNT, REGION, Call, Json, Sandbox
from sandbox.service import tags_of

Context = dict[str, str | list[str]]

EC2 = f"arn:aws:ec2:{HERE}"
TEMPLATE, INTERFACE = f"{EC2}:launch-template/lt-1", f"{EC2}:network-interface/eni-1"
IMAGE = f"arn:aws:ec2:{REGION}::image/ami-1"
ARNS = {"i": INSTANCE, "vol": VOLUME, "snap": SNAPSHOT, "lt": TEMPLATE}
CREATES = {
    "instance": INSTANCE,
    "volume": VOLUME,
    "snapshot": SNAPSHOT,
    "launch-template": TEMPLATE,
}
#: Rights that no call names, because AWS checks them during another call.
CHECKED_BY_AWS = {"autoscaling:CreateOrUpdateTags", "iam:CreateServiceLinkedRole", "kms:*"}
CHECKED_BY_AWS |= {"cloudwatch:TagResource", "sqs:TagQueue"}


def verify_policy(**variables: object) -> Policy:
    arn = f"arn:aws:iam::{ACCOUNT}:policy/remediator-verify-{REGION}"
    return Policy(Stack(**variables).system()["policy"][arn]["statements"])


def with_read_only(**variables: object) -> Policy:
    return Policy(verify_policy(**variables).statements + Policy.read_only(**variables).statements)


def member_policy() -> Policy:
    stack = MemberStack(verifier_principal_arn=f"arn:aws:iam::{ACCOUNT}:role/tester")
    return Policy(stack.system()["role"]["remediator-member-verify"]["statements"])


def tagged(prefix: str, tags: dict[str, str]) -> Context:
    return {f"aws:{prefix}Tag/{key}": value for key, value in tags.items()}


def launch_requests(settings: Json) -> Iterator[Request]:
    """What EC2 authorises for a launch, and Auto Scaling for a caller that names a template."""
    is_public = settings["NetworkInterfaces"][0].get("AssociatePublicIpAddress", True)
    action = "ec2:RunInstances"
    yield Request(action, INTERFACE, {"ec2:AssociatePublicIpAddress": json.dumps(is_public)})
    yield from (Request(action, f"{EC2}:{it}") for it in ("subnet/s-1", "security-group/sg-1"))
    yield Request(action, IMAGE, {"ec2:Owner": "amazon"})
    yield from creation_requests("RunInstances", settings)
    if profile := settings.get("IamInstanceProfile"):
        yield Request("iam:PassRole", f"arn:aws:iam::{ACCOUNT}:role/{profile['Name']}")


def creation_requests(action: str, params: Json) -> Iterator[Request]:
    for each in params.get("TagSpecifications", []):
        resource = CREATES[each["ResourceType"]]
        context = tagged("Request", tags_in({"TagSpecifications": [each]}))
        yield Request(f"ec2:{action}", resource, context)
        yield Request("ec2:CreateTags", resource, context | {"ec2:CreateAction": action})


def ec2_requests(deployed: Deployed, call: Call) -> Iterator[Request]:
    """One for each resource that the call names, with the tags that it has now."""
    region, params = deployed.region, call.params
    known = region.ec2.instances | region.ebs.volumes | region.snapshots.all | region.templates.all
    keys = ("InstanceId", "VolumeId", "SnapshotId", "LaunchTemplateId")
    named = [params[key] for key in keys if key in params]
    for key in named + params.get("Resources", []) + params.get("InstanceIds", []):
        own = tagged("Resource", tags_of(known.get(key, {})))
        yield Request(call.name, ARNS[key.partition("-")[0]], own)
    if call.action == "RunInstances":
        yield from launch_requests(params)
    else:
        yield from creation_requests(call.action, params)


def requests_of(deployed: Deployed, call: Call) -> Iterator[Request]:
    params, action = call.params, call.name
    match call.service:
        case "ec2" if call.is_write:
            yield from ec2_requests(deployed, call)
        case "autoscaling" if call.is_write:
            yield Request(action, GROUP.removesuffix("web") + params["AutoScalingGroupName"])
            if "LaunchTemplate" in params:
                template = deployed.region.templates.find(params["LaunchTemplate"])
                yield Request("ec2:RunInstances", TEMPLATE, tagged("Resource", tags_of(template)))
                yield from launch_requests(template["Versions"]["1"]["LaunchTemplateData"])
        case "eks" if call.is_write:
            tags = deployed.region.eks.get("staging", "idle")["tags"]
            yield Request(action, NODEGROUP, tagged("Resource", tags))
        case "dynamodb":
            item = params.get("Item") or params.get("Key")
            yield Request(
                action, TABLE, {"dynamodb:LeadingKeys": [item["pk"]["S"]]} if item else {}
            )
        case "sns":
            endpoint: Context = {"sns:Endpoint": params["Endpoint"]} if "Endpoint" in params else {}
            yield Request(action, TOPIC, endpoint)
        case "sqs":
            name = params.get("QueueName") or params["QueueUrl"].rpartition("/")[2]
            yield Request(action, f"arn:aws:sqs:{HERE}:{name}")
        case "cloudwatch":
            name = params.get("AlarmName") or params["AlarmNames"][0]
            yield Request(action, f"arn:aws:cloudwatch:{HERE}:alarm:{name}")
        case "sts":
            if call.action == "AssumeRole":
                yield Request(action, f"arn:aws:iam::{ACCOUNT}:role/remediator-member-verify")
        case _:
            yield Request(action, "*")


@pytest.fixture(scope="module")
def made(running_sandbox: Sandbox) -> dict[bool, list[Request]]:
    """The requests of the member's role under `True`, and the caller's own under `False`."""
    running_sandbox.reset()
    deployed = deploy(running_sandbox, hub=True)
    deployed.nodegroup({"remediator-verify": "true"})
    deployed.instance_profile()
    requests: dict[bool, dict[str, Request]] = {True: {}, False: {}}

    def note(call: Call) -> None:
        requests[call.caller.is_assumed] |= {repr(it): it for it in requests_of(deployed, call)}

    running_sandbox.faults.run("*", note, caller="cli")
    run = deployed.finish()
    running_sandbox.check()
    assert (run.code, results(run, "refuted"), results(run, "not-checked")) == (0, {}, {})
    assert deployed.leftovers() == []
    assert deployed.region.account not in run.stdout
    return {is_member: list(each.values()) for is_member, each in requests.items()}


def denied(policy: Policy, requests: list[Request]) -> set[str]:
    return {f"{it.action} on {it.resource}" for it in requests if not policy.allows(it)}


def test_the_policies_allow_every_call(made: dict[bool, list[Request]]) -> None:
    assert denied(member_policy(), made[True]) == set()
    assert denied(with_read_only(organization_id=ORGANIZATION), made[False]) == set()
    single = [it for it in made[True] + made[False] if it.action != "sts:AssumeRole"]
    assert denied(with_read_only(), single) == set()


def test_the_policy_allows_no_write_that_the_command_never_made(
    made: dict[bool, list[Request]],
) -> None:
    granted = filter(is_write, verify_policy(organization_id=ORGANIZATION).granted)
    unused = set(granted) - {it.action for it in made[True] + made[False]}
    assert {"kms:*" if it.startswith("kms:") else it for it in unused} == CHECKED_BY_AWS


def test_the_policy_changes_nothing_that_the_command_did_not_create() -> None:
    ours = tagged("Request", {"remediator-verify": "remediator"})
    theirs = tagged("Resource", {"Name": "data"}) | ours
    others = [
        *(Request(f"ec2:{it}", VOLUME, theirs) for it in ("DeleteVolume", "CreateSnapshot")),
        *(Request(f"ec2:{it}", VOLUME, theirs) for it in ("AttachVolume", "CreateTags")),
        *(Request(f"ec2:{it}", SNAPSHOT, theirs) for it in ("DeleteSnapshot", "CreateVolume")),
        Request("ec2:TerminateInstances", INSTANCE, theirs),
        Request("ec2:RunInstances", INTERFACE, {"ec2:AssociatePublicIpAddress": "true"}),
        Request("iam:PassRole", f"arn:aws:iam::{ACCOUNT}:role/node"),
        Request("autoscaling:DeleteAutoScalingGroup", GROUP),
        Request("eks:UpdateNodegroupConfig", NODEGROUP),
        Request("lambda:InvokeFunction", f"arn:aws:lambda:{HERE}:function:remediator-volumes"),
        Request("dynamodb:DeleteItem", TABLE, {"dynamodb:LeadingKeys": ["volumes#1#r#pause"]}),
        Request("sns:Subscribe", TOPIC, {"sns:Endpoint": "ana@example.com"}),
        Request("sqs:DeleteQueue", f"arn:aws:sqs:{HERE}:remediator-dead-letters"),
    ]
    for policy in (with_read_only(), member_policy()):
        assert [request for request in others if policy.allows(request)] == []


def test_the_policy_fits_in_a_managed_policy_with_the_longest_name() -> None:
    name = "n" * 32
    policies = Stack(name=name, organization_id=ORGANIZATION).system()["policy"]
    statements = policies[f"arn:aws:iam::{ACCOUNT}:policy/{name}-verify-{REGION}"]["statements"]
    text = json.dumps({"Version": "2012-10-17", "Statement": statements}, separators=(",", ":"))
    longest = text.replace(REGION, "us-northwest-10").replace("arn:aws:", "arn:aws-us-gov:")
    assert len(longest) <= 6144
