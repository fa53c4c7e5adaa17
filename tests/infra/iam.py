"""The deployment's IAM policies, and the IAM requests that a logged API call makes."""

from collections.abc import Iterator
from dataclasses import dataclass

from infra.evaluator import Request, is_allowed
from infra.sam import HERE, Stack
from sandbox import ACCOUNT, REGION, Json

TABLE = f"arn:aws:dynamodb:{HERE}:table/remediator"
TOPIC = f"arn:aws:sns:{HERE}:remediator-notices"
QUEUE = f"arn:aws:sqs:{HERE}:remediator-dead-letters"
VOLUME = f"arn:aws:ec2:{HERE}:volume/vol-1"
INSTANCE = f"arn:aws:ec2:{HERE}:instance/i-1"
SNAPSHOT = f"arn:aws:ec2:{REGION}::snapshot/snap-1"
CLUSTER = f"arn:aws:eks:{HERE}:cluster/prod"
NODEGROUP = f"arn:aws:eks:{HERE}:nodegroup/prod/workers/1"
GROUP = f"arn:aws:autoscaling:{HERE}:autoScalingGroup:1:autoScalingGroupName/web"
#: The resources that IAM checks for an action, or for any action of a service.
RESOURCES = {
    "autoscaling:ResumeProcesses": [GROUP],
    "autoscaling:UpdateAutoScalingGroup": [GROUP],
    "dynamodb": [TABLE],
    "ec2:CreateSnapshot": [VOLUME, SNAPSHOT],
    "ec2:CreateTags": [VOLUME],
    "ec2:CreateVolume": [VOLUME, SNAPSHOT],
    "ec2:DeleteSnapshot": [SNAPSHOT],
    "ec2:DeleteTags": [VOLUME],
    "ec2:DeleteVolume": [VOLUME],
    "ec2:ModifyInstanceAttribute": [INSTANCE, VOLUME],
    "ec2:ModifyVolume": [VOLUME],
    "ec2:RestoreVolumeFromRecycleBin": [VOLUME],
    "ec2:TerminateInstances": [INSTANCE],
    "eks:UpdateNodegroupConfig": [NODEGROUP],
    "events": [f"arn:aws:events:{HERE}:rule/remediator-volumes-tags"],
    "logs": [f"arn:aws:logs:{HERE}:log-group:/aws/lambda/remediator-capacity:log-stream:"],
    "rbin:GetRule": [f"arn:aws:rbin:{HERE}:rule/1"],
    "scheduler": [f"arn:aws:scheduler:{HERE}:schedule/default/remediator-volumes-sweep"],
    "sns": [TOPIC],
    "sqs": [QUEUE],
    "ssm:SendCommand": [INSTANCE],
}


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
    def read_only(cls, **variables: object) -> "Policy":
        arn = f"arn:aws:iam::{ACCOUNT}:policy/remediator-read-only-{REGION}"
        return cls(Stack(**variables).system()["policy"][arn]["statements"])

    @classmethod
    def operator(cls, **variables: object) -> "Policy":
        """Together with the read-only policy, as it is used."""
        arn = f"arn:aws:iam::{ACCOUNT}:policy/remediator-operator-{REGION}"
        own = Stack(**variables).system()["policy"][arn]["statements"]
        return cls([*own, *cls.read_only(**variables).statements])

    @property
    def granted(self) -> set[str]:
        allowing = (each for each in self.statements if each["Effect"] == "Allow")
        return {action for statement in allowing for action in statement["Action"]}

    def allows(self, request: Request) -> bool:
        return is_allowed(request, self.statements)


def tags_in(parameters: Json) -> dict[str, str]:
    specifications = parameters.get("TagSpecifications", [])
    return {tag["Key"]: tag["Value"] for each in specifications for tag in each["Tags"]}


def leading_keys(parameters: Json) -> list[str]:
    """The partition keys that a call to DynamoDB names."""
    if item := parameters.get("Item") or parameters.get("Key"):
        return [item["pk"]["S"]]
    if tables := parameters.get("RequestItems"):
        return sorted({key["pk"]["S"] for table in tables.values() for key in table["Keys"]})
    return [parameters["ExpressionAttributeValues"][":pk"]["S"]]


def requests_of(call: Json, resource_tags: dict[str, dict[str, str]]) -> Iterator[Request]:
    """The log does not have the tags of resources, so `resource_tags` gives them by ARN."""
    action, parameters = call["action"], call["parameters"]
    tags = tags_in(parameters)
    # No policy depends on the value of a new resource's tag. Equal requests are evaluated once.
    context: dict[str, str | list[str]] = {f"aws:RequestTag/{key}": "any" for key in tags}
    if action in ("ec2:CreateTags", "ec2:DeleteTags") and (changed := parameters.get("Tags")):
        context = {f"aws:RequestTag/{it['Key']}": it["Value"] for it in changed if "Value" in it}
        context["aws:TagKeys"] = [it["Key"] for it in changed]
    if action.startswith("dynamodb:"):
        context["dynamodb:LeadingKeys"] = leading_keys(parameters)
    if action == "ec2:ModifyInstanceAttribute":
        [attribute] = set(parameters) - {"InstanceId"}
        context["ec2:Attribute"] = attribute
    if action == "ssm:SendCommand":
        yield Request(action, f"arn:aws:ssm:{HERE}:document/{parameters['DocumentName']}")
        context["ssm:resourceTag/remediator:filesystem"] = "grow"
    for resource in RESOURCES.get(action) or RESOURCES.get(action.partition(":")[0], ["*"]):
        own = {f"aws:ResourceTag/{k}": v for k, v in resource_tags.get(resource, {}).items()}
        yield Request(action, resource.replace(REGION, call["region"]), context | own)
    if tags:
        created = VOLUME if action == "ec2:CreateVolume" else SNAPSHOT
        yield Request("ec2:CreateTags", created, {"ec2:CreateAction": action.partition(":")[2]})
