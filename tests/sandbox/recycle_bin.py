"""Recycle Bin, which keeps a deleted volume under its own id while a rule says so."""

from datetime import timedelta
from typing import TYPE_CHECKING

from sandbox.calls import AwsError, Json
from sandbox.service import Service, Tags, api, control, pick, tags_of

if TYPE_CHECKING:
    from sandbox.region import Region

LISTED = ("VolumeId", "VolumeType", "State", "Size", "Iops", "AvailabilityZone", "CreateTime")
LISTED_AFTER_EXIT = timedelta(days=2)
DEPLOYED = {"remediator:recycle": "true", "remediator:cleanup": "with-instance"}


class RetentionRules(Service):
    """A region starts with the rule that a deployment creates by default."""

    prefix = "rbin"

    def __init__(self, region: "Region") -> None:
        super().__init__(region)
        self.all: dict[str, Json] = {}
        self.add(7, DEPLOYED)

    def add(self, days: int, tags: Tags | None = None, status: str = "available") -> Json:
        """Keeps volumes that have any one of these tags exactly, or with no tags all volumes."""
        if not 1 <= days <= 7:
            raise AwsError("ValidationException", "A volume's retention period is 1 to 7 days.")
        identifier = f"rule{len(self.all):07}"
        self.all[identifier] = {
            "Identifier": identifier,
            "ResourceType": "EBS_VOLUME",
            "Status": status,
            "RetentionPeriod": {"RetentionPeriodValue": days, "RetentionPeriodUnit": "DAYS"},
            "ResourceTags": [
                {"ResourceTagKey": key, "ResourceTagValue": value}
                for key, value in (tags or {}).items()
            ],
        }
        return self.all[identifier]

    def days_for(self, volume: Json) -> int:
        """The longest of the matching rules applies. A pending rule keeps nothing."""
        tags = tags_of(volume)

        def matches(rule: Json) -> bool:
            pairs = rule["ResourceTags"]
            has = (tags.get(pair["ResourceTagKey"]) == pair["ResourceTagValue"] for pair in pairs)
            return rule["Status"] == "available" and (not pairs or any(has))

        periods = (rule["RetentionPeriod"] for rule in self.all.values() if matches(rule))
        return max((period["RetentionPeriodValue"] for period in periods), default=0)

    @api
    def list_rules(self, params: Json) -> Json:
        found, token = self.region.page(
            self.all,
            params.get("NextToken"),
            params.get("MaxResults"),
            lambda rule: rule["ResourceType"] == params["ResourceType"],
        )
        rules = [pick(rule, "Identifier", "RetentionPeriod") for rule in found]
        return {"Rules": rules, "NextToken": token}

    @api
    def get_rule(self, params: Json) -> Json:
        if params["Identifier"] not in self.all:
            raise AwsError("ResourceNotFoundException", "The rule does not exist.", 404)
        return self.all[params["Identifier"]]


class RecycleBin(Service):
    prefix = "ec2"

    def __init__(self, region: "Region") -> None:
        super().__init__(region)
        self.rejects_unknown_ids = True  # AWS does not document this, so tests try both answers
        self.entries: dict[str, tuple[Json, Json]] = {}  # to a volume and its times

    @control
    def set_rule(self, days: int, tags: Tags | None = None) -> None:
        """Replaces the region's rules with this one, or with none for 0 days."""
        self.region.retention_rules.all.clear()
        if days:
            self.region.retention_rules.add(days, tags)

    def receive(self, volume: Json) -> bool:
        """Takes a volume that was deleted, and returns whether a rule keeps it."""
        days, now = self.region.retention_rules.days_for(volume), self.clock.now()
        if days:
            times = {"RecycleBinEnterTime": now, "RecycleBinExitTime": now + timedelta(days=days)}
            self.entries[volume["VolumeId"]] = (volume, times)
        return bool(days)

    def _listed(self) -> dict[str, Json]:
        """A volume is still listed for a while after its time has ended."""
        return {
            key: pick(volume, *LISTED) | times
            for key, (volume, times) in self.entries.items()
            if self.clock.now() < times["RecycleBinExitTime"] + LISTED_AFTER_EXIT
        }

    def _require(self, volume_id: str) -> Json:
        if volume_id not in self.entries or volume_id not in self._listed():
            raise AwsError("InvalidVolume.NotFound", f"The volume '{volume_id}' does not exist.")
        return self.entries[volume_id][1]

    @api
    def list_volumes_in_recycle_bin(self, params: Json) -> Json:
        ids = params.get("VolumeIds", [])
        for key in ids if self.rejects_unknown_ids else ():
            self._require(key)
        found, token = self.region.page(
            self._listed(),
            params.get("NextToken"),
            params.get("MaxResults"),
            lambda entry: not ids or entry["VolumeId"] in ids,
        )
        return {"Volumes": found, "NextToken": token}

    @api
    def restore_volume_from_recycle_bin(self, params: Json) -> Json:
        """The volume comes back with its id, its settings and all its tags."""
        if self._require(params["VolumeId"])["RecycleBinExitTime"] <= self.clock.now():
            raise AwsError("IncorrectState", "The volume's retention period has ended.")
        volume, _ = self.entries.pop(params["VolumeId"])
        self.region.ebs.volumes[volume["VolumeId"]] = volume
        volume["State"] = "available"
        return {"Return": True}
