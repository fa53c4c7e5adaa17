"""EBS volumes: creation, attachment, modification and deletion."""

from datetime import timedelta
from typing import TYPE_CHECKING

from sandbox.calls import AwsError, Json
from sandbox.service import Service, api, control, pick
from sandbox.tags import requested_tags
from sandbox.volume_rules import check_spec, modified, settings_of

if TYPE_CHECKING:
    from sandbox.region import Region

FILTERS = {
    "volume-id": "VolumeId",
    "status": "State",
    "size": "Size",
    "volume-type": "VolumeType",
    "encrypted": "Encrypted",
    "snapshot-id": "SnapshotId",
    "availability-zone": "AvailabilityZone",
    "multi-attach-enabled": "MultiAttachEnabled",
    "operator.managed": "Operator.Managed",
    "attachment.instance-id": "Attachments.InstanceId",
    "attachment.device": "Attachments.Device",
    "attachment.status": "Attachments.State",
    "attachment.delete-on-termination": "Attachments.DeleteOnTermination",
}
MODIFICATION_FILTERS = {"volume-id": "VolumeId", "modification-state": "ModificationState"}
MODIFIABLE = ("Size", "VolumeType", "Iops", "Throughput")
UNFINISHED = ("modifying", "optimizing")


class Ebs(Service):
    prefix = "ec2"

    def __init__(self, region: "Region") -> None:
        super().__init__(region)
        self.volumes: dict[str, Json] = {}
        self.hold_creation = False  # keep new volumes `creating` until `finish_creation`
        self.hold_modifications = True  # keep them `modifying` until `move_modification`
        self._modifications: dict[str, list[Json]] = {}
        self._tokens: dict[str, tuple[Json, Json]] = {}  # to a request and its volume

    def get(self, volume_id: str) -> Json:
        if volume_id not in self.volumes:
            raise AwsError("InvalidVolume.NotFound", f"The volume '{volume_id}' does not exist.")
        return self.volumes[volume_id]

    @control
    def finish_creation(self) -> None:
        """Makes each volume that is `creating` available."""
        for volume in self.volumes.values():
            self._make_available(volume)

    @control
    def move_modification(self, volume_id: str, state: str = "completed") -> None:
        """Takes the last modification to `optimizing`, `completed` or `failed`."""
        change = self._modifications[volume_id][-1]
        change["ModificationState"] = state
        if state != "failed":
            change["Progress"] = 100 if state == "completed" else 50
            self.get(volume_id).update({key: change[f"Target{key}"] for key in MODIFIABLE})
        if state not in UNFINISHED:
            change["EndTime"] = self.clock.now()
        self._notify(volume_id, "modifyVolume", state)

    def _make_available(self, volume: Json) -> None:
        if volume["State"] == "creating":
            volume["State"] = "available"
            self._notify(volume["VolumeId"], "createVolume", "available")

    def _notify(self, volume_id: str, event: str, result: str) -> None:
        detail = {"event": event, "result": result, "cause": "", "request-id": ""}
        arn = self.region.arn("ec2", f"volume/{volume_id}")
        self.region.emit("aws.ec2", "EBS Volume Notification", [arn], detail)

    def add(self, params: Json) -> Json:
        """A new volume in the state `creating`."""
        source = self.region.snapshots.get(params["SnapshotId"]) if params.get("SnapshotId") else {}
        if source and source["State"] != "completed":
            raise AwsError("IncorrectState", f"Snapshot is in invalid state - {source['State']}")
        size, kind = params.get("Size") or source.get("VolumeSize"), params.get("VolumeType", "gp2")
        if not size:
            raise AwsError("MissingParameter", "The request must contain size or snapshotId")
        check_spec(params, kind, size, source.get("VolumeSize", 1))
        self.region.catalog.subnet_in(params["AvailabilityZone"])
        encrypted = params.get("Encrypted") or source.get("Encrypted", False)
        key = params.get("KmsKeyId") or source.get("KmsKeyId") or self.region.arn("kms", "key/ebs")
        tags, volume_id = requested_tags(params, "volume"), self.region.new_id("vol")
        self.volumes[volume_id] = {
            "VolumeId": volume_id,
            "Size": size,
            "VolumeType": kind,
            "State": "creating",
            "CreateTime": self.clock.now(),
            "SnapshotId": "",
            "Encrypted": encrypted,
            "KmsKeyId": key if encrypted else None,
            "Operator": {"Managed": False},
            "Attachments": [],
            **settings_of(params, kind, size),
            **pick(params, "AvailabilityZone", "SnapshotId", "Operator"),
        }
        self.region.tagging.replace(volume_id, tags)
        return self.volumes[volume_id]

    def attach(self, volume: Json, instance: Json, device: str) -> Json:
        """The volume and the instance share the attachment, so an edit shows in both."""
        attachment = {
            "VolumeId": volume["VolumeId"],
            "InstanceId": instance["InstanceId"],
            "Device": device,
            "State": "attached",
            "Status": "attached",  # what DescribeInstances calls it
            "AttachTime": self.clock.now(),
            "DeleteOnTermination": False,
        }
        volume["Attachments"].append(attachment)
        volume["State"] = "in-use"
        instance["BlockDeviceMappings"].append({"DeviceName": device, "Ebs": attachment})
        return attachment

    def detach(self, attachment: Json) -> None:
        volume = self.get(attachment["VolumeId"])
        self.region.metrics.end_use(attachment)
        volume["Attachments"].remove(attachment)
        volume["State"] = "in-use" if volume["Attachments"] else "available"
        mappings = self.region.ec2.get(attachment["InstanceId"])["BlockDeviceMappings"]
        mappings[:] = [each for each in mappings if each["Ebs"] is not attachment]

    @api
    def create_volume(self, params: Json) -> Json:
        token = params.get("ClientToken") or self.region.new_uuid()
        if len(token) > 64:
            raise AwsError("InvalidParameterValue", "A client token has at most 64 characters.")
        if token not in self._tokens:
            volume = self.add(params)
            self._tokens[token] = (params, volume)
            if not self.hold_creation:
                self.clock.later(lambda: self._make_available(volume))
        first, volume = self._tokens[token]
        if first != params or volume["VolumeId"] not in self.volumes:
            message = "The client token was already used with other parameters."
            raise AwsError("IdempotentParameterMismatch", message)
        return volume

    @api
    def delete_volume(self, params: Json) -> Json:
        volume_id = params["VolumeId"]
        volume = self.get(volume_id)
        if volume["Attachments"]:
            holder = volume["Attachments"][0].get("InstanceId")
            raise AwsError("VolumeInUse", f"Volume {volume_id} is currently attached to {holder}")
        self.volumes.pop(volume_id)["State"] = "deleted"
        self._modifications.pop(volume_id, None)
        if not self.region.recycle_bin.receive(volume):
            self._notify(volume_id, "deleteVolume", "deleted")
        return {}

    @api
    def describe_volumes(self, params: Json) -> Json:
        by_id = [self.get(key) for key in params.get("VolumeIds", [])]
        listed = self.volumes
        if not params.get("IncludeManagedResources"):
            listed = {k: v for k, v in listed.items() if not v["Operator"].get("HiddenByDefault")}
        found, token = self.region.describe(params, listed, by_id, FILTERS, 500)
        return {"Volumes": found, "NextToken": token}

    @api
    def attach_volume(self, params: Json) -> Json:
        volume, instance = self.get(params["VolumeId"]), self.region.ec2.get(params["InstanceId"])
        if volume["Attachments"] and not volume["MultiAttachEnabled"]:
            raise AwsError(
                "VolumeInUse", f"{params['VolumeId']} is already attached to an instance"
            )
        if volume["State"] not in ("available", "in-use"):
            raise AwsError("IncorrectState", f"{params['VolumeId']} is not 'available'.")
        if instance["State"]["Name"] not in ("running", "stopped"):
            raise AwsError("IncorrectState", f"Instance '{params['InstanceId']}' is not 'running'.")
        if volume["AvailabilityZone"] != instance["Placement"]["AvailabilityZone"]:
            message = "The volume is not in the same availability zone as the instance"
            raise AwsError("InvalidVolume.ZoneMismatch", message)
        if any(each["DeviceName"] == params["Device"] for each in instance["BlockDeviceMappings"]):
            message = f"Attachment point {params['Device']} is already in use"
            raise AwsError("InvalidParameterValue", message)
        return _in_state(self.attach(volume, instance, params["Device"]), "attaching")

    @api
    def detach_volume(self, params: Json) -> Json:
        for attachment in self.get(params["VolumeId"])["Attachments"]:
            if params.get("InstanceId") in (None, attachment["InstanceId"]):
                self.detach(attachment)
                return _in_state(attachment, "detaching")
        raise AwsError("IncorrectState", f"Volume '{params['VolumeId']}' is not attached there.")

    @api
    def modify_volume(self, params: Json) -> Json:
        volume_id, now = params["VolumeId"], self.clock.now()
        volume, earlier = self.get(volume_id), self._modifications.get(volume_id, [])
        if earlier and (state := earlier[-1]["ModificationState"]) in UNFINISHED:
            message = f"Volume {volume_id} cannot be modified in modification state {state.upper()}"
            raise AwsError("IncorrectModificationState", message)
        if sum(now - each["StartTime"] < timedelta(hours=24) for each in earlier) >= 4:
            message = "You've reached the maximum modification rate per volume limit."
            raise AwsError("VolumeModificationRateExceeded", message)
        is_root = any(
            self.region.ec2.instances.get(it["InstanceId"], {}).get("RootDeviceName")
            == it["Device"]
            for it in volume["Attachments"]
        )
        target = modified(volume, params, is_root)
        change = {
            "VolumeId": volume_id,
            "ModificationState": "modifying",
            "Progress": 0,
            "StartTime": now,
            **{f"Original{key}": volume[key] for key in MODIFIABLE},
            **{f"Target{key}": target[key] for key in MODIFIABLE},
        }
        self._modifications[volume_id] = [*earlier, change]
        if not self.hold_modifications:
            self.clock.later(lambda: self.move_modification(volume_id))
        return {"VolumeModification": change}

    @api
    def describe_volumes_modifications(self, params: Json) -> Json:
        latest = {key: changes[-1] for key, changes in self._modifications.items()}
        for key in params.get("VolumeIds", []):
            if self.get(key)["VolumeId"] not in latest:
                message = f"Modification for volume '{key}' does not exist."
                raise AwsError("InvalidVolumeModification.NotFound", message)
        by_id = [latest[key] for key in params.get("VolumeIds", [])]
        found, token = self.region.describe(params, latest, by_id, MODIFICATION_FILTERS, 500)
        return {"VolumesModifications": found, "NextToken": token}


def _in_state(attachment: Json, state: str) -> Json:
    return {**pick(attachment, "VolumeId", "InstanceId", "Device", "AttachTime"), "State": state}
