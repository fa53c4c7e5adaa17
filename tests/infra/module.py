"""The Terraform module, applied to the sandbox or planned there."""

import json
from collections import defaultdict
from pathlib import Path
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
    pick,
    policy,
    recycle_bin_rule,
    resource_policy,
    ssm_document,
    statements,
)
from sandbox import Json, Sandbox

#: These resources are compared as a part of the resource that they belong to.
FOLDED = (
    "cloudwatch_event_target",
    "dynamodb_resource_policy",
    "iam_role_policy",
    "iam_role_policy_attachment",
    "s3_bucket_lifecycle_configuration",
    "s3_bucket_public_access_block",
)


class Module:
    """Keyword arguments are the module's variables."""

    def __init__(self, sandbox: Sandbox, release: Path) -> None:
        self.terraform = sandbox.terraform()
        for directory in ("infra", "dist"):
            (self.terraform.directory / directory).symlink_to(release / directory)
        # The trail is only ever planned, so its bucket needs a name that is known beforehand.
        # To read a bucket, the provider puts the account's id before the endpoint's host, and that
        # is no longer loopback.
        named = {"aws_s3_bucket": {"trail": {"bucket": BUCKET, "bucket_prefix": None}}}
        self.terraform.write(json.dumps({"resource": named}), "infra/terraform/override.tf.json")

    def configure(self, **variables: Any) -> None:
        block = {"module": {"remediator": {"source": "./infra/terraform", **variables}}}
        self.terraform.write(json.dumps(block), "main.tf.json")
        self.terraform.run("get")

    def plan(self, **variables: Any) -> Json:
        """Call this after an apply. It does not refresh, because moto omits some attributes."""
        self.configure(**variables)
        self.terraform.run("plan", "-refresh=false", "-out=saved.plan")
        plan: Json = json.loads(self.terraform.show().read_text())
        return plan


def system_of(plan: Json) -> System:
    text = json.dumps(plan["resource_changes"])
    for change in plan["resource_changes"]:
        if change["type"] == "aws_kms_key" and change["change"]["after"]:
            text = text.replace(change["change"]["after"]["arn"], KEY)
        if change["type"] == "aws_sqs_queue" and (queue := change["change"]["after"]):
            text = text.replace(queue["url"], QUEUE_URL + queue["name"])
    resources: dict[str, list[Json]] = defaultdict(list)
    for change in json.loads(text):
        if change["mode"] == "managed" and change["change"]["after"]:
            resources[change["type"].removeprefix("aws_")].append(change["change"]["after"])

    system: System = defaultdict(dict)
    for resource_type in set(resources) - set(FOLDED):
        for values in resources[resource_type]:
            kind, name, part = _part(resource_type, values, resources)
            system[kind][name] = part
    return dict(system)


def _part(resource_type: str, v: Json, others: dict[str, list[Json]]) -> tuple[str, str, Json]:
    def belonging(other: str, key: str) -> list[Json]:
        return [each for each in others[other] if each[key] == v["name"]]

    match resource_type:
        case "lambda_function":
            own = {
                "settings": v["environment"][0]["variables"],
                "dead_letters": v["dead_letter_config"][0]["target_arn"],
                "vpc": [pick(each, VPC) for each in v["vpc_config"]],
                "concurrency": v["reserved_concurrent_executions"],
            }
            return "function", v["function_name"], own | pick(v, FUNCTION)
        case "lambda_permission":
            return "permission", v["source_arn"], pick(v, "function_name action principal")
        case "cloudwatch_event_rule":
            targets = belonging("cloudwatch_event_target", "rule")
            own = {"targets": [(t["arn"], t["dead_letter_config"][0]["arn"]) for t in targets]}
            own |= {"bus": v["event_bus_name"], "state": v["state"]}
            return "rule", v["name"], own | {"pattern": json.loads(v["event_pattern"])}
        case "cloudwatch_event_bus":
            return "bus", v["name"], {}
        case "cloudwatch_event_bus_policy":
            return resource_policy(v["policy"])
        case "lambda_event_source_mapping":
            own = pick(v["scaling_config"][0], "maximum_concurrency")
            # After an apply, the provider has the function's ARN in place of its name.
            name = {"function_name": v["function_name"].rpartition(":")[2]}
            return "mapping", v["event_source_arn"], own | pick(v, MAPPING) | name
        case "scheduler_schedule":
            [target] = v["target"]
            own = {
                "expression": v["schedule_expression"],
                "dead_letters": target["dead_letter_config"][0]["arn"],
            }
            own |= pick(target, "arn role_arn input") | pick(target["retry_policy"][0], RETRY)
            return "schedule", v["name"], own
        case "iam_role":
            attachments = belonging("iam_role_policy_attachment", "role")
            own = {
                "trust": statements([v["assume_role_policy"]]),
                "statements": statements(p["policy"] for p in belonging("iam_role_policy", "role")),
                "attached": [each["policy_arn"] for each in attachments],
                "boundary": v["permissions_boundary"] or None,
            }
            return "role", v["arn"], own
        case "iam_policy":
            return "policy", v["arn"], policy(v["policy"])
        case "kms_key":
            return "key", KEY, policy(v["policy"]) | pick(v, "enable_key_rotation")
        case "sns_topic_policy" | "sqs_queue_policy" | "s3_bucket_policy":
            return resource_policy(v["policy"])
        case "sns_topic":
            return "topic", v["name"], pick(v, "kms_master_key_id")
        case "sns_topic_subscription":
            return "subscription", v["endpoint"], pick(v, "topic_arn protocol")
        case "sqs_queue":
            own = {
                "seconds": v["message_retention_seconds"],
                "visibility": v["visibility_timeout_seconds"],
                "redrive": json.loads(v["redrive_policy"] or "null"),
            }
            return "queue", v["name"], own | pick(v, "sqs_managed_sse_enabled")
        case "dynamodb_table":
            own = {
                "keys": [v["hash_key"], v["range_key"]],
                "ttl": v["ttl"][0],
                "recovery": v["point_in_time_recovery"][0]["enabled"],
                "statements": statements(p["policy"] for p in others["dynamodb_resource_policy"]),
            }
            return "table", v["name"], own | pick(v, "billing_mode")
        case "cloudwatch_log_group":
            return "logs", v["name"], pick(v, "retention_in_days")
        case "cloudwatch_metric_alarm":
            return "alarm", v["alarm_name"], _alarm_input(v) | pick(v, ALARM)
        case "cloudwatch_dashboard":
            return "dashboard", v["dashboard_name"], json.loads(v["dashboard_body"])
        case "s3_bucket":
            [rule] = others["s3_bucket_lifecycle_configuration"][0]["rule"]
            blocks = pick(others["s3_bucket_public_access_block"][0], PUBLIC_ACCESS)
            return "bucket", BUCKET, blocks | {"days": rule["expiration"][0]["days"]}
        case "ssm_document":
            return "document", v["name"], ssm_document(v)
        case "rbin_rule":
            return recycle_bin_rule(v, v["retention_period"][0])
        case "cloudtrail":
            own = {"selectors": [pick(each, SELECTOR) for each in v["event_selector"]]}
            return "trail", v["name"], own | {"logging": v["enable_logging"]} | pick(v, TRAIL)
    raise AssertionError(f"aws_{resource_type} is not compared with the SAM template")


def _alarm_input(alarm: Json) -> Json:
    """An alarm's metric, and the expression over it if there is one."""
    metric, math = alarm, {}
    if alarm["metric_query"]:
        expression, source = sorted(alarm["metric_query"], key=lambda query: bool(query["metric"]))
        [stat] = source["metric"]
        metric = stat | {"statistic": stat["stat"]}
        math = pick(expression, EXPRESSION) | {"source": pick(source, "id return_data")}
    return pick(metric, f"{METRIC} dimensions") | math
