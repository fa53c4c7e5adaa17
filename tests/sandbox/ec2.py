"""EC2 instances: their states, their block devices and what termination leaves."""

from functools import partial
from typing import TYPE_CHECKING

from sandbox.calls import ACCOUNT, AwsError, Json
from sandbox.service import Service, api, control, pick
from sandbox.tags import requested_tags

if TYPE_CHECKING:
    from sandbox.region import Region

CODES = {"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48}
ENDED = ("shutting-down", "terminated")
FILTERS = {
    "instance-id": "InstanceId",
    "instance-state-name": "State.Name",
    "instance-type": "InstanceType",
    "image-id": "ImageId",
    "availability-zone": "Placement.AvailabilityZone",
    "block-device-mapping.volume-id": "BlockDeviceMappings.Ebs.VolumeId",
}
# Terraform reads these, and the credit specification, for every instance.
ATTRIBUTES = {
    "DisableApiStop": False,
    "DisableApiTermination": False,
    "InstanceInitiatedShutdownBehavior": "stop",
    "SourceDestCheck": True,
    "EbsOptimized": False,
    "UserData": None,
}


class Ec2(Service):
    prefix = "ec2"

    def __init__(self, region: "Region") -> None:
        super().__init__(region)
        self.instances: dict[str, Json] = {}
        self._tokens: dict[str, list[Json]] = {}  # to the instances of a RunInstances call

    def get(self, instance_id: str) -> Json:
        if instance_id not in self.instances:
            message = f"The instance ID '{instance_id}' does not exist"
            raise AwsError("InvalidInstanceID.NotFound", message)
        return self.instances[instance_id]

    @control
    def volumes_of(self, instance_id: str) -> dict[str, str]:
        """Volume ids by device name."""
        mappings = self.get(instance_id)["BlockDeviceMappings"]
        return {each["DeviceName"]: each["Ebs"]["VolumeId"] for each in mappings}

    def _finish_termination(self, instance_id: str) -> None:
        """Releases the volumes, with no DetachVolume record, and hides the tags."""
        instance, ebs = self.get(instance_id), self.region.ebs
        for attachment in [each["Ebs"] for each in instance["BlockDeviceMappings"]]:
            ebs.detach(attachment)
            is_free = not ebs.get(attachment["VolumeId"])["Attachments"]
            if attachment["DeleteOnTermination"] and is_free:
                ebs.delete_volume(attachment)
        instance["Tags"] = []
        self._enter(instance, "terminated")
        self.region.launcher.replace(instance_id)

    def refusal(self, instance_type: str, zone: str, image_id: str) -> AwsError | None:
        """Why EC2 would not launch this."""
        catalog, images = self.region.catalog, self.region.images
        kind, image = catalog.instance_type(instance_type), images.all.get(images.resolve(image_id))
        if not kind:
            message = f"The specified instance type {instance_type} is not valid"
            return AwsError("InvalidParameterValue", message)
        if not image:
            return AwsError("InvalidAMIID.NotFound", f"The image id '[{image_id}]' does not exist")
        zones = catalog.zones_offering(instance_type)
        if zones and zone not in zones:
            message = (
                f"Your requested instance type ({instance_type}) is not supported in your "
                f"requested Availability Zone ({zone}). Please retry your request by not "
                f"specifying an Availability Zone or choosing {', '.join(zones)}"
            )
            return AwsError("Unsupported", message)
        if image["Architecture"] not in kind["ProcessorInfo"]["SupportedArchitectures"]:
            message = "The architecture of the instance type does not match that of the AMI"
            return AwsError("InvalidParameterValue", message)
        if kind["NetworkInfo"]["EnaSupport"] == "required" and not image.get("EnaSupport"):
            message = (
                "Enhanced networking with the Elastic Network Adapter (ENA) is required for the "
                f"'{instance_type}' instance type"
            )
            return AwsError("InvalidParameterCombination", message)
        boots = (None, "uefi-preferred", *kind.get("SupportedBootModes", ["legacy-bios"]))
        virtualizes = image["VirtualizationType"] in kind["SupportedVirtualizationTypes"]
        if not zones or image.get("BootMode") not in boots or not virtualizes:
            message = (
                "The requested configuration is currently not supported. Please check the "
                "documentation for supported configurations"
            )
            return AwsError("Unsupported", message)
        return None

    def _enter(self, instance: Json, state: str) -> None:
        instance["State"] = {"Code": CODES[state], "Name": state}
        arn = self.region.arn("ec2", f"instance/{instance['InstanceId']}")
        detail = {"instance-id": instance["InstanceId"], "state": state}
        self.region.emit("aws.ec2", "EC2 Instance State-change Notification", [arn], detail)

    def _launch(self, params: Json) -> Json:
        region, catalog = self.region, self.region.catalog
        zone = params.get("Placement", {}).get("AvailabilityZone") or f"{region.name}a"
        subnet = params.get("SubnetId") or params.get("NetworkInterfaces", [{}])[0].get("SubnetId")
        subnet = subnet or catalog.subnet_in(zone)
        zone, vpc = catalog.place(subnet)
        if refusal := self.refusal(params.get("InstanceType", ""), zone, params.get("ImageId", "")):
            raise refusal
        image = region.images.get(region.images.resolve(params["ImageId"]))
        instance_id = region.new_id("i")
        instance = self.instances[instance_id] = {
            **ATTRIBUTES,
            **pick(params, *ATTRIBUTES, "InstanceType", "KeyName", "IamInstanceProfile"),
            **pick(image, "ImageId", "Architecture", "RootDeviceName", "RootDeviceType"),
            **pick(image, "VirtualizationType", "Hypervisor", "EnaSupport"),
            **pick(image, "Platform", "PlatformDetails"),
            "InstanceId": instance_id,
            "LaunchTime": self.clock.now(),
            "Placement": {"AvailabilityZone": zone, "Tenancy": "default"},
            "SubnetId": subnet,
            "VpcId": vpc,
            "Monitoring": {"State": "disabled"},
            "BlockDeviceMappings": [],
        }
        region.tagging.replace(instance_id, requested_tags(params, "instance"))
        self._enter(instance, "pending")
        self.clock.later(partial(self._boot, instance, image, params))
        return instance

    def _boot(self, instance: Json, image: Json, params: Json) -> None:
        """Volumes come after the answer, which is why RunInstances' record names none."""
        devices: dict[str, Json] = {image["RootDeviceName"]: {"VolumeSize": 8}}
        for mapping in (*image["BlockDeviceMappings"], *params.get("BlockDeviceMappings", [])):
            if "Ebs" in mapping:
                name = mapping["DeviceName"]
                devices[name] = devices.get(name, {}) | mapping["Ebs"]
        for name, ebs in devices.items():
            shape = {**ebs, **instance["Placement"], **pick(params, "TagSpecifications")}
            volume = self.region.ebs.add({**shape, "Size": ebs.get("VolumeSize")})
            attachment = self.region.ebs.attach(volume, instance, name)
            attachment["DeleteOnTermination"] = ebs.get("DeleteOnTermination", True)
        self._enter(instance, "running")

    @api
    def run_instances(self, params: Json) -> Json:
        if spec := params.get("LaunchTemplate"):
            params = self.region.templates.version(spec)["LaunchTemplateData"] | params
        token = params.get("ClientToken")
        instances = self._tokens.get(token or "")
        instances = instances or [self._launch(params) for _ in range(params.get("MaxCount", 1))]
        if token:
            self._tokens[token] = instances
        return _reservation(instances)

    @api
    def terminate_instances(self, params: Json) -> Json:
        """A protected instance fails the call, and keeps the others of its own zone running."""
        changes, named = [], [self.get(key) for key in params["InstanceIds"]]
        protected = [each for each in named if each["DisableApiTermination"]]
        zones = [each["Placement"] for each in protected]
        for instance in (each for each in named if each["Placement"] not in zones):
            key, before = instance["InstanceId"], instance["State"]
            if before["Name"] not in ENDED:
                self._enter(instance, "shutting-down")
                self.clock.later(partial(self._finish_termination, key))
            change = {"InstanceId": key, "CurrentState": instance["State"], "PreviousState": before}
            changes.append(change)
        if protected:
            message = (
                f"The instance '{protected[0]['InstanceId']}' may not be terminated. Modify its "
                "'disableApiTermination' instance attribute and try again"
            )
            raise AwsError("OperationNotPermitted", message)
        return {"TerminatingInstances": changes}

    @api
    def describe_instances(self, params: Json) -> Json:
        by_id = [self.get(key) for key in params.get("InstanceIds", [])]
        listed = self.instances
        if not params.get("IncludeManagedResources"):
            listed = {key: it for key, it in listed.items() if "Operator" not in it}
        found, token = self.region.describe(params, listed, by_id, FILTERS)
        return {"Reservations": [_reservation([each]) for each in found], "NextToken": token}

    @api
    def describe_instance_attribute(self, params: Json) -> Json:
        instance, name = self.get(params["InstanceId"]), params["Attribute"]
        name = name[0].upper() + name[1:]
        return {"InstanceId": instance["InstanceId"], name: {"Value": instance.get(name)}}

    @api
    def describe_instance_credit_specifications(self, params: Json) -> Json:
        credit = [{"InstanceId": key, "CpuCredits": "standard"} for key in params["InstanceIds"]]
        return {"InstanceCreditSpecifications": credit}

    @api
    def modify_instance_attribute(self, params: Json) -> Json:
        instance = self.get(params["InstanceId"])
        attached = {each["DeviceName"]: each["Ebs"] for each in instance["BlockDeviceMappings"]}
        for mapping in params.get("BlockDeviceMappings", []):
            name, wanted = mapping["DeviceName"], mapping.get("Ebs", {})
            attachment = attached.get(name)
            if not attachment or wanted.get("VolumeId") not in (None, attachment["VolumeId"]):
                message = f"No device is currently mapped at {name}"
                raise AwsError("InvalidInstanceAttributeValue", message)
            attachment.update(pick(wanted, "DeleteOnTermination"))
        for name, wrapped in pick(params, *ATTRIBUTES, "InstanceType").items():
            instance[name] = wrapped.get("Value")
        return {}


def _reservation(instances: list[Json]) -> Json:
    name = "r" + instances[0]["InstanceId"][1:]
    return {"ReservationId": name, "OwnerId": ACCOUNT, "Instances": instances}
