"""The SAM template as CloudFormation would deploy it, for given parameters."""

import json
import re
from collections import defaultdict
from functools import cache
from typing import Any

from infra.system import (
    ALARM,
    BUCKET,
    EXPRESSION,
    FUNCTION,
    KEY,
    MAPPING,
    METRIC,
    PUBLIC_ACCESS,
    QUEUE_URL,
    RETRY,
    SELECTOR,
    TRAIL,
    VPC,
    System,
    pascal,
    pick,
    policy,
    recycle_bin_rule,
    resource_policy,
    statements,
)
from sandbox import ACCOUNT, REGION, Json
from transform_sam import transform

NO_VALUE = object()
HERE = f"{REGION}:{ACCOUNT}"
#: The property that names a resource, and the ARN of one with that name.
NAMING = {
    "AWS::DynamoDB::Table": ("TableName", f"dynamodb:{HERE}:table/{{}}"),
    "AWS::Events::EventBus": ("Name", f"events:{HERE}:event-bus/{{}}"),
    "AWS::Events::Rule": ("Name", f"events:{HERE}:rule/{{}}"),
    "AWS::Lambda::Function": ("FunctionName", f"lambda:{HERE}:function:{{}}"),
    "AWS::Logs::LogGroup": ("LogGroupName", f"logs:{HERE}:log-group:{{}}:*"),
    "AWS::SNS::Topic": ("TopicName", f"sns:{HERE}:{{}}"),
    "AWS::SQS::Queue": ("QueueName", f"sqs:{HERE}:{{}}"),
}

template = cache(transform)


class Stack:
    """Keywords are the Terraform module's variables."""

    def __init__(self, **variables: Any) -> None:
        declared = self.template()["Parameters"]
        self.values = {name: parameter.get("Default") for name, parameter in declared.items()}
        for name, value in variables.items():
            is_text = declared[pascal(name)]["Type"] == "String" and not isinstance(value, str)
            self.values[pascal(name)] = json.dumps(value) if is_text else value
        for name in (name for name in declared if declared[name]["Type"] == "CommaDelimitedList"):
            self.values[name] = self.values[name] or [""]
        self.values |= {
            "AWS::AccountId": ACCOUNT,
            "AWS::NoValue": NO_VALUE,
            "AWS::Partition": "aws",
            "AWS::Region": REGION,
            "AWS::URLSuffix": "amazonaws.com",
        }

    def template(self) -> Json:
        return template()

    def resolve(self, value: Any) -> Any:
        """Evaluates the intrinsic functions."""
        if isinstance(value, list):
            return [item for item in map(self.resolve, value) if item is not NO_VALUE]
        match value:
            case {"Ref": name}:
                return self.values[name] if name in self.values else self._attribute(name, "Ref")
            case {"Fn::GetAtt": [name, attribute]}:
                return self._attribute(name, attribute)
            case {"Fn::If": [condition, yes, no]}:
                return self.resolve(yes if self._holds(condition) else no)
            case {"Fn::Equals": [left, right]}:
                return self.resolve(left) == self.resolve(right)
            case {"Fn::And": operands}:
                return all(self.resolve(operands))
            case {"Fn::Or": operands}:
                return any(self.resolve(operands))
            case {"Fn::Contains": [items, item]}:
                return self.resolve(item) in self.resolve(items)
            case {"Condition": str(condition)}:
                return self._holds(condition)
            case {"Fn::Not": [operand]}:
                return not self.resolve(operand)
            case {"Fn::Join": [separator, items]}:
                return separator.join(self.resolve(items))
            case {"Fn::Split": [separator, text]}:
                return self.resolve(text).split(separator)
            case {"Fn::Sub": str(text)}:
                return self._substitute(text, {})
            case {"Fn::Sub": [text, own]}:
                return self._substitute(text, own)
            case dict():
                resolved = {key: self.resolve(item) for key, item in value.items()}
                return {key: item for key, item in resolved.items() if item is not NO_VALUE}
        return value

    def broken_rules(self) -> list[str]:
        """The rules for which CloudFormation would refuse these parameters."""
        return [
            name
            for name, rule in self.template()["Rules"].items()
            if self.resolve(rule.get("RuleCondition", True))
            and not all(self.resolve(each["Assert"]) for each in rule["Assertions"])
        ]

    def _holds(self, condition: str) -> bool:
        return bool(self.resolve(self.template()["Conditions"][condition]))

    def _exists(self, resource: Json) -> bool:
        return "Condition" not in resource or self._holds(resource["Condition"])

    def _substitute(self, text: str, own: Json) -> str:
        def value(match: re.Match[str]) -> str:
            name = match[1]
            reference = {"Fn::GetAtt": name.split(".")} if "." in name else {"Ref": name}
            return str(self.resolve(own.get(name, reference)))

        return re.sub(r"\$\{([^}]+)\}", value, text)

    def _attribute(self, logical: str, attribute: str) -> str:
        resource = self.template()["Resources"][logical]
        assert self._exists(resource), f"{logical} is referred to, and is not deployed"
        kind = resource["Type"]
        if kind == "AWS::KMS::Key":
            return KEY
        if kind == "AWS::S3::Bucket":
            return f"arn:aws:s3:::{BUCKET}" if attribute == "Arn" else BUCKET
        if kind.startswith("AWS::IAM::"):
            # CloudFormation generates these names. Use the Terraform module's names instead.
            *words, noun = re.findall(r"[A-Z][a-z]+", logical)
            name = "-".join([self.values["Name"], *words, REGION]).lower()
            name = self.resolve(resource["Properties"].get("RoleName", name))
            name = self.resolve(resource["Properties"].get("ManagedPolicyName", name))
            path = self.resolve(resource["Properties"]).get("Path", "/") if noun == "Role" else "/"
            return f"arn:aws:iam::{ACCOUNT}:{noun.lower()}{path}{name}"
        naming, arn = NAMING[kind]
        name = str(self.resolve(resource["Properties"][naming]))
        if kind == "AWS::SQS::Queue" and attribute == "Ref":
            return QUEUE_URL + name
        is_arn = attribute == "Arn" or kind == "AWS::SNS::Topic"
        return f"arn:aws:{arn.format(name)}" if is_arn else name

    def system(self) -> System:
        system: System = defaultdict(dict)
        for logical, resource in self.template()["Resources"].items():
            if self._exists(resource):
                kind, name, part = self._part(logical, resource)
                system[kind][name] = part
        return dict(system)

    def _part(self, logical: str, resource: Json) -> tuple[str, str, Json]:
        p = self.resolve(resource["Properties"])
        match resource["Type"].removeprefix("AWS::"):
            case "Lambda::Function":
                same = pick(p, FUNCTION)
                own = {
                    "settings": {k: str(v) for k, v in p["Environment"]["Variables"].items()},
                    "dead_letters": p["DeadLetterConfig"]["TargetArn"],
                    "vpc": [pick(p["VpcConfig"], VPC)] if "VpcConfig" in p else [],
                    "concurrency": int(p.get("ReservedConcurrentExecutions", -1)),
                }
                return "function", p["FunctionName"], same | own
            case "Lambda::Permission":
                return "permission", p["SourceArn"], pick(p, "function_name action principal")
            case "Events::Rule":
                targets = [(each["Arn"], each["DeadLetterConfig"]["Arn"]) for each in p["Targets"]]
                own = {"bus": p.get("EventBusName", "default"), "state": p.get("State", "ENABLED")}
                return "rule", p["Name"], own | {"pattern": p["EventPattern"], "targets": targets}
            case "Events::EventBus":
                return "bus", p["Name"], {}
            case "Events::EventBusPolicy":
                return resource_policy({"Statement": [p["Statement"] | {"Sid": p["StatementId"]}]})
            case "Lambda::EventSourceMapping":
                own = {"maximum_concurrency": int(p["ScalingConfig"]["MaximumConcurrency"])}
                return "mapping", p["EventSourceArn"], own | pick(p, MAPPING)
            case "Scheduler::Schedule":
                target = p["Target"]
                own = {
                    "expression": p["ScheduleExpression"],
                    "dead_letters": target["DeadLetterConfig"]["Arn"],
                }
                own |= pick(target, "arn role_arn input") | pick(target["RetryPolicy"], RETRY)
                return "schedule", p["Name"], own
            case "IAM::Role":
                own = {
                    "trust": statements([p["AssumeRolePolicyDocument"]]),
                    "statements": statements(each["PolicyDocument"] for each in p["Policies"]),
                    "attached": p.get("ManagedPolicyArns", []),
                    "boundary": p.get("PermissionsBoundary"),
                }
                return "role", self._attribute(logical, "Arn"), own
            case "IAM::ManagedPolicy":
                return "policy", self._attribute(logical, "Ref"), policy(p["PolicyDocument"])
            case "KMS::Key":
                return "key", KEY, policy(p["KeyPolicy"]) | pick(p, "enable_key_rotation")
            case "SNS::TopicPolicy" | "SQS::QueuePolicy" | "S3::BucketPolicy":
                return resource_policy(p["PolicyDocument"])
            case "SNS::Topic":
                return "topic", p["TopicName"], pick(p, "kms_master_key_id")
            case "SNS::Subscription":
                return "subscription", p["Endpoint"], pick(p, "topic_arn protocol")
            case "SQS::Queue":
                own = {
                    "seconds": p["MessageRetentionPeriod"],
                    "visibility": p.get("VisibilityTimeout", 30),
                    "redrive": p.get("RedrivePolicy"),
                }
                return "queue", p["QueueName"], own | pick(p, "sqs_managed_sse_enabled")
            case "DynamoDB::Table":
                own = {
                    "keys": [key["AttributeName"] for key in p["KeySchema"]],
                    "ttl": pick(p["TimeToLiveSpecification"], "attribute_name enabled"),
                    "recovery": p["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"],
                    "statements": statements(p.get("ResourcePolicy", {}).values()),
                }
                return "table", p["TableName"], own | pick(p, "billing_mode")
            case "Logs::LogGroup":
                return "logs", p["LogGroupName"], pick(p, "retention_in_days")
            case "CloudWatch::Alarm":
                return "alarm", p["AlarmName"], _alarm_input(p) | pick(p, ALARM)
            case "CloudWatch::Dashboard":
                return "dashboard", p["DashboardName"], json.loads(p["DashboardBody"])
            case "S3::Bucket":
                [rule] = p["LifecycleConfiguration"]["Rules"]
                blocks = pick(p["PublicAccessBlockConfiguration"], PUBLIC_ACCESS)
                return "bucket", BUCKET, blocks | {"days": rule["ExpirationInDays"]}
            case "SSM::Document":
                return "document", p["Name"], pick(p, "document_type content")
            case "Rbin::Rule":
                return recycle_bin_rule(p, p["RetentionPeriod"])
            case "CloudTrail::Trail":
                own = {"selectors": [pick(each, SELECTOR) for each in p["EventSelectors"]]}
                return "trail", p["TrailName"], own | {"logging": p["IsLogging"]} | pick(p, TRAIL)
        raise AssertionError(f"{resource['Type']} is not compared with the module")


def _alarm_input(alarm: Json) -> Json:
    """An alarm's metric, and the expression over it if there is one."""
    metric, math = alarm, {}
    if "Metrics" in alarm:
        expression, source = alarm["Metrics"]
        stat = source["MetricStat"]
        metric = stat | stat["Metric"] | {"Statistic": stat["Stat"]}
        math = pick(expression, EXPRESSION) | {"source": pick(source, "id return_data")}
    dimensions = {each["Name"]: each["Value"] for each in metric["Dimensions"]}
    return pick(metric, METRIC) | {"dimensions": dimensions} | math
