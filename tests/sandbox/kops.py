"""What `kops update cluster --yes` does to a group. kops itself is not available to the tests."""

import re
import textwrap

import yaml

from sandbox import Json
from sandbox.region import Region


def printed_spec(fix: str) -> Json:
    """The `spec` of the one `kops edit ig` in a fix."""
    (edit,) = re.findall(r"^kops edit ig .*\n((?:  .*\n)+)", fix, re.MULTILINE)
    return dict(yaml.safe_load(textwrap.dedent(edit))["spec"])


def update(region: Region, name: str, template: str, spec: Json) -> None:
    """Gives the group the type, the sizes and the labels of `spec`, and removes its overrides."""
    region.call(
        "ec2:CreateLaunchTemplateVersion",
        LaunchTemplateId=template,
        SourceVersion="1",
        LaunchTemplateData={"InstanceType": spec["machineType"]},
    )
    region.call(
        "autoscaling:UpdateAutoScalingGroup",
        AutoScalingGroupName=name,
        LaunchTemplate={"LaunchTemplateId": template, "Version": "$Latest"},
        MinSize=spec["minSize"],
        MaxSize=spec["maxSize"],
    )
    group = {"ResourceId": name, "ResourceType": "auto-scaling-group", "PropagateAtLaunch": True}
    for key, value in spec.get("cloudLabels", {}).items():
        region.call("autoscaling:CreateOrUpdateTags", Tags=[group | {"Key": key, "Value": value}])
