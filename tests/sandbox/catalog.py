"""Instance types, their offerings and the subnets, from moto's data, with paging added."""

from functools import cache, cached_property
from typing import Any

from moto.ec2.models import ec2_backends
from moto.ec2.models.instance_types import INSTANCE_TYPE_OFFERINGS, INSTANCE_TYPES, InstanceType

from sandbox.calls import ACCOUNT, AwsError, Json
from sandbox.service import Service, api, control

TYPE_FILTERS = {name: ".".join(path) for name, path in InstanceType._filter_attributes.items()}
OFFERING_FILTERS = {"instance-type": "InstanceType", "location": "Location"}


@cache
def _offerings(region: str, kind: str) -> dict[str, Json]:
    listed = INSTANCE_TYPE_OFFERINGS[kind].get(region, [])
    return dict(sorted((f"{each['InstanceType']} {each['Location']}", each) for each in listed))


class Catalog(Service):
    """As shipped, us-east-1d and 1f lack m3.medium, and 1e has few types."""

    prefix = "ec2"

    @cached_property
    def _by_zone(self) -> dict[str, Json]:
        return dict(_offerings(self.region.name, "availability-zone"))

    @property
    def _moto(self) -> Any:
        return ec2_backends[ACCOUNT][self.region.name]

    @control
    def withdraw(self, instance_type: str, *zones: str) -> None:
        """Stops offering a type in these zones."""
        for zone in zones:
            self._by_zone.pop(f"{instance_type} {zone}", None)

    @control
    def offer(self, instance_type: str, *zones: str) -> None:
        for zone in zones:
            self._by_zone[f"{instance_type} {zone}"] = {
                "InstanceType": instance_type,
                "LocationType": "availability-zone",
                "Location": zone,
            }

    def zones_offering(self, instance_type: str) -> list[str]:
        zones = (self.region.name + letter for letter in "abcdef")
        return [zone for zone in zones if f"{instance_type} {zone}" in self._by_zone]

    def instance_type(self, name: str) -> Json | None:
        found: Json | None = INSTANCE_TYPES.get(name)
        return found

    def subnet_in(self, zone: str) -> str:
        """The default VPC's subnet in a zone."""
        subnet = self._moto.get_default_subnets().get(zone)
        if not subnet:
            raise AwsError("InvalidParameterValue", f"Invalid availability zone: [{zone}]")
        return str(subnet.id)

    def place(self, subnet_id: str) -> tuple[str, str]:
        """A subnet's zone and VPC."""
        for subnets in self._moto.subnets.values():
            if subnet := subnets.get(subnet_id):
                return subnet.availability_zone, subnet.vpc_id
        raise AwsError("InvalidSubnetID.NotFound", f"The subnet ID '{subnet_id}' does not exist")

    @api
    def describe_instance_types(self, params: Json) -> Json:
        names, types = params.get("InstanceTypes", []), INSTANCE_TYPES
        if len(names) > 100 or params.get("MaxResults", 0) > 100:
            raise AwsError("InvalidParameterValue", "At most 100 instance types fit in one call.")
        if not params.get("IncludeUnsupportedInRegion"):
            here = _offerings(self.region.name, "region")
            types = {k: v for k, v in types.items() if f"{k} {self.region.name}" in here}
        if unknown := [name for name in names if name not in types]:
            message = f"The following supplied instance types do not exist: [{', '.join(unknown)}]"
            raise AwsError("InvalidInstanceType", message)
        types = {name: types[name] for name in names} or types
        found, token = self.region.describe({"MaxResults": 100, **params}, types, [], TYPE_FILTERS)
        return {"InstanceTypes": found, "NextToken": token}

    @api
    def describe_instance_type_offerings(self, params: Json) -> Json:
        kind = params.get("LocationType", "region")
        items = self._by_zone if kind == "availability-zone" else _offerings(self.region.name, kind)
        params = {"MaxResults": 1000, **params}
        found, token = self.region.describe(params, items, [], OFFERING_FILTERS)
        return {"InstanceTypeOfferings": found, "NextToken": token}
