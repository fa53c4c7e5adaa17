"""The form that both templates are reduced to: each part, by kind and name."""

import json
from collections.abc import Iterable
from typing import Any

from sandbox import Json

#: Placeholders for the names that AWS generates.
KEY, BUCKET = "generated-key", "generated-bucket"
QUEUE_URL = "generated-url/"

# Properties with the same name in both tools, as Terraform spells them.
FUNCTION = "description runtime handler architectures memory_size timeout role"
VPC = "subnet_ids security_group_ids"
RETRY = "maximum_event_age_in_seconds maximum_retry_attempts"
ALARM = """alarm_description evaluation_periods comparison_operator threshold treat_missing_data
    alarm_actions"""
METRIC = "namespace metric_name period statistic"
EXPRESSION = "id expression label return_data"
MAPPING = "function_name batch_size maximum_batching_window_in_seconds function_response_types"
PUBLIC_ACCESS = "block_public_acls block_public_policy ignore_public_acls restrict_public_buckets"
SELECTOR = "read_write_type include_management_events"
TRAIL = "s3_bucket_name include_global_service_events enable_log_file_validation"

System = dict[str, dict[str, Json]]


def pascal(name: str) -> str:
    """A Terraform name as SAM spells it."""
    return name.title().replace("_", "")


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def statements(documents: Iterable[Json | str]) -> list[Json]:
    """The statements of some policies, without the differences that IAM ignores."""
    parsed = (json.loads(each) if isinstance(each, str) else each for each in documents)
    found = [
        statement
        | {
            key: sorted(as_list(statement[key]))
            for key in ("Action", "Resource")
            if key in statement
        }
        for document in parsed
        for statement in document["Statement"]
    ]
    return sorted(found, key=lambda statement: statement.get("Sid", ""))


def pick(properties: Json, names: str) -> Json:
    """The named properties, in either tool's spelling."""
    return {n: properties[n if n in properties else pascal(n)] for n in names.split()}


def policy(document: Json | str) -> Json:
    return {"statements": statements([document])}


def recycle_bin_rule(properties: Json, period: Json) -> tuple[str, str, Json]:
    rule = pick(properties, "description resource_type resource_tags")
    tags = [pick(each, "resource_tag_key resource_tag_value") for each in rule["resource_tags"]]
    retention = pick(period, "retention_period_value retention_period_unit")
    return "recycle bin", "volumes", rule | retention | {"resource_tags": sorted(tags, key=str)}


def ssm_document(planned: Json) -> Json:
    return pick(planned, "document_type") | {"content": json.loads(planned["content"])}


def resource_policy(document: Json | str) -> tuple[str, str, Json]:
    part = policy(document)
    return "policy", part["statements"][0]["Resource"][0], part
