"""The launch template and Auto Scaling group that EKS makes for a node group."""

from typing import TYPE_CHECKING

from sandbox.calls import Json
from sandbox.service import tag_list

if TYPE_CHECKING:
    from sandbox.region import Region

SIZES = {"minSize": "MinSize", "desiredSize": "DesiredCapacity", "maxSize": "MaxSize"}


def asg_name(group: Json) -> str:
    return str(group["resources"]["autoScalingGroups"][0]["name"])


def create_asg(region: "Region", group: Json) -> None:
    cluster, data = group["clusterName"], {}
    if spec := group.get("launchTemplate"):
        keys = {"id": "LaunchTemplateId", "name": "LaunchTemplateName", "version": "Version"}
        version = region.templates.version({keys[key]: value for key, value in spec.items()})
        spec.update(id=version["LaunchTemplateId"], name=version["LaunchTemplateName"])
        data = version["LaunchTemplateData"]
    if "ImageId" not in data:
        architecture = "arm64" if "ARM" in group["amiType"] else "x86_64"
        image = {"OwnerId": "602401143452", "Architecture": architecture, "EnaSupport": True}
        data = data | region.images.register_image(image)
    template = {"LaunchTemplateName": asg_name(group)}
    region.templates.create_launch_template({**template, "LaunchTemplateData": data})
    types = group.get("instanceTypes") or [data.get("InstanceType", "t3.medium")]
    launch = {
        "LaunchTemplateSpecification": {**template, "Version": "1"},
        "Overrides": [{"InstanceType": each} for each in types],
    }
    tags = {
        "eks:cluster-name": cluster,
        "eks:nodegroup-name": group["nodegroupName"],
        "k8s.io/cluster-autoscaler/enabled": "true",
        f"k8s.io/cluster-autoscaler/{cluster}": "owned",
        f"kubernetes.io/cluster/{cluster}": "owned",
    }
    region.autoscaling.create_auto_scaling_group(
        {
            "AutoScalingGroupName": asg_name(group),
            "MixedInstancesPolicy": {"LaunchTemplate": launch},
            "VPCZoneIdentifier": ",".join(group["subnets"]),
            "Tags": tag_list(tags),
            **{SIZES[key]: size for key, size in group["scalingConfig"].items()},
        }
    )
