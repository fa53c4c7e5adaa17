"""A large account, whose listings are generated a page at a time."""

import copy
from collections.abc import Callable
from datetime import timedelta

from sandbox import ACCOUNT, Json, Sandbox
from sandbox.service import tag_list

VOLUMES_EACH = 10
# One volume in so many is unattached.
UNATTACHED = 100
VOLUME_PAGE, INSTANCE_PAGE = 500, 1000
CLEANUP = {"remediator:cleanup": "true"}


def serve(sandbox: Sandbox, volumes: int) -> None:
    """Every volume is opted in, and so has a record: by its instance's tag, or else by its own."""
    fleet = _Fleet(sandbox)

    def list_volumes(params: Json) -> Json:
        found, token = _page(params, fleet.volume, volumes, VOLUME_PAGE)
        return {"Volumes": found, "NextToken": token}

    def list_instances(params: Json) -> Json:
        found, token = _page(params, fleet.instance, volumes // VOLUMES_EACH, INSTANCE_PAGE)
        return {"Reservations": [{"Instances": [each]} for each in found], "NextToken": token}

    sandbox.home.handlers["ec2:DescribeVolumes"] = list_volumes
    sandbox.home.handlers["ec2:DescribeInstances"] = list_instances


def _page(
    params: Json, make: Callable[[int], Json], count: int, largest: int
) -> tuple[list[Json], str | None]:
    match params.get("Filters", []):
        case []:
            start = int(params.get("NextToken", 0))
            end = min(count, start + min(largest, params.get("MaxResults", count)))
            return [make(n) for n in range(start, end)], str(end) if end < count else None
        case [{"Name": "volume-id" | "instance-id", "Values": ids}]:
            return [make(int(each.partition("-")[2], 16)) for each in ids], None
        case other:
            raise NotImplementedError(other)


def _tags(name: str) -> dict[str, str]:
    shared = {"Environment": "production", "Team": "payments", "CostCenter": "4711"}
    return {"Name": name, "ManagedBy": "terraform", **shared}


class _Fleet:
    """Copies of one volume and one instance of the sandbox's."""

    def __init__(self, sandbox: Sandbox) -> None:
        volume = sandbox.make.volume(100, Encrypted=True)
        self._volume = copy.deepcopy(sandbox.ebs.volumes[volume])
        self._instance = copy.deepcopy(sandbox.ec2.instances[sandbox.make.instance()])
        self._since = sandbox.clock.now() - timedelta(days=30)

    def _attachment(self, n: int) -> Json | None:
        if n % UNATTACHED == UNATTACHED - 1:
            return None
        return {
            "VolumeId": f"vol-{n:017x}",
            "InstanceId": f"i-{n // VOLUMES_EACH:017x}",
            "Device": f"/dev/sd{chr(ord('f') + n % VOLUMES_EACH)}",
            "State": "attached",
            "Status": "attached",
            "AttachTime": self._since,
            "DeleteOnTermination": False,
        }

    def volume(self, n: int) -> Json:
        attachment = self._attachment(n)
        return self._volume | {
            "VolumeId": f"vol-{n:017x}",
            "State": "in-use" if attachment else "available",
            "Attachments": [attachment] if attachment else [],
            "Tags": tag_list(_tags(f"data-{n}") | ({} if attachment else CLEANUP)),
        }

    def instance(self, n: int) -> Json:
        held = filter(None, map(self._attachment, range(n * VOLUMES_EACH, (n + 1) * VOLUMES_EACH)))
        address = {
            "PrivateIpAddress": f"10.0.{n // 256}.{n % 256}",
            "PrivateDnsName": f"ip-10-0-{n // 256}-{n % 256}.ec2.internal",
        }
        groups = [{"GroupId": f"sg-{k:017x}", "GroupName": f"servers-{k}"} for k in range(2)]
        interface = address | {
            "NetworkInterfaceId": f"eni-{n:017x}",
            "OwnerId": ACCOUNT,
            "Status": "in-use",
            "Groups": groups,
            "PrivateIpAddresses": [address | {"Primary": True}],
            "Attachment": {"AttachmentId": f"eni-attach-{n:017x}", "AttachTime": self._since},
        }
        return (self._instance | address) | {
            "InstanceId": f"i-{n:017x}",
            "SecurityGroups": groups,
            "NetworkInterfaces": [interface],
            "BlockDeviceMappings": [{"DeviceName": each["Device"], "Ebs": each} for each in held],
            "Tags": tag_list(_tags(f"server-{n}") | CLEANUP),
        }
