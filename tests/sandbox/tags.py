"""EC2's tags, and the `Tag Change on Resource` event of any service."""

from collections import Counter
from typing import TYPE_CHECKING

from sandbox.calls import AwsError, Json
from sandbox.service import Service, Tags, api, tag_list, tags_of

if TYPE_CHECKING:
    from sandbox.region import Region

KINDS = {
    "i": "instance",
    "vol": "volume",
    "snap": "snapshot",
    "ami": "image",
    "lt": "launch-template",
}
FILTERS = {
    "resource-id": "ResourceId",
    "resource-type": "ResourceType",
    "key": "Key",
    "value": "Value",
}


def requested_tags(params: Json, kind: str) -> dict[str, str]:
    """The tags that a creating call asks for on one kind of resource."""
    specs = (each for each in params.get("TagSpecifications", []) if each["ResourceType"] == kind)
    return _checked({key: value for spec in specs for key, value in tags_of(spec).items()})


def _checked(tags: dict[str, str]) -> dict[str, str]:
    if sum(not key.startswith("aws:") for key in tags) > 50:
        raise AwsError("TagLimitExceeded", "The maximum number of Tags for a resource is 50.")
    if any(len(key) > 128 or len(value) > 256 for key, value in tags.items()):
        raise AwsError("InvalidParameterValue", "Tag exceeds the maximum length.")
    return tags


class Tagging(Service):
    prefix = "ec2"

    def __init__(self, region: "Region") -> None:
        super().__init__(region)
        self._versions: Counter[str] = Counter()

    def announce(self, arn: str, before: Tags, after: Tags) -> None:
        changed = sorted(key for key in {*before, *after} if before.get(key) != after.get(key))
        if not changed:
            return
        self._versions[arn] += 1
        detail = {
            "changed-tag-keys": changed,
            "service": arn.split(":")[2],
            "resource-type": arn.split(":")[5].split("/")[0],
            "version": self._versions[arn],
            "tags": dict(after),
        }
        self.region.emit("aws.tag", "Tag Change on Resource", [arn], detail)

    def replace(self, resource_id: str, tags: dict[str, str]) -> None:
        """Gives a resource exactly these tags."""
        resource = self._find(resource_id)
        arn = self.region.arn("ec2", f"{KINDS[resource_id.split('-')[0]]}/{resource_id}")
        self.announce(arn, tags_of(resource), _checked(tags))
        resource["Tags"] = tag_list(tags)

    def _find(self, resource_id: str) -> Json:
        """Only a resource of ours can be tagged, not a subnet or a VPC of moto's."""
        getters = {
            "i": self.region.ec2.get,
            "vol": self.region.ebs.get,
            "snap": self.region.snapshots.get,
            "ami": self.region.images.get,
            "lt": self.region.templates.get,
        }
        return getters[resource_id.partition("-")[0]](resource_id)

    @api
    def create_tags(self, params: Json) -> Json:
        if any(key.startswith("aws:") for key in tags_of(params)):
            message = "Tag keys starting with 'aws:' are reserved for internal use"
            raise AwsError("InvalidParameterValue", message)
        for resource_id in params["Resources"]:
            self.replace(resource_id, tags_of(self._find(resource_id)) | tags_of(params))
        return {}

    @api
    def delete_tags(self, params: Json) -> Json:
        for resource_id in params["Resources"]:
            tags = tags_of(self._find(resource_id))
            for tag in params.get("Tags", tag_list(tags)):
                if tag["Key"] in tags and tag.get("Value") in (None, tags[tag["Key"]]):
                    del tags[tag["Key"]]
            self.replace(resource_id, tags)
        return {}

    @api
    def describe_tags(self, params: Json) -> Json:
        region = self.region
        resources = region.ec2.instances | region.ebs.volumes | region.snapshots.all
        resources |= region.images.all | region.templates.all
        rows = {
            f"{key} {tag['Key']}": {
                "ResourceId": key,
                "ResourceType": KINDS.get(key.split("-")[0]),
                "Tags": [tag],
                **tag,
            }
            for key, resource in resources.items()
            for tag in resource.get("Tags", [])
        }
        found, token = region.describe(params, rows, [], FILTERS)
        return {"Tags": found, "NextToken": token}
