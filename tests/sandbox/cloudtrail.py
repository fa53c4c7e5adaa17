"""CloudTrail: a record and an event for each write, built from the request, and LookupEvents."""

import json
import re
import uuid
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from sandbox.calls import USER, AwsError, Call, Caller, Json
from sandbox.clock import iso
from sandbox.service import Service, api, control, newest_first

if TYPE_CHECKING:
    from sandbox.region import Region

HISTORY = timedelta(days=90)
RESOURCE_TYPES = {"i": "Instance", "vol": "Volume", "snap": "Snapshot", "ami": "Ami"}
# EC2's records keep the names of its oldest API.
EC2_NAMES = {
    "Resources": "resourcesSet",
    "Tags": "tagSet",
    "TagSpecifications": "tagSpecificationSet",
    "InstanceIds": "instancesSet",
    "Instances": "instancesSet",
    "TerminatingInstances": "instancesSet",
    "BlockDeviceMappings": "blockDeviceMapping",
    "State": "status",
}
EC2_ITEMS = {"Resources": "resourceId", "InstanceIds": "instanceId"}
EC2_DEFAULTS = {"AttachVolume": {"deleteOnTermination": False}, "DetachVolume": {"force": False}}


class CloudTrail(Service):
    prefix = "cloudtrail"

    def __init__(self, region: "Region") -> None:
        super().__init__(region)
        self.lag = timedelta(0)  # before LookupEvents shows a record
        # Which form EKS's records have is unconfirmed, so tests can choose either.
        self.eks_cluster_key = "name"  # or "clusterName"
        self.eks_message_in = "responseElements"  # or "errorMessage"
        self._records: dict[str, Json] = {}

    def record(self, call: Call, result: Json | AwsError) -> None:
        if not call.is_write or call.service not in ("autoscaling", "ec2", "eks"):
            return
        now = self.clock.now()
        record = {
            "eventVersion": "1.10",
            "userIdentity": _identity(call.caller),
            "eventTime": iso(now),
            "eventSource": f"{call.service}.amazonaws.com",
            "eventName": call.action,
            "awsRegion": call.region,
            "sourceIPAddress": "192.0.2.1",
            "userAgent": _user_agent(call),
            "requestParameters": self._request(call),
            **self._ending(call, result),
            "requestID": str(uuid.uuid4()),
            "eventID": str(uuid.uuid4()),
            "readOnly": False,
            "eventType": "AwsApiCall",
            "managementEvent": True,
            "recipientAccountId": self.region.account,
            "eventCategory": "Management",
        }
        text = json.dumps(record, default=str)
        self._records[newest_first(now, self.region.serial())] = {
            "EventId": record["eventID"],
            "EventName": call.action,
            "ReadOnly": "false",
            "EventTime": now.replace(microsecond=0),
            "EventSource": record["eventSource"],
            "Username": call.caller.session,
            "Resources": _resources(call, text),
            "CloudTrailEvent": text,
        }
        self.region.emit(f"aws.{call.service}", "AWS API Call via CloudTrail", [], json.loads(text))

    @control
    def listed(self, *names: str) -> list[Json]:
        """The calls with these names, as LookupEvents lists them. A test may edit them."""
        return [each for each in self._records.values() if each["EventName"] in names]

    @control
    def add_traffic(self, count: int, period: timedelta) -> None:
        """Adds attaches and detaches of other volumes, spread over the period that ends now."""
        now = self.clock.now()
        for n in range(count):
            volume = f"vol-f{n:016x}"
            name = ("AttachVolume", "DetachVolume")[n % 2]
            self._add(now - period * n / count, name, {"volumeId": volume}, [volume])

    @control
    def add_oversized(self, name: str) -> None:
        """Adds a call whose request was too large, so that CloudTrail omitted its parameters."""
        request = {
            "omitted": True,
            "originalSize": 150_000,
            "reason": "requestParameters too large",
        }
        self._add(self.clock.now(), name, request, [])

    def _add(self, time: datetime, name: str, request: Json, resources: list[str]) -> None:
        record = {
            "eventTime": iso(time),
            "eventSource": "ec2.amazonaws.com",
            "eventName": name,
            "requestParameters": request,
        }
        self._records[newest_first(time, self.region.serial())] = {
            "EventName": name,
            "EventTime": time.replace(microsecond=0),
            "Resources": [{"ResourceName": resource} for resource in resources],
            "CloudTrailEvent": json.dumps(record),
        }

    def _request(self, call: Call) -> Any:
        if call.service == "eks":
            names = {"clusterName": self.eks_cluster_key}
            return {names.get(key, key): value for key, value in call.params.items()}
        if call.service == "autoscaling":
            return _camel(call.params)
        if call.action == "ModifyVolume":
            return {"ModifyVolumeRequest": call.params}
        return {**EC2_DEFAULTS.get(call.action, {}), **_ec2(call.params)}

    def _ending(self, call: Call, result: Json | AwsError) -> Json:
        if isinstance(result, AwsError):
            code = f"Client.{result.code}" if call.service == "ec2" else result.code
            if call.service == "eks" and result.status == 403:
                code = "AccessDenied"
            elif call.service == "eks" and self.eks_message_in == "responseElements":
                return {"errorCode": code, "responseElements": {"message": result.message}}
            return {"errorCode": code, "errorMessage": result.message, "responseElements": None}
        if call.service == "ec2":
            return {"responseElements": _ec2(result) or {"_return": True}}
        return {
            "responseElements": json.loads(json.dumps(result, default=datetime.timestamp)) or None
        }

    @api
    def lookup_events(self, params: Json) -> Json:
        attributes = params.get("LookupAttributes", [])
        if len(attributes) > 1:
            message = "You can specify only one lookup attribute."
            raise AwsError("InvalidLookupAttributesException", message)
        if not 1 <= params.get("MaxResults", 50) <= 50:
            raise AwsError("InvalidMaxResultsException", "MaxResults must be from 1 to 50.")
        now = self.clock.now()
        start, end = params.get("StartTime", now - HISTORY), params.get("EndTime", now)
        if "EndTime" in params and start > end:
            raise AwsError("InvalidTimeRangeException", "The start time is after the end time.")
        start, end = max(start, now - HISTORY).replace(microsecond=0), min(end, now - self.lag)

        def wanted(event: Json) -> bool:
            return start <= event["EventTime"] <= end and all(map(partial(_has, event), attributes))

        limit = params.get("MaxResults", 50)
        events, token = self.region.page(self._records, params.get("NextToken"), limit, wanted)
        return {"Events": events, "NextToken": token}


def _has(event: Json, attribute: Json) -> bool:
    key = attribute["AttributeKey"]
    holders = event["Resources"] if key.startswith("Resource") else [event]
    return any(holder.get(key) == attribute["AttributeValue"] for holder in holders)


def _resources(call: Call, record: str) -> list[Json]:
    if name := call.params.get("AutoScalingGroupName"):
        return [{"ResourceType": "AWS::AutoScaling::AutoScalingGroup", "ResourceName": name}]
    ids = dict(re.findall(r'"((i|vol|snap|ami)-[0-9a-f]{17})"', record))
    return [
        {"ResourceType": f"AWS::EC2::{RESOURCE_TYPES[kind]}", "ResourceName": name}
        for name, kind in ids.items()
    ]


def _user_agent(call: Call) -> str:
    """A test's own call counts as one that a person made with the AWS CLI."""
    return call.user_agent or ("aws-cli/2.31.0" if call.caller is USER else call.caller.name)


def _identity(caller: Caller) -> Json:
    issuer = {
        "type": "Role",
        "principalId": "AROASANDBOX",
        "arn": caller.role_arn,
        "accountId": caller.account,
        "userName": caller.role,
    }
    return {
        "type": "AssumedRole",
        "principalId": f"AROASANDBOX:{caller.session}",
        "arn": caller.arn,
        "accountId": caller.account,
        "sessionContext": {"sessionIssuer": issuer},
    }


def _lower_first(name: str) -> str:
    return name[0].lower() + name[1:]


def _camel(value: Any) -> Any:
    if isinstance(value, dict):
        return {_lower_first(key): _camel(item) for key, item in value.items()}
    return list(map(_camel, value)) if isinstance(value, list) else value


def _ec2(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {EC2_NAMES.get(k, _lower_first(k)): _ec2(item, k) for k, item in value.items()}
    if isinstance(value, list):
        items = [{EC2_ITEMS[name]: item} if name in EC2_ITEMS else _ec2(item) for item in value]
        return {"items": items} if items else {}
    return int(value.timestamp() * 1000) if isinstance(value, datetime) else value
