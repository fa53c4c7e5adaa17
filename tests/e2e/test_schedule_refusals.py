"""What keeps a scheduled group up: a kept volume, a removed keep, and a later change."""

from datetime import timedelta

from demo.scenes.incident import NODE_GROUP
from e2e.helpers.capacity import CLOSING, TAGS, sweep
from sandbox import Sandbox

SLEPT = ("done", "put-to-sleep")


def test_a_volume_with_keep_stops_a_sleep_only_if_it_is_deleted_with_its_instance(
    sandbox: Sandbox,
) -> None:
    volumes = {}
    for name, is_deleted in (("deleted", True), ("retained", False)):
        (instance,) = sandbox.autoscaling.instances(sandbox.make.asg(name, tags=TAGS))
        zone = instance["AvailabilityZone"][-1]
        volumes[name] = sandbox.make.volume(tags={"remediator:keep": ""}, zone=zone)
        sandbox.make.attach(volumes[name], instance["InstanceId"])
        mapping = {"DeviceName": "/dev/sdf", "Ebs": {"DeleteOnTermination": is_deleted}}
        sandbox.client("ec2").modify_instance_attribute(
            InstanceId=instance["InstanceId"], BlockDeviceMappings=[mapping]
        )
    sweep(sandbox)
    night = sweep(sandbox, CLOSING)
    assert night.outcome("retained")["reason"] == "put-to-sleep"
    assert night.outcome("deleted")["reason"] == "instance-guarded"
    assert volumes["deleted"] in night.outcome("deleted")["message"]


def test_a_keep_that_terraform_removes_lasts_until_a_person_removes_it(sandbox: Sandbox) -> None:
    sandbox.make.cluster()
    terraform, subnets = sandbox.terraform(NODE_GROUP), sandbox.make.subnets()
    terraform.apply(subnets=subnets)
    group = sandbox.make.existing_nodegroup("prod", "workers")
    sandbox.make.tag(group.arn, {"remediator:keep": "true"})
    sweep(sandbox)
    terraform.apply(subnets=subnets)
    for when in ("13T12:05", CLOSING, "14T12:00"):
        assert sweep(sandbox, when).verdicts == [("needs-person", "keep-removed")]
    (notice,) = sandbox.notices()
    assert f"aws eks untag-resource --resource-arn {group.arn}" in str(notice)

    sandbox.make.untag(group.arn, "remediator:keep")
    sweep(sandbox, "14T12:05")
    assert sweep(sandbox, "14T19:00").verdicts == [SLEPT]


def test_a_late_sleep_does_not_override_a_scale_up_that_cloudtrail_has_yet_to_show(
    sandbox: Sandbox,
) -> None:
    name = sandbox.make.asg(sizes=(1, 1, 4), tags=TAGS)
    sweep(sandbox)
    sandbox.cloudtrail.lag = timedelta(minutes=8)
    sandbox.clock.set("2027-01-13T20:58:00+09:00")
    sandbox.client("autoscaling").set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=3)
    assert sweep(sandbox, "13T21:00").verdicts == [("waiting", "checking-later-changes")]
    assert sweep(sandbox, "13T21:10").verdicts == [("skipped", "request-superseded")]
    assert sandbox.autoscaling.sizes(name) == (1, 3, 4)
