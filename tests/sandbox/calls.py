"""A call to AWS: who made it, what it asked for and how it ended."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ACCOUNT = "123456789012"
REGION = "us-east-1"
JOBS = ("capacity", "volumes", "launches")
READS = ("Describe", "List", "Get", "Lookup", "Query", "Scan", "BatchGet")


class AwsError(Exception):
    """An error that the service answers with."""

    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.status = status


@dataclass(eq=False)
class Caller:
    """The holder of one access key. Each process of the product has its own."""

    name: str  # a job, "cli", "user" (tests and Terraform) or "aws" (a service)
    role: str
    session: str
    mode: str | None = None  # a function's REMEDIATOR_MODE
    kill: Callable[[], None] | None = None
    pid: int | None = None  # of the CLI
    command: str | None = None  # the CLI's subcommand
    calls: list["Call"] = field(default_factory=list, repr=False)
    account: str = ACCOUNT
    path: str = "/"  # of the role
    is_assumed: bool = False  # whether the key came from the organization's AssumeRole
    is_single: bool = False  # whether it is a function that is not a hub

    @property
    def arn(self) -> str:
        return f"arn:aws:sts::{self.account}:assumed-role/{self.role}/{self.session}"

    @property
    def role_arn(self) -> str:
        return f"arn:aws:iam::{self.account}:role{self.path}{self.role}"

    @property
    def is_product(self) -> bool:
        return self.name == "cli" or self.name in JOBS


USER = Caller("user", "admin", "operator")
AUTO_SCALING = Caller("aws", "AWSServiceRoleForAutoScaling", "AutoScaling")


@dataclass(eq=False)
class Call:
    caller: Caller = field(repr=False)
    region: str
    service: str  # IAM's prefix
    action: str
    params: Json  # named as boto3 names them
    time: datetime
    error: str | None = None
    user_agent: str | None = None  # of a call that came over HTTP

    @property
    def name(self) -> str:
        """The IAM action, such as `ec2:DeleteVolume`."""
        return f"{self.service}:{self.action}"

    @property
    def is_write(self) -> bool:
        return not self.action.startswith(READS)

    def matches(self, pattern: str) -> bool:
        """Takes `DeleteVolume`, `ec2:DeleteVolume`, `ec2:Describe*` or `*`."""
        return fnmatchcase(self.name if ":" in pattern else self.action, pattern)


class Calls(list[Call]):
    """Calls in the order of their arrival."""

    def named(self, *patterns: str) -> "Calls":
        return Calls(call for call in self if any(map(call.matches, patterns)))

    def by(self, caller: str) -> "Calls":
        return Calls(call for call in self if call.caller.name == caller)

    @property
    def writes(self) -> "Calls":
        """Attempts to change EKS, EC2, Auto Scaling or an instance, refused ones included."""
        changes = self.named("eks:*", "ec2:*", "autoscaling:*", "ssm:*")
        return Calls(call for call in changes if call.is_write)

    @property
    def names(self) -> list[str]:
        return [call.name for call in self]


def append_to_log(call: Call, *, in_organization: bool = False) -> None:
    """Adds a call of the product's to the file that REMEDIATOR_CALL_LOG names, if any.

    In an organization other roles make the calls, so the caller is `hub-JOB` or `member-JOB`.
    """
    path = os.environ.get("REMEDIATOR_CALL_LOG")
    if not path or not call.caller.is_product:
        return
    side = "member-" if call.caller.is_assumed else "hub-"
    line = {
        "caller": (side if in_organization and not call.caller.is_single else "")
        + call.caller.name,
        "command": call.caller.command,
        "mode": call.caller.mode,
        "action": call.name,
        "region": call.region,
        "parameters": call.params,
    }
    with Path(path).open("ab", buffering=0) as log:
        log.write(json.dumps(line, default=str).encode() + b"\n")
