"""An IAM evaluator that this project did not write: @cloud-copilot/iam-simulate, in Node.js.

It works offline from AWS's Service Authorization Reference. It rejects an action or a resource type
that does not exist, and drops a condition key that AWS does not set for the request.
"""

import atexit
import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from sandbox import ACCOUNT, REGION, Json

ALLOW_ALL: list[Json] = [{"Effect": "Allow", "Action": "*", "Resource": "*"}]


@dataclass
class Request:
    action: str
    resource: str
    context: Mapping[str, str | list[str]] = field(default_factory=dict)
    principal: str = f"arn:aws:iam::{ACCOUNT}:role/caller"


@cache
def _process() -> "subprocess.Popen[str]":
    modules = Path(os.environ["REMEDIATOR_TOOLS"], "lib/node_modules")
    assert modules.exists(), "run the tests with `scripts/with-tools --need iam-simulate`"
    process = subprocess.Popen(
        ["node", Path(__file__).with_suffix(".cjs")],
        env=os.environ | {"NODE_PATH": str(modules)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    )
    atexit.register(process.communicate)
    return process


def _policy(statements: Sequence[Json]) -> Json:
    return {"name": "policy", "policy": {"Version": "2012-10-17", "Statement": statements}}


def is_allowed(
    request: Request,
    identity: Sequence[Json],
    scp: Sequence[Json] = (),
    resource_policy: Sequence[Json] | None = None,
) -> bool:
    """Evaluates the statements of an identity's policies and of a service control policy.

    With `resource_policy`, which may be empty, the resource is in the account that its ARN names.
    """
    own_account = request.principal.split(":")[4]
    account = own_account if resource_policy is None else request.resource.split(":")[4]
    context = {
        "aws:PrincipalArn": request.principal,
        "aws:PrincipalAccount": own_account,
        "aws:RequestedRegion": REGION,
    }
    simulation: Json = {
        "request": {
            "principal": request.principal,
            "action": request.action,
            "resource": {"resource": request.resource, "accountId": account},
            "contextVariables": {**context, **request.context},
        },
        "identityPolicies": [_policy(identity)],
        "serviceControlPolicies": [
            {"orgIdentifier": "root", "policies": [_policy([*ALLOW_ALL, *scp])]}
        ],
        "resourceControlPolicies": [],
    }
    if resource_policy:
        simulation["resourcePolicy"] = _policy(resource_policy)["policy"]
    result = _evaluate(json.dumps(simulation))
    assert "errors" not in result, f"{request} cannot be evaluated: {result['errors']}"
    return bool(result["decision"] == "Allowed")


@cache
def _evaluate(simulation: str) -> Json:
    process = _process()
    assert process.stdin
    assert process.stdout
    print(simulation, file=process.stdin, flush=True)
    return dict(json.loads(process.stdout.readline()))
