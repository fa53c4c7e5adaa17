"""The inputs of a hub, and the member template as CloudFormation would deploy it."""

import json
from functools import cache
from typing import Any

from samtranslator.yaml_helper import yaml_parse

from infra.sam import Stack
from infra.system import System, pick, policy, recycle_bin_rule, ssm_document, statements
from sandbox import ACCOUNT, REGION, Json
from templates import MEMBER_TEMPLATE

ORGANIZATION = "o-sandbox0001"
HUB: Json = {
    "name": "ops",
    "organization_id": ORGANIZATION,
    "regions": [REGION, "eu-west-1"],
    "accounts": ["111122223333", "ou-ab12-cd34ef56"],
    "exclude_accounts": ["444455556666", "ou-ab12-ef56ab78"],
    "max_org_deletes_per_day": 7,
    "team_access": True,
    "reserved_concurrency": 5,
    "volumes_mode": "enforce",
}
MEMBER: Json = {"hub_account_id": ACCOUNT, "hub_region": REGION, "regions": ["eu-west-1"]}


@cache
def _template() -> Json:
    return dict(json.loads(json.dumps(yaml_parse(MEMBER_TEMPLATE.read_text()))))


class MemberStack(Stack):
    """One stack of the stack set. Keyword arguments are the Terraform module's variables."""

    def __init__(self, region: str = REGION, **variables: Any) -> None:
        super().__init__(**MEMBER | variables)
        self.values["AWS::Region"] = self.region = region

    def template(self) -> Json:
        return _template()

    def _part(self, logical: str, resource: Json) -> tuple[str, str, Json]:
        p = self.resolve(resource["Properties"])
        if resource["Type"] == "AWS::Events::Rule":
            targets = [(each["Arn"], each["RoleArn"]) for each in p["Targets"]]
            rule = {"pattern": p["EventPattern"], "targets": targets}
            return "rule", f"{self.region}/{p['Name']}", rule
        kind, name, part = super()._part(logical, resource)
        if kind in ("topic", "subscription"):
            return kind, name, part
        if kind == "policy":
            return kind, p["ManagedPolicyName"], part
        if kind == "document":
            return kind, f"{self.region}/{p['Name']}", part
        if kind == "recycle bin":
            return kind, self.region, part
        tags = {tag["Key"]: str(tag["Value"]) for tag in p.get("Tags", [])}
        return "role", p["RoleName"], part | {"tags": tags}


def member_system_of(plan: Json) -> System:
    """The Terraform module's plan, in the form of `MemberStack.system`."""

    def planned(kind: str) -> list[Json]:
        return [it["change"]["after"] for it in plan["resource_changes"] if it["type"] == kind]

    handled = ("iam_role", "iam_role_policy", "cloudwatch_event_rule", "cloudwatch_event_target")
    kinds = {it["type"].removeprefix("aws_") for it in plan["resource_changes"]}
    optional = {"rbin_rule", "ssm_document", "sns_topic", "sns_topic_subscription"}
    assert kinds - {*optional, "iam_role_policy_attachment"} == {*handled, "iam_policy"}
    policies = {each["role"]: each["policy"] for each in planned("aws_iam_role_policy")}
    targets = {(it["region"], it["rule"]): it for it in planned("aws_cloudwatch_event_target")}
    system: System = {"role": {}, "rule": {}}
    system["policy"] = {it["name"]: policy(it["policy"]) for it in planned("aws_iam_policy")}
    attachments = planned("aws_iam_role_policy_attachment")
    for role in planned("aws_iam_role"):
        system["role"][role["name"]] = {
            "trust": statements([role["assume_role_policy"]]),
            "statements": statements([policies[role["name"]]]),
            "attached": [it["policy_arn"] for it in attachments if it["role"] == role["name"]],
            "boundary": role["permissions_boundary"],
            "tags": role["tags"] or {},
        }
    for rule in planned("aws_cloudwatch_event_rule"):
        target = targets[rule["region"], rule["name"]]
        system["rule"][f"{rule['region']}/{rule['name']}"] = {
            "pattern": json.loads(rule["event_pattern"]),
            "targets": [(target["arn"], target["role_arn"])],
        }
    for it in planned("aws_ssm_document"):
        system.setdefault("document", {})[f"{it['region']}/{it['name']}"] = ssm_document(it)
    for topic in planned("aws_sns_topic"):
        system["topic"] = {topic["name"]: pick(topic, "kms_master_key_id")}
    for each in planned("aws_sns_topic_subscription"):
        system["subscription"] = {each["endpoint"]: pick(each, "topic_arn protocol")}
    for rule in planned("aws_rbin_rule"):
        kind, _, part = recycle_bin_rule(rule, rule["retention_period"][0])
        system.setdefault(kind, {})[rule["region"]] = part
    return system
