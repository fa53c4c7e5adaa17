"""Prints the SAM template as CloudFormation sees it after the transform. Calls nothing."""

import json
from pathlib import Path
from typing import Any

import boto3
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse

TEMPLATE = Path(__file__).parent.parent / "infra/sam/template.yaml"


def transform() -> dict[str, Any]:
    template = yaml_parse(TEMPLATE.read_text())
    for resource in template["Resources"].values():
        # What `sam deploy` does once it has uploaded a zip.
        if code := resource["Properties"].get("CodeUri"):
            resource["Properties"]["CodeUri"] = f"s3://artifacts/{Path(code).name}"
    translator = Translator({}, Parser(), boto_session=boto3.Session(region_name="us-east-1"))
    transformed: dict[str, Any] = translator.translate(template, {})
    return transformed


if __name__ == "__main__":
    print(json.dumps(transform(), indent=1))
