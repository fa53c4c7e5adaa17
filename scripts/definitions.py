"""The IAM statements, event patterns and scripts in infra/terraform/definitions."""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import Any

import yaml

Json = dict[str, Any]

DIRECTORY = Path(__file__).parent.parent / "infra/terraform/definitions"
JOBS = ("capacity", "volumes", "launches")
PLACEHOLDER = re.compile(r"\$\{(\w+)\}")
#: The template's condition for each value of a statement's `When`.
CONDITIONS = {
    "filesystem_growth": "GrowsFilesystems",
    "karpenter_termination": "TerminatesKarpenterNodes",
    "passable_role_arns": "PassesRoles",
}
#: The sources of the Systems Manager document. modules/jobs computes the same digest of them.
DOCUMENT, LINUX_SCRIPT, WINDOWS_SCRIPT = (
    (DIRECTORY / name).read_text()
    for name in ("filesystem.yaml", "grow-filesystem.sh", "grow-filesystem.ps1")
)
DOCUMENT_DIGEST = hashlib.sha256((DOCUMENT + LINUX_SCRIPT + WINDOWS_SCRIPT).encode()).hexdigest()
#: What each placeholder is in a template.
VALUES: Json = {
    "account": {"Ref": "AWS::AccountId"},
    "bucket": {"Ref": "TrailBucket"},
    "caller_account": "${aws:PrincipalAccount}",
    "dead_letter_queue_arn": {"Fn::GetAtt": ["DeadLetters", "Arn"]},
    "dns_suffix": {"Ref": "AWS::URLSuffix"},
    "existing_topic_arn": {"Ref": "ExistingTopicArn"},
    "document_digest": DOCUMENT_DIGEST[:8],
    "hub_account_id": {"Ref": "HubAccountId"},
    "hub_region": {"Ref": "HubRegion"},
    "hub_table": {"Ref": "Name"},
    "key_arn": {"Fn::GetAtt": ["NoticesKey", "Arn"]},
    "linux_script": LINUX_SCRIPT,
    "name": {"Ref": "Name"},
    "operator_principal_arn": {"Ref": "OperatorPrincipalArn"},
    "organization_id": {"Ref": "OrganizationId"},
    "partition": {"Ref": "AWS::Partition"},
    "passable_role_arns": {"Ref": "PassableRoleArns"},
    "reader_principal_arn": {"Ref": "ReaderPrincipalArn"},
    "region": {"Ref": "AWS::Region"},
    "regions": {
        "Fn::Split": [
            ",",
            {"Fn::Join": [",", [{"Ref": "HubRegion"}, {"Fn::Join": [",", {"Ref": "Regions"}]}]]},
        ]
    },
    "table": {"Fn::If": ["CreatesTable", {"Ref": "Table"}, {"Ref": "ExistingTable"}]},
    "topic_arn": {"Fn::If": ["CreatesTopic", {"Ref": "Notices"}, {"Ref": "ExistingTopicArn"}]},
    "verifier_principal_arn": {"Ref": "VerifierPrincipalArn"},
    "windows_script": WINDOWS_SCRIPT,
}


@cache
def read(path: str) -> Any:
    """The data at a path such as `volumes.rules.tags`, whose first part names the file."""
    parent, _, key = path.rpartition(".")
    return read(parent)[key] if parent else yaml.safe_load((DIRECTORY / f"{key}.yaml").read_text())


def job_reads() -> list[str]:
    observing = (it for job in JOBS for it in read(f"{job}.observe") if it["Sid"] == "Observe")
    return sorted({action for statement in observing for action in statement["Action"]})


def only_if(condition: str, value: Any) -> Json:
    return {"Fn::If": [condition, value, {"Ref": "AWS::NoValue"}]}


def translate(data: Any, values: Json) -> Any:
    """Replaces each placeholder and each `When` with an intrinsic function."""
    match data:
        case {"When": when, **statement}:
            return only_if(CONDITIONS[when], translate(statement, values))
        case dict():
            return {key: translate(value, values) for key, value in data.items()}
        case list():
            return [translate(item, values) for item in data]
        case str():
            whole = PLACEHOLDER.fullmatch(data)
            return values[whole[1]] if whole else _substitute(data, values)
    return data


def _substitute(text: str, values: Json) -> str | Json:
    variables: Json = {}

    def replacement(placeholder: re.Match[str]) -> str:
        match values[placeholder[1]]:
            case str(literal):
                return literal
            case {"Ref": name}:
                return f"${{{name}}}"
            case function:
                variables[placeholder[1]] = function
                return placeholder[0]

    text = PLACEHOLDER.sub(replacement, text)
    # IAM's own variables have the same syntax, so no text may have both kinds.
    if not PLACEHOLDER.search(text.replace("::", "")):
        return text
    return {"Fn::Sub": [text, variables] if variables else text}
