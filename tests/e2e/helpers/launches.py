"""What the tests of `launches` have in common."""

import copy
from typing import Any

from sandbox import Invocation, Json, Sandbox

FAILED = "EC2 Instance Launch Unsuccessful"
UPDATE = "autoscaling:UpdateAutoScalingGroup"
REPAIR = {"remediator:launch": "repair"}
KOPS = {"KubernetesCluster": "dev.example.com", "kops.k8s.io/instancegroup": "master-us-east-1d"}
EPHEMERAL = [{"DeviceName": "/dev/sdc", "VirtualName": "ephemeral0"}]
ZONE = "us-east-1d"
EDIT_NEEDED = ("needs-person", "launch-edit-needed")
REPAIRED = [("done", "type-replaced"), EDIT_NEEDED]


def group(sandbox: Sandbox, template: str | None = None, name: str = "web", **extra: Any) -> Json:
    """An opted-in group that wants one instance in us-east-1d. Returns the sandbox's record."""
    extra = {"tags": REPAIR, "zones": ["d"], "sizes": (0, 1, 9), **extra}
    return sandbox.autoscaling.groups[sandbox.make.asg(name, template=template, **extra)]


def master(sandbox: Sandbox, name: str = "web") -> Json:
    """A kops master: an m3.medium, which its zone lacks, with an image that has no ENA."""
    image = sandbox.make.image(ena=False)
    template = sandbox.make.template("m3.medium", image=image, BlockDeviceMappings=EPHEMERAL)
    return group(sandbox, template, name, tags=REPAIR | KOPS)


def weighted(sandbox: Sandbox) -> Json:
    """A Spot and On-Demand policy with weights, none of whose types the zone offers."""
    sandbox.catalog.withdraw("m6g.xlarge", ZONE)
    arm = sandbox.make.template("m6g.large", image=sandbox.make.image("arm64"))
    policy = {
        "LaunchTemplate": {
            "LaunchTemplateSpecification": {
                "LaunchTemplateId": sandbox.make.template(image=sandbox.make.image(ena=False)),
                "Version": "1",
            },
            "Overrides": [
                {"InstanceType": "m3.medium", "WeightedCapacity": "1"},
                {
                    "InstanceType": "m6g.xlarge",
                    "WeightedCapacity": "4",
                    "LaunchTemplateSpecification": {"LaunchTemplateId": arm, "Version": "$Latest"},
                },
            ],
        },
        "InstancesDistribution": {
            "OnDemandBaseCapacity": 1,
            "OnDemandPercentageAboveBaseCapacity": 25,
            "SpotAllocationStrategy": "lowest-price",
            "SpotInstancePools": 3,
            "SpotMaxPrice": "0.25",
        },
    }
    return group(sandbox, MixedInstancesPolicy=policy)


def on_failure(sandbox: Sandbox) -> Invocation:
    """Invokes the function with the event of the latest launch that failed."""
    return sandbox.function("launches").invoke(sandbox.events.take(FAILED)[-1])


def running(asg: Json) -> list[tuple[str, str]]:
    """Each instance's type and zone."""
    return [(each["InstanceType"], each["AvailabilityZone"]) for each in asg["Instances"]]


def overrides(asg: Json) -> list[str]:
    listed = asg["MixedInstancesPolicy"]["LaunchTemplate"]["Overrides"]
    return [each["InstanceType"] for each in listed]


def launch_settings(asg: Json) -> Json:
    return copy.deepcopy({key: asg.get(key) for key in ("LaunchTemplate", "MixedInstancesPolicy")})
