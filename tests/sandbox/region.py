"""One region of one account: our services, and the routing of a call to them."""

import copy
import hashlib
import itertools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from sandbox.autoscaling import AutoScaling
from sandbox.calls import ACCOUNT, USER, AwsError, Call, Caller, Json
from sandbox.catalog import Catalog
from sandbox.clock import Clock
from sandbox.cloudtrail import CloudTrail
from sandbox.ebs import Ebs
from sandbox.ec2 import Ec2
from sandbox.eks import Eks
from sandbox.events import Events
from sandbox.images import Images
from sandbox.launcher import Launcher
from sandbox.metrics import Metrics
from sandbox.pricing import Pricing
from sandbox.recycle_bin import RecycleBin, RetentionRules
from sandbox.scheduled_actions import ScheduledActions
from sandbox.service import Service, filtered
from sandbox.snapshots import Snapshots
from sandbox.ssm import SystemsManager
from sandbox.tags import Tagging
from sandbox.templates import Templates

T = TypeVar("T")


class Region:
    def __init__(self, name: str, clock: Clock, events: Events, account: str = ACCOUNT) -> None:
        self.name = name
        self.account = account
        self.clock = clock
        self.page_size: int | None = None  # set it to make every listing page early
        self._events = events
        self._serial = itertools.count(1)
        self.autoscaling: AutoScaling = AutoScaling(self)
        self.catalog: Catalog = Catalog(self)
        self.cloudtrail: CloudTrail = CloudTrail(self)
        self.ebs: Ebs = Ebs(self)
        self.ec2: Ec2 = Ec2(self)
        self.eks: Eks = Eks(self)
        self.images: Images = Images(self)
        self.launcher: Launcher = Launcher(self)
        self.metrics: Metrics = Metrics(self)
        self.pricing: Pricing = Pricing(self)
        self.recycle_bin: RecycleBin = RecycleBin(self)
        self.retention_rules: RetentionRules = RetentionRules(self)
        self.scheduled_actions: ScheduledActions = ScheduledActions(self)
        self.snapshots: Snapshots = Snapshots(self)
        self.ssm: SystemsManager = SystemsManager(self)
        self.tagging: Tagging = Tagging(self)
        self.templates: Templates = Templates(self)
        self.handlers: dict[str, Callable[[Json], Json]] = {
            f"{service.prefix}:{method.action}": getattr(service, attribute)
            for service in vars(self).values()
            if isinstance(service, Service)
            for attribute, method in vars(type(service)).items()
            if hasattr(method, "action")
        }

    def perform(self, call: Call) -> Json:
        """Runs a call's handler, and records it in CloudTrail however it ends."""
        try:
            if call.params.get("DryRun"):
                message = "Request would have succeeded, but DryRun flag is set."
                raise AwsError("DryRunOperation", message, 412)
            result = self.handlers[call.name](copy.deepcopy(call.params))
        except AwsError as error:
            self.cloudtrail.record(call, error)
            raise
        self.cloudtrail.record(call, result)
        return result

    def call(self, name: str, caller: Caller = USER, /, **params: Any) -> Json:
        """Makes a call such as `ec2:CreateVolume` without HTTP. Raises `AwsError`."""
        service, action = name.split(":")
        with self.clock.lock:
            self.clock.settle()
            call = Call(caller, self.name, service, action, params, self.clock.now())
            result = copy.deepcopy(self.perform(call))
            self.clock.settle()
            return result

    def emit(self, source: str, kind: str, resources: list[str], detail: Json) -> None:
        self._events.emit(self.account, self.name, source, kind, resources, detail)

    def arn(self, service: str, resource: str) -> str:
        return f"arn:aws:{service}:{self.name}:{self.account}:{resource}"

    def serial(self) -> int:
        return next(self._serial)

    def new_id(self, prefix: str) -> str:
        """An EC2 id, the same in every run of a test."""
        return f"{prefix}-0{self._digest()[:16]}"

    def new_uuid(self) -> str:
        digits = self._digest()
        return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:32]}"

    def _digest(self) -> str:
        member = "" if self.account == ACCOUNT else self.account
        return hashlib.sha256(f"{member}{self.name}{self.serial()}".encode()).hexdigest()

    def page(
        self,
        items: Mapping[str, T],
        token: str | None,
        limit: int | None,
        where: Callable[[T], bool] = lambda _: True,
    ) -> tuple[list[T], str | None]:
        """One page in key order. A token is the last key, so a deletion skips nothing."""
        limit = min(filter(None, (limit, self.page_size)), default=len(items))
        after = bytes.fromhex(token or "").decode()
        keys = (key for key in sorted(items) if key > after and where(items[key]))
        found = list(itertools.islice(keys, limit + 1))
        more = found[limit - 1].encode().hex() if len(found) > limit else None
        return [items[key] for key in found[:limit]], more

    def describe(
        self,
        params: Json,
        items: Mapping[str, Json],
        by_id: list[Json],
        paths: Mapping[str, str],
        largest: int = 1000,
    ) -> tuple[list[Json], str | None]:
        """An EC2 listing: those named by id, or else a page of `items`, less what is filtered."""
        where, limit = filtered(params.get("Filters", []), paths), params.get("MaxResults")
        if by_id and limit:
            message = "The parameter MaxResults cannot be used with a list of ids"
            raise AwsError("InvalidParameterCombination", message)
        if by_id:
            return list(filter(where, by_id)), None
        if limit is not None and limit < 5:
            raise AwsError("InvalidParameterValue", f"Value ( {limit} ) for maxResults is invalid.")
        return self.page(items, params.get("NextToken"), limit and min(limit, largest), where)
