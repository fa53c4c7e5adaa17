"""Auto Scaling groups as the API shows and changes them. `launcher` starts their instances."""

from typing import TYPE_CHECKING

from sandbox.calls import AUTO_SCALING, AwsError, Json
from sandbox.clock import iso
from sandbox.launch_rules import SOURCES, check_processes, check_update
from sandbox.service import Service, api, control, filtered, pick

if TYPE_CHECKING:
    from sandbox.region import Region

NAME = "AutoScalingGroupName"
SIZES = ("MinSize", "DesiredCapacity", "MaxSize")
PROCESSES = (
    "Launch",
    "Terminate",
    "AddToLoadBalancer",
    "AlarmNotification",
    "AZRebalance",
    "HealthCheck",
    "InstanceRefresh",
    "ReplaceUnhealthy",
    "ScheduledActions",
)
DISTRIBUTION = {
    "OnDemandAllocationStrategy": "prioritized",
    "OnDemandBaseCapacity": 0,
    "OnDemandPercentageAboveBaseCapacity": 100,
    "SpotAllocationStrategy": "lowest-price",
}


def invalid(message: str) -> AwsError:
    return AwsError("ValidationError", message)


def page_of(region: "Region", params: Json, key: str, items: dict[str, Json]) -> Json:
    if params.get("MaxRecords", 50) > 100:
        raise invalid("MaxRecords must be at most 100")
    found, token = region.page(items, params.get("NextToken"), params.get("MaxRecords", 50))
    return {key: found, "NextToken": token}


class AutoScaling(Service):
    prefix = "autoscaling"

    def __init__(self, region: "Region") -> None:
        super().__init__(region)
        self.groups: dict[str, Json] = {}
        self.configurations: dict[str, Json] = {}

    def get(self, name: str) -> Json:
        if name not in self.groups:
            raise invalid(f"AutoScalingGroup name not found - AutoScalingGroup '{name}' not found")
        return self.groups[name]

    @control
    def sizes(self, name: str) -> tuple[int, int, int]:
        """Min, desired and max."""
        group = self.get(name)
        return group["MinSize"], group["DesiredCapacity"], group["MaxSize"]

    @control
    def instances(self, name: str) -> list[Json]:
        return list(self.get(name)["Instances"])

    @control
    def suspend(self, name: str, process: str = "Launch", reason: str | None = None) -> None:
        """Suspends a process as AWS does after a day of failures. Its wording is unconfirmed."""
        reason = reason or f"Administratively suspended at {iso(self.clock.now())}"
        self._resume(name, [process])
        suspension = {"ProcessName": process, "SuspensionReason": reason}
        self.get(name)["SuspendedProcesses"].append(suspension)

    def _resume(self, name: str, processes: list[str]) -> None:
        suspended = self.get(name)["SuspendedProcesses"]
        suspended[:] = [each for each in suspended if each["ProcessName"] not in processes]

    def resize(self, name: str, wanted: Json) -> None:
        """Sets any of the sizes, moving a desired size that was not given into the bounds."""
        group = self.get(name)
        group.update(_fitted(group, wanted))
        self.region.eks.follow(group)
        self.region.launcher.wake(name)

    def _zones(self, params: Json) -> Json:
        """The zones of the subnets, if the call names any."""
        if subnets := params.get("VPCZoneIdentifier"):
            zones = {self.region.catalog.place(each)[0] for each in subnets.split(",")}
            return {"AvailabilityZones": sorted(zones)}
        return {}

    def _template(self, spec: Json) -> Json:
        try:
            version = self.region.templates.version(spec)
        except AwsError as error:
            raise invalid(f"You must use a valid launch template. {error.message}") from error
        names = pick(version, "LaunchTemplateId", "LaunchTemplateName")
        return {**names, "Version": spec.get("Version", "$Default")}

    def _source(self, group: Json, params: Json) -> Json:
        """What the group is to launch from, checked and filled in."""
        given = pick(params, *SOURCES)
        if len(given) > 1 or not (given or group):
            raise invalid(f"Valid requests must contain one of {', '.join(SOURCES)}.")
        if "LaunchTemplate" in given:
            return {"LaunchTemplate": self._template(given["LaunchTemplate"])}
        if "MixedInstancesPolicy" in given:
            return {"MixedInstancesPolicy": self._policy(group, given["MixedInstancesPolicy"])}
        if given and given["LaunchConfigurationName"] not in self.configurations:
            raise invalid("Launch configuration name not found")
        return given or pick(group, *SOURCES)

    def _policy(self, group: Json, wanted: Json) -> Json:
        """A mixed policy, which keeps the parts of the old one that `wanted` leaves out."""
        old = group.get("MixedInstancesPolicy", {})
        launch = old.get("LaunchTemplate", {}) | wanted.get("LaunchTemplate", {})
        spec = self._template(launch.get("LaunchTemplateSpecification", {}))
        overrides = launch.get("Overrides", [])
        types = [each["InstanceType"] for each in overrides if "InstanceType" in each]
        if len(overrides) > 40 or len(set(types)) < len(types):
            raise invalid("A policy takes at most 40 overrides, each of a different type.")
        if len({"WeightedCapacity" in each for each in overrides}) > 1:
            raise invalid("WeightedCapacity must be set for all of the overrides or for none.")
        if unknown := [each for each in types if not self.region.catalog.instance_type(each)]:
            raise invalid(f"The specified instance type {unknown[0]} is not valid")
        if "InstanceMarketOptions" in self.region.templates.version(spec)["LaunchTemplateData"]:
            raise invalid("Incompatible launch template: it requests Spot Instances.")
        if "WarmPoolConfiguration" in group:
            raise invalid("You can't use a mixed instances policy with a warm pool.")
        shares = old.get("InstancesDistribution", DISTRIBUTION)
        return {
            "LaunchTemplate": {"LaunchTemplateSpecification": spec, "Overrides": overrides},
            "InstancesDistribution": shares | wanted.get("InstancesDistribution", {}),
        }

    @api
    def create_auto_scaling_group(self, params: Json) -> Json:
        name, tags = params[NAME], params.pop("Tags", [])
        if name in self.groups:
            raise AwsError("AlreadyExists", f"A group with the name {name} already exists")
        resource = f"autoScalingGroup:{self.region.new_uuid()}:autoScalingGroupName/{name}"
        self.groups[name] = {
            "DefaultCooldown": 300,
            "HealthCheckType": "EC2",
            "HealthCheckGracePeriod": 0,
            "TerminationPolicies": ["Default"],
            "NewInstancesProtectedFromScaleIn": False,
            **params,
            **_fitted({"DesiredCapacity": 0}, params),
            **self._source({}, params),
            **self._zones(params),
            "AutoScalingGroupARN": self.region.arn("autoscaling", resource),
            "CreatedTime": self.clock.now(),
            "Instances": [],
            "SuspendedProcesses": [],
            "Tags": [],
        }
        self.create_or_update_tags({"Tags": [{**tag, "ResourceId": name} for tag in tags]})
        self.region.launcher.wake(name)
        return {}

    @api
    def update_auto_scaling_group(self, params: Json) -> Json:
        group = self.get(params[NAME])
        check_update(params, params[NAME] in self.region.launcher.refreshing)
        change = params | _fitted(group, params) | self._source(group, params) | self._zones(params)
        for key in SOURCES:
            group.pop(key, None)
        group.update(change)
        self.resize(params[NAME], {})
        return {}

    @api
    def delete_auto_scaling_group(self, params: Json) -> Json:
        members = [each["InstanceId"] for each in self.get(params[NAME])["Instances"]]
        if members and not params.get("ForceDelete"):
            raise AwsError("ResourceInUse", "The group still has instances.")
        del self.groups[params[NAME]]
        if members:
            self.region.call("ec2:TerminateInstances", AUTO_SCALING, InstanceIds=members)
        return {}

    @api
    def set_desired_capacity(self, params: Json) -> Json:
        self.resize(params[NAME], pick(params, "DesiredCapacity"))
        return {}

    @api
    def describe_auto_scaling_groups(self, params: Json) -> Json:
        names = params.get("AutoScalingGroupNames") or self.groups
        where = filtered(params.get("Filters", []), {})
        groups = {key: self.groups[key] for key in names if key in self.groups}
        groups = {key: group for key, group in groups.items() if where(group)}
        if params.get("IncludeInstances") is False:
            groups = {key: {**group, "Instances": []} for key, group in groups.items()}
        return page_of(self.region, params, "AutoScalingGroups", groups)

    @api
    def set_instance_protection(self, params: Json) -> Json:
        for member in self.get(params[NAME])["Instances"]:
            if member["InstanceId"] in params["InstanceIds"]:
                member["ProtectedFromScaleIn"] = params["ProtectedFromScaleIn"]
        self.region.launcher.wake(params[NAME])
        return {}

    @api
    def suspend_processes(self, params: Json) -> Json:
        for process in params.get("ScalingProcesses") or PROCESSES:
            self.suspend(params[NAME], process, f"User suspended at {iso(self.clock.now())}")
        return {}

    @api
    def resume_processes(self, params: Json) -> Json:
        check_processes(params.get("ScalingProcesses", []), PROCESSES)
        self._resume(params[NAME], params.get("ScalingProcesses") or list(PROCESSES))
        self.region.launcher.wake(params[NAME])
        return {}

    @api
    def create_or_update_tags(self, params: Json) -> Json:
        defaults = {"ResourceType": "auto-scaling-group", "PropagateAtLaunch": True, "Value": ""}
        for tag in params["Tags"]:
            group = self.get(tag["ResourceId"])
            others = [each for each in group["Tags"] if each["Key"] != tag["Key"]]
            group["Tags"] = [*others, defaults | tag]
        return {}

    @api
    def create_launch_configuration(self, params: Json) -> Json:
        name = params["LaunchConfigurationName"]
        arn = self.region.arn(
            "autoscaling",
            f"launchConfiguration:{self.region.new_uuid()}:launchConfigurationName/{name}",
        )
        made = {"LaunchConfigurationARN": arn, "CreatedTime": self.clock.now()}
        self.configurations[name] = params | made
        return {}

    @api
    def describe_launch_configurations(self, params: Json) -> Json:
        names = params.get("LaunchConfigurationNames") or self.configurations
        return page_of(
            self.region, params, "LaunchConfigurations", pick(self.configurations, *names)
        )

    @api
    def put_warm_pool(self, params: Json) -> Json:
        self.get(params[NAME])["WarmPoolConfiguration"] = {"PoolState": "Stopped", **params}
        return {}


def _fitted(group: Json, wanted: Json) -> Json:
    """The three sizes after a change, or Auto Scaling's refusal of it."""
    low, desired, high = ((group | wanted)[key] for key in SIZES)
    if low > high:
        raise invalid(f"Max bound, {high}, must be greater than or equal to min bound, {low}")
    if "DesiredCapacity" in wanted and not low <= desired <= high:
        bounds = f"min size:{low} and max size:{high}"
        raise invalid(f"Desired capacity:{desired} must be between the specified {bounds}")
    return {"MinSize": low, "DesiredCapacity": min(max(desired, low), high), "MaxSize": high}
