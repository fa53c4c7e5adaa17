"""The part of IAM's evaluation that our policies use, and the requests that a logged call makes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from infra.sam import HERE, Stack
from infra.system import as_list
from sandbox import ACCOUNT, REGION, Json

TABLE = f"arn:aws:dynamodb:{HERE}:table/remediator"
TOPIC = f"arn:aws:sns:{HERE}:remediator-notices"
VOLUME = f"arn:aws:ec2:{HERE}:volume/vol-1"
INSTANCE = f"arn:aws:ec2:{HERE}:instance/i-1"
SNAPSHOT = f"arn:aws:ec2:{REGION}::snapshot/snap-1"
NODEGROUP = f"arn:aws:eks:{HERE}:nodegroup/prod/workers/1"
GROUP = f"arn:aws:autoscaling:{HERE}:autoScalingGroup:1:autoScalingGroupName/web"
#: What IAM checks a call against, by action or else by service.
RESOURCES = {
    "autoscaling:ResumeProcesses": [GROUP],
    "autoscaling:UpdateAutoScalingGroup": [GROUP],
    "dynamodb": [TABLE],
    "ec2:CreateSnapshot": [VOLUME, SNAPSHOT],
    "ec2:DeleteSnapshot": [SNAPSHOT],
    "ec2:DeleteVolume": [VOLUME],
    "ec2:ModifyInstanceAttribute": [INSTANCE, VOLUME],
    "ec2:ModifyVolume": [VOLUME],
    "eks:UpdateNodegroupConfig": [NODEGROUP],
    "events": [f"arn:aws:events:{HERE}:rule/remediator-volumes-tags"],
    "scheduler": [f"arn:aws:scheduler:{HERE}:schedule/default/remediator-volumes-sweep"],
    "sns": [TOPIC],
    "sqs": [f"arn:aws:sqs:{HERE}:remediator-dead-letters"],
    "ssm": [f"arn:aws:ssm:{REGION}::parameter/aws/service/image"],
}


@dataclass
class Request:
    action: str
    resource: str
    context: dict[str, str] = field(default_factory=dict)


@dataclass
class Policy:
    statements: list[Json]

    @classmethod
    def of_role(cls, job: str, mode: str, **variables: object) -> "Policy":
        system = Stack(**{f"{job}_mode": mode}, **variables).system()
        role = system["role"][system["function"][f"remediator-{job}"]["role"]]
        attached = (system["policy"][arn]["statements"] for arn in role["attached"])
        return cls([*role["statements"], *(each for policy in attached for each in policy)])

    @classmethod
    def read_only(cls) -> "Policy":
        arn = f"arn:aws:iam::{ACCOUNT}:policy/remediator-read-only-{REGION}"
        return cls(Stack().system()["policy"][arn]["statements"])

    @property
    def granted(self) -> set[str]:
        allowing = (each for each in self.statements if each["Effect"] == "Allow")
        return {action for statement in allowing for action in statement["Action"]}

    def allows(self, request: Request) -> bool:
        return {each["Effect"] for each in self.statements if _applies(each, request)} == {"Allow"}


def _applies(statement: Json, request: Request) -> bool:
    return (
        any(fnmatchcase(request.action, action) for action in statement["Action"])
        and any(fnmatchcase(request.resource, resource) for resource in statement["Resource"])
        and all(
            _holds(operator, request.context.get(key), as_list(wanted))
            for operator, keys in statement.get("Condition", {}).items()
            for key, wanted in keys.items()
        )
    )


def _holds(operator: str, value: str | None, wanted: list[str]) -> bool:
    if operator == "Null":
        return (value is None) == (wanted == ["true"])
    if value is None:
        return operator.startswith("ForAllValues:")
    match operator.rpartition(":")[2]:
        case "StringEquals":
            return value in wanted
        case "StringEqualsIgnoreCase":
            return value.lower() in map(str.lower, wanted)
        case "StringLike":
            return any(fnmatchcase(value, pattern) for pattern in wanted)
    raise AssertionError(f"the operator {operator} is not modelled")


def tags_in(parameters: Json) -> dict[str, str]:
    specifications = parameters.get("TagSpecifications", [])
    return {tag["Key"]: tag["Value"] for each in specifications for tag in each["Tags"]}


def requests_of(action: str, parameters: Json, snapshot_tags: dict[str, str]) -> Iterator[Request]:
    """The log has no resource's tags. Only a snapshot is taken to have any."""
    tags = tags_in(parameters)
    context = {f"aws:RequestTag/{key}": value for key, value in tags.items()}
    if item := parameters.get("Item") or parameters.get("Key"):
        context["dynamodb:LeadingKeys"] = item["pk"]["S"]
    if action == "ec2:DeleteSnapshot":
        context |= {f"aws:ResourceTag/{key}": value for key, value in snapshot_tags.items()}
    if action == "ec2:ModifyInstanceAttribute":
        [attribute] = set(parameters) - {"InstanceId"}
        context["ec2:Attribute"] = attribute
    for resource in RESOURCES.get(action) or RESOURCES.get(action.partition(":")[0], ["*"]):
        yield Request(action, resource, context)
    if tags:
        yield Request("ec2:CreateTags", SNAPSHOT, {"ec2:CreateAction": action.partition(":")[2]})
