"""Has Custodian build its Lambda package, and unpacks and compiles it. Runs in c7n's Python."""

import compileall
import importlib
import io
import platform
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

from c7n.config import Config
from c7n.mu import PolicyLambda
from c7n.policy import Policy
from c7n.resources import load_resources

ACCOUNT = "123456789012"
RUNTIME = ("boto3", "botocore", "dateutil", "jmespath", "s3transfer", "six", "urllib3")


def main(directory: Path) -> None:
    policy = {
        "name": "orphans",
        "resource": "aws.ebs",
        "mode": {
            "type": "periodic",
            "schedule": "rate(5 minutes)",
            "role": f"arn:aws:iam::{ACCOUNT}:role/custodian",
            "execution-options": {"output_dir": str(directory / "output")},
        },
        "filters": [
            {"Attachments": []},
            {"State": "available"},
            {"tag:remediator:cleanup": "true"},
            {"tag:remediator:keep": "absent"},
            # Stands in for the grace: the volumes that a benchmark makes due bear this tag.
            {"tag:due": "present"},
            # An action fails at AWS's quota of 100 pending snapshots. Two runs' snapshots overlap.
            {"type": "reduce", "limit": 50},
        ],
        "actions": ["snapshot", "delete"],
    }
    load_resources(("aws.ebs",))
    options = Config.empty(account_id=ACCOUNT, region="us-east-1")
    archive = PolicyLambda(Policy(policy, options)).get_archive()
    zipfile.ZipFile(io.BytesIO(archive.get_bytes())).extractall(directory / "task")
    if not compileall.compile_dir(directory / "task", quiet=1):
        sys.exit("Custodian's package did not compile")

    (directory / "runtime").mkdir()
    for name in RUNTIME:
        source = Path(str(importlib.import_module(name).__file__))
        source = source.parent if source.name == "__init__.py" else source
        (directory / "runtime" / source.name).symlink_to(source)
    compileall.compile_dir(directory / "runtime", quiet=1)
    print(f"c7n {version('c7n')}, boto3 {version('boto3')}, Python {platform.python_version()}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
