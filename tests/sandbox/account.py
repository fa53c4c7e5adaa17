"""The `Sandbox`: one AWS account on loopback, with the table and the topic deployed."""

import contextlib
import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import boto3
from botocore.config import Config
from moto.sns.models import sns_backends

from sandbox.builders import Builders
from sandbox.calls import ACCOUNT, REGION, USER, Caller, Json
from sandbox.clock import Clock
from sandbox.environment import confinement, for_product
from sandbox.functions import Function
from sandbox.gateway import Gateway
from sandbox.hub import Hub, hub_role_path, member_role
from sandbox.kubernetes import Kubernetes
from sandbox.programs import CliRun, run_cli
from sandbox.queues import Queue
from sandbox.region import Region
from sandbox.terraform import Terraform
from sandbox.topics import filters_like_sns

Env = Mapping[str, str | None]


@dataclass
class Notice:
    subject: str | None
    message: str
    attributes: dict[str, str]

    @property
    def email(self) -> str:
        """The text that email subscribers get."""
        return str(json.loads(self.message)["email"])


class Sandbox:
    """While it is open, this process's environment, and so every child's, is confined to it.

    With `real_time` the clock cannot move and nothing is preloaded, as benchmarks need.
    """

    table = "remediator"
    topic_arn = f"arn:aws:sns:{REGION}:{ACCOUNT}:remediator"

    def __init__(self, *, real_time: bool = False) -> None:
        self._cleanup = contextlib.ExitStack()
        self._directory = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.clock = Clock(self._directory / "faketime", movable=not real_time)
        self._gateway = gateway = Gateway(self.clock)
        self._cleanup.callback(gateway.listener.close)
        self._cleanup.callback(gateway.faults.clear)
        self.url = gateway.url
        self.events, self.faults, self.calls = gateway.events, gateway.faults, gateway.calls
        self._cleanup.enter_context(confinement(self.url))
        self._cleanup.enter_context(filters_like_sns())
        self.kubernetes = Kubernetes(gateway, self._cleanup, self._directory / "kubernetes")
        self._session = boto3.Session()
        self._clients: dict[str, Any] = {}
        self.reset()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def reset(self) -> None:
        """Empties the account, clears the faults and puts the clock back."""
        self._gateway.reset()
        self.kubernetes.reset()
        self.organization = self._gateway.organization
        self.home = home = self._gateway.region(REGION)
        self.make, self.call = Builders(home), home.call
        self.eks, self.cloudtrail, self.catalog = home.eks, home.cloudtrail, home.catalog
        self.ec2, self.ebs, self.snapshots = home.ec2, home.ebs, home.snapshots
        self.recycle_bin, self.ssm = home.recycle_bin, home.ssm
        self.autoscaling, self.launcher = home.autoscaling, home.launcher
        self.images, self.scheduled_actions = home.images, home.scheduled_actions
        keys = {"pk": "HASH", "sk": "RANGE"}
        self.client("dynamodb").create_table(
            TableName=self.table,
            BillingMode="PAY_PER_REQUEST",
            KeySchema=[{"AttributeName": name, "KeyType": kind} for name, kind in keys.items()],
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in keys],
        )
        expiry = {"Enabled": True, "AttributeName": "expires_at"}
        self.client("dynamodb").update_time_to_live(
            TableName=self.table, TimeToLiveSpecification=expiry
        )
        self.client("sns").create_topic(Name=self.topic_arn.rpartition(":")[2])
        self.calls.clear()

    def check(self) -> None:
        """Raises what a service or a hook raised while it was answering a call."""
        if self._gateway.crashes:
            raise self._gateway.crashes[0]

    def region(self, name: str = REGION, account: str = ACCOUNT) -> Region:
        return self._gateway.region(name, account)

    def make_in(self, region: str = REGION, account: str = ACCOUNT) -> Builders:
        return Builders(self.region(region, account))

    def client(self, service: str) -> Any:
        """A boto3 client that does not retry."""
        if service not in self._clients:
            session: Any = self._session
            config = Config(retries={"total_max_attempts": 1}, proxies={})
            client = session.client(service, REGION, endpoint_url=self.url, config=config)
            self._clients[service] = client
        return self._clients[service]

    def client_in(self, service: str, region: str, account: str) -> Any:
        """A client of an administrator of another account, or in another region."""
        session: Any = self._session
        key = self._gateway.issue_key(Caller("user", USER.role, USER.session, account=account))
        keys = {"aws_access_key_id": key, "aws_secret_access_key": "sandbox"}
        config = Config(retries={"total_max_attempts": 1}, proxies={})
        return session.client(service, region, endpoint_url=self.url, config=config, **keys)

    def function(self, job: str, *, env: Env | None = None, **settings: object) -> Function:
        """In enforce mode, with the table and topic. `grace="2s"` sets REMEDIATOR_GRACE.

        A setting or variable of `None` is left unset.
        """
        settings = {"mode": "enforce", "table": self.table, "topic_arn": self.topic_arn, **settings}
        variables = {
            f"REMEDIATOR_{name.upper()}": None if value is None else str(value)
            for name, value in settings.items()
        }
        return Function(self._gateway, job, {**variables, **(env or {})})

    def hub(self, job: str, **settings: Any) -> Hub:
        """As `function`, with a queue and a member role. It serves one region unless told."""
        queue = Queue(f"remediator-{job}", self.clock)
        queue = self._gateway.queues.setdefault(queue.url, queue)
        hub: Json = {"member_role": member_role(job), "queue_url": queue.url, "regions": REGION}
        function = self.function(job, **hub | settings)
        function.role_path = hub_role_path(job)
        return Hub(function, queue)

    def cli(
        self,
        *args: str | Path,
        stdin: str | bytes = b"",
        env: Env | None = None,
        cwd: Path | None = None,
        account: str = ACCOUNT,
    ) -> CliRun:
        """Runs `remediator` with REMEDIATOR_TABLE set. A variable of `None` is left unset."""
        role = USER.role if account == ACCOUNT else "team"
        caller = Caller("cli", role, "terminal", command=str(args[0]) if args else None)
        caller.account = account
        own = {"AWS_ACCESS_KEY_ID": self._gateway.issue_key(caller), "REMEDIATOR_TABLE": self.table}
        variables = for_product({**own, **self.clock.environment(), **(env or {})})
        data = stdin.encode() if isinstance(stdin, str) else stdin
        return run_cli(list(map(str, args)), caller, variables, data, cwd)

    def terraform(self, source: str = "") -> Terraform:
        """A new working directory with this main.tf, and the provider set up."""
        directory = Path(tempfile.mkdtemp(dir=self._directory))
        terraform = Terraform(directory, self._directory / "terraform")
        terraform.write(source)
        return terraform

    def notices(self) -> list[Notice]:
        """Takes the messages published to the topic since the last call."""
        with self.clock.lock:
            sent = sns_backends[ACCOUNT][REGION].get_topic(self.topic_arn).sent_notifications
            taken, sent[:] = list(sent), []
        return [
            Notice(subject, message, {k: _attribute(v) for k, v in (attributes or {}).items()})
            for _, message, subject, attributes, _ in taken
        ]

    def records(self) -> list[Json]:
        """The table's items, in DynamoDB's own notation."""
        pages = self.client("dynamodb").get_paginator("scan").paginate(TableName=self.table)
        return [item for page in pages for item in page["Items"]]

    def stored(self, kind: str) -> list[Json]:
        """The data of the records of one kind, such as `change`."""
        items = (item for item in self.records() if item["pk"]["S"].endswith(f"#{kind}"))
        return [json.loads(item["data"]["S"]) for item in items]

    def expire_records(self) -> None:
        """Deletes the items whose time to live has passed, as DynamoDB does sooner or later."""
        for item in self.records():
            if float(item.get("expires_at", {}).get("N", "inf")) < self.clock.now().timestamp():
                key = {"pk": item["pk"], "sk": item["sk"]}
                self.client("dynamodb").delete_item(TableName=self.table, Key=key)


def _attribute(value: Json) -> str:
    return str(value.get("StringValue", value.get("Value")))
