"""Short ways to make and change common resources, as a user of the account would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sandbox.calls import ACCOUNT, Json
from sandbox.eks_asg import asg_name
from sandbox.region import Region
from sandbox.service import Tags, tag_list

Sizes = tuple[int, int, int]  # min, desired, max
NODE_ROLE = f"arn:aws:iam::{ACCOUNT}:role/node"


@dataclass(frozen=True)
class NodeGroup:
    region: Region
    cluster: str
    name: str
    arn: str
    asg: str

    @property
    def sizes(self) -> Sizes:
        return self.region.eks.sizes(self.cluster, self.name)

    def update(self, low: int | None, desired: int | None, high: int | None) -> Json:
        """Asks EKS for the sizes that are not `None`. Raises `AwsError` if it refuses."""
        sizes = {"minSize": low, "desiredSize": desired, "maxSize": high}
        return self.region.call(
            "eks:UpdateNodegroupConfig",
            clusterName=self.cluster,
            nodegroupName=self.name,
            scalingConfig={key: size for key, size in sizes.items() if size is not None},
        )

    def resize_asg(self, low: int, desired: int, high: int) -> None:
        """Goes behind EKS's back, as a scheduled action or an autoscaler does."""
        sizes = _sizes((low, desired, high))
        self.region.call(
            "autoscaling:UpdateAutoScalingGroup", AutoScalingGroupName=self.asg, **sizes
        )


class Builders:
    """Extra keywords go to the API call as they are. A zone may be just its letter."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self._call = region.call

    def _zone(self, zone: str) -> str:
        return self._region.name + zone if len(zone) == 1 else zone

    def subnets(self, zones: Sequence[str] = ("a", "b")) -> list[str]:
        return [self._region.catalog.subnet_in(self._zone(zone)) for zone in zones]

    def cluster(self, name: str = "prod", tags: Tags | None = None) -> str:
        """Returns its ARN."""
        made = self._call(
            "eks:CreateCluster",
            name=name,
            roleArn=f"arn:aws:iam::{ACCOUNT}:role/cluster",
            resourcesVpcConfig={"subnetIds": self.subnets()},
            tags=dict(tags or {}),
        )
        return str(made["cluster"]["arn"])

    def nodegroup(
        self,
        name: str = "workers",
        sizes: Sizes = (1, 1, 3),
        *,
        cluster: str = "prod",
        tags: Tags | None = None,
        zones: Sequence[str] = ("a", "b"),
        **extra: Any,
    ) -> NodeGroup:
        """Makes the cluster too, if need be. A max of 0 is reached through the ASG."""
        if cluster not in self._region.eks.clusters:
            self.cluster(cluster)
        self._call(
            "eks:CreateNodegroup",
            clusterName=cluster,
            nodegroupName=name,
            nodeRole=NODE_ROLE,
            subnets=self.subnets(zones),
            scalingConfig={"minSize": sizes[0], "desiredSize": sizes[1], "maxSize": sizes[2] or 1},
            tags=dict(tags or {}),
            **extra,
        )
        group = self.existing_nodegroup(cluster, name)
        if not sizes[2]:
            group.resize_asg(*sizes)
        return group

    def existing_nodegroup(self, cluster: str, name: str) -> NodeGroup:
        """A handle on a node group that Terraform made."""
        group = self._region.eks.get(cluster, name)
        return NodeGroup(self._region, cluster, name, group["nodegroupArn"], asg_name(group))

    def image(self, architecture: str = "x86_64", *, ena: bool = True, **extra: Any) -> str:
        """Extra keywords may be any field of DescribeImages, such as `Platform="windows"`."""
        fields = {"Name": "image", "Architecture": architecture, "EnaSupport": ena or None}
        return str(self._call("ec2:RegisterImage", **fields | extra)["ImageId"])

    def volume(
        self, size: int = 8, *, tags: Tags | None = None, zone: str = "a", **extra: Any
    ) -> str:
        """Extra keywords include `MultiAttachEnabled` and `Operator={"Managed": True}`."""
        made = self._call(
            "ec2:CreateVolume",
            Size=size,
            AvailabilityZone=self._zone(zone),
            TagSpecifications=[{"ResourceType": "volume", "Tags": tag_list(tags)}],
            **{"VolumeType": "gp3", **extra},
        )
        return str(made["VolumeId"])

    def instance(
        self,
        instance_type: str = "m5.large",
        *,
        tags: Tags | None = None,
        volumes: Mapping[str, str | int] | None = None,
        zone: str = "a",
        image: str | None = None,
        **extra: Any,
    ) -> str:
        """`volumes` maps a device to a volume to attach, or to the GiB of an inline one."""
        devices = (volumes or {}).items()
        made = self._call(
            "ec2:RunInstances",
            ImageId=image or self.image(),
            InstanceType=instance_type,
            Placement={"AvailabilityZone": self._zone(zone)},
            TagSpecifications=[{"ResourceType": "instance", "Tags": tag_list(tags)}],
            BlockDeviceMappings=[
                {"DeviceName": device, "Ebs": {"VolumeSize": size, "VolumeType": "gp3"}}
                for device, size in devices
                if isinstance(size, int)
            ],
            **extra,
        )
        instance_id = str(made["Instances"][0]["InstanceId"])
        for device, volume in devices:
            if isinstance(volume, str):
                self.attach(volume, instance_id, device)
        return instance_id

    def template(
        self, instance_type: str = "m5.large", *, image: str | None = None, **data: Any
    ) -> str:
        """Returns its id. Extra keywords go into its LaunchTemplateData."""
        data |= {"InstanceType": instance_type, "ImageId": image or self.image()}
        name = f"template-{self._region.serial()}"
        made = self._call(
            "ec2:CreateLaunchTemplate", LaunchTemplateName=name, LaunchTemplateData=data
        )
        return str(made["LaunchTemplate"]["LaunchTemplateId"])

    def launch_configuration(
        self, instance_type: str = "m4.large", *, image: str | None = None, **extra: Any
    ) -> str:
        name = f"configuration-{self._region.serial()}"
        extra |= {"InstanceType": instance_type, "ImageId": image or self.image()}
        self._call("autoscaling:CreateLaunchConfiguration", LaunchConfigurationName=name, **extra)
        return name

    def asg(
        self,
        name: str = "web",
        sizes: Sizes = (1, 1, 3),
        *,
        template: str | None = None,
        overrides: Sequence[str] = (),
        tags: Tags | None = None,
        zones: Sequence[str] = ("a",),
        **extra: Any,
    ) -> str:
        """Returns its name. `overrides` makes a mixed policy, as do the API's own keywords."""
        if not {"LaunchConfigurationName", "LaunchTemplate", "MixedInstancesPolicy"} & set(extra):
            spec = {"LaunchTemplateId": template or self.template(), "Version": "$Latest"}
            types = [{"InstanceType": each} for each in overrides]
            policy = {"LaunchTemplate": {"LaunchTemplateSpecification": spec, "Overrides": types}}
            extra |= {"MixedInstancesPolicy": policy} if types else {"LaunchTemplate": spec}
        self._call(
            "autoscaling:CreateAutoScalingGroup",
            AutoScalingGroupName=name,
            VPCZoneIdentifier=",".join(self.subnets(zones)),
            Tags=tag_list(tags),
            **_sizes(sizes),
            **extra,
        )
        return name

    def scheduled_action(self, asg: str, name: str, cron: str, sizes: Sizes, **extra: Any) -> None:
        extra |= {"ScheduledActionName": name, "Recurrence": cron, **_sizes(sizes)}
        self._call("autoscaling:PutScheduledUpdateGroupAction", AutoScalingGroupName=asg, **extra)

    def attach(self, volume: str, instance: str, device: str = "/dev/sdf") -> None:
        self._call("ec2:AttachVolume", VolumeId=volume, InstanceId=instance, Device=device)

    def detach(self, volume: str) -> None:
        self._call("ec2:DetachVolume", VolumeId=volume)

    def terminate(self, instance: str) -> None:
        self._call("ec2:TerminateInstances", InstanceIds=[instance])

    def tag(self, resource: str, tags: Tags) -> None:
        """Takes an EC2 id, an EKS ARN or an ASG's name."""
        if resource.startswith("arn:aws:eks:"):
            self._call("eks:TagResource", resourceArn=resource, tags=dict(tags))
        elif resource in self._region.autoscaling.groups:
            listed = [{**tag, "ResourceId": resource} for tag in tag_list(tags)]
            self._call("autoscaling:CreateOrUpdateTags", Tags=listed)
        else:
            self._call("ec2:CreateTags", Resources=[resource], Tags=tag_list(tags))

    def untag(self, resource: str, *keys: str) -> None:
        """Takes an EC2 id or an EKS ARN."""
        if resource.startswith("arn:aws:eks:"):
            self._call("eks:UntagResource", resourceArn=resource, tagKeys=list(keys))
        else:
            self._call("ec2:DeleteTags", Resources=[resource], Tags=[{"Key": key} for key in keys])


def _sizes(sizes: Sizes) -> Json:
    return {"MinSize": sizes[0], "DesiredCapacity": sizes[1], "MaxSize": sizes[2]}
