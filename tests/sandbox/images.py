"""Machine images, with the fields that decide which types can boot them."""

from typing import TYPE_CHECKING

from sandbox.calls import ACCOUNT, AwsError, Json
from sandbox.service import Service, api

if TYPE_CHECKING:
    from sandbox.region import Region

FILTERS = {
    "image-id": "ImageId",
    "name": "Name",
    "state": "State",
    "owner-id": "OwnerId",
    "architecture": "Architecture",
    "block-device-mapping.snapshot-id": "BlockDeviceMappings.Ebs.SnapshotId",
}


class Images(Service):
    prefix = "ec2"

    def __init__(self, region: "Region") -> None:
        super().__init__(region)
        self.all: dict[str, Json] = {}
        self.aliases: dict[str, str] = {}  # "resolve:ssm:/name" to an image's id

    def get(self, image_id: str) -> Json:
        if image_id not in self.all:
            raise AwsError("InvalidAMIID.NotFound", f"The image id '[{image_id}]' does not exist")
        return self.all[image_id]

    def resolve(self, reference: str) -> str:
        return self.aliases.get(reference, reference)

    @api
    def register_image(self, params: Json) -> Json:
        image_id = self.region.new_id("ami")
        self.all[image_id] = {
            "ImageId": image_id,
            "OwnerId": ACCOUNT,
            "State": "available",
            "ImageType": "machine",
            "Architecture": "x86_64",
            "VirtualizationType": "hvm",
            "Hypervisor": "xen",
            "RootDeviceType": "ebs",
            "RootDeviceName": "/dev/xvda",
            "BlockDeviceMappings": [],
            "PlatformDetails": "Linux/UNIX",
            **params,
        }
        return {"ImageId": image_id}

    @api
    def describe_images(self, params: Json) -> Json:
        owners = [ACCOUNT if owner == "self" else owner for owner in params.get("Owners", [])]

        def is_listed(image: Json) -> bool:
            hidden = "DeprecationTime" in image and image["OwnerId"] != ACCOUNT
            if hidden and not params.get("IncludeDeprecated"):
                return False
            if image["State"] == "disabled" and not params.get("IncludeDisabled"):
                return False
            return not owners or image["OwnerId"] in owners

        listed = {key: image for key, image in self.all.items() if is_listed(image)}
        by_id = [self.get(key) for key in params.get("ImageIds", [])]
        found, token = self.region.describe(params, listed, by_id, FILTERS)
        return {"Images": found, "NextToken": token}
