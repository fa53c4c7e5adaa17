"""For each assumption that `remediator verify` observes, a sandbox that breaks it.

One sandbox breaks several that do not hide each other. Exactly those must be refuted.
"""

import json
import re
from collections.abc import Callable
from subprocess import CompletedProcess

import pytest

from e2e.helpers.verify import Deployed, deploy, results
from sandbox import Call, Json, Sandbox
from sandbox.programs import ROOT

Break = Callable[[Deployed], object]


def on_lookup(deployed: Deployed, name: str, edit: Callable[[Json, Json], object]) -> None:
    """Edits CloudTrail's entries of this name, each with its record, before anybody reads them."""

    def rewrite(_: Call) -> None:
        for entry in deployed.region.cloudtrail.listed(name):
            record = json.loads(entry["CloudTrailEvent"])
            edit(entry, record)
            entry["CloudTrailEvent"] = json.dumps(record)

    deployed.sandbox.faults.run("LookupEvents", rewrite)


def unlist(name: str, where: Callable[[Json], bool] = lambda _: True) -> Break:
    def edit(entry: Json, record: Json) -> None:
        if where(record):
            entry.update(Resources=[], EventName="Hidden")

    return lambda deployed: on_lookup(deployed, name, edit)


def lose(kind: Callable[[Json], bool]) -> Break:
    def install(deployed: Deployed) -> None:
        others = deployed.loses
        deployed.loses = lambda event: others(event) or kind(event)

    return install


def lose_type(detail_type: str) -> Break:
    return lose(lambda event: event["detail-type"] == detail_type)


def deny(call: str, job: str) -> Break:
    return lambda deployed: deployed.sandbox.faults.deny(call, caller=job)


def after(call: str, effect: Callable[[Deployed, Json], object], caller: str = "cli") -> Break:
    return lambda deployed: deployed.sandbox.faults.run(
        call, lambda it: effect(deployed, it.params), when="after", caller=caller
    )


def silence_alarm(deployed: Deployed, params: Json) -> None:
    deployed.sandbox.client("cloudwatch").put_metric_alarm(**params | {"AlarmActions": []})


def ignore_filter(deployed: Deployed, _: Json) -> None:
    sns = deployed.sandbox.client("sns")
    policy = json.dumps({"source": ["custom"]})
    for each in sns.list_subscriptions()["Subscriptions"]:
        if each["Endpoint"].endswith("filtered"):
            sns.set_subscription_attributes(
                SubscriptionArn=each["SubscriptionArn"],
                AttributeName="FilterPolicy",
                AttributeValue=policy,
            )


def refuse_unknown_id(deployed: Deployed) -> None:
    deployed.sandbox.faults.fail(
        "DescribeVolumes",
        "InvalidVolume.NotFound",
        where=lambda call: "vol-0123456789abcdef0" in str(call.params),
    )


def forget_tokens(deployed: Deployed) -> None:
    deployed.sandbox.faults.run("CreateVolume", lambda call: call.params.pop("ClientToken"))


def edit_restored(**fields: object) -> Break:
    def edit(deployed: Deployed, params: Json) -> None:
        deployed.region.ebs.volumes[params["VolumeId"]].update(fields)

    return after("RestoreVolumeFromRecycleBin", edit)


def log_detach_at_termination(deployed: Deployed) -> None:
    def detach(call: Call) -> None:
        for instance in call.params["InstanceIds"]:
            if volume := deployed.region.ec2.volumes_of(instance).get("/dev/sdf"):
                deployed.sandbox.make.detach(volume)

    deployed.sandbox.faults.run("TerminateInstances", detach)


def describe_launches_differently(deployed: Deployed) -> None:
    def rename(_: Call) -> None:
        for activity in deployed.region.launcher.describe_scaling_activities({})["Activities"]:
            activity["Description"] = "Starting an instance"

    deployed.sandbox.faults.run("DescribeScalingActivities", rename)


def replace_instance(deployed: Deployed, params: Json) -> None:
    for instance in deployed.region.autoscaling.instances(params["AutoScalingGroupName"]):
        deployed.sandbox.make.terminate(instance["InstanceId"])


def freeze_modified_at(deployed: Deployed) -> None:
    group = deployed.region.eks.get("staging", "idle")
    deployed.before_pass = lambda at=group["modifiedAt"]: group.update(modifiedAt=at)  # type: ignore[misc]


def rename_rejection_field(deployed: Deployed) -> None:
    on_lookup(deployed, "UpdateNodegroupConfig", lambda _, it: it.update(requestParameters={}))


def miss_new_tags(deployed: Deployed) -> None:
    """The rule sees the tags that the volume had before the function added its own."""

    def remove(call: Call) -> None:
        deployed.sandbox.make.untag(call.params["VolumeId"], "remediator:recycle")

    deployed.sandbox.faults.run("DeleteVolume", remove, caller="volumes")


def is_creation(event: Json) -> bool:
    return event["source"] == "aws.tag" and event["detail"]["version"] == 1


SANDBOXES: dict[str, dict[str, Break]] = {
    "aws answers differently": {
        "sns-filter": after("Subscribe", ignore_filter),
        "creation-tag-event": lose(is_creation),
        "unknown-id-filter": refuse_unknown_id,
        "client-token": forget_tokens,
        "recycle-bin-restore": edit_restored(Tags=[]),
        "volume-undo": edit_restored(KmsKeyId="another"),
        "trail-refused-attach": unlist("AttachVolume", lambda record: "errorCode" in record),
        "trail-tags": lambda it: on_lookup(it, "DeleteTags", lambda _, r: r.update(userAgent="")),
        "trail-create-volume": unlist("CreateVolume"),
        "trail-termination": log_detach_at_termination,
        "trail-group-update": unlist("UpdateAutoScalingGroup"),
        "launch-undo": after("UpdateAutoScalingGroup", replace_instance),
        "eks-modified-at": freeze_modified_at,
    },
    "events are lost": {
        "alarm-delivery": after("PutMetricAlarm", silence_alarm),
        "tag-event": lose(lambda event: "Remediator:Cleanup" in str(event["detail"])),
        "snapshot-event": lose_type("EBS Snapshot Notification"),
        "launch-event": lose_type("EC2 Instance Launch Unsuccessful"),
        "recycle-bin-match": miss_new_tags,
        "trail-attachments": unlist("DetachVolume"),
    },
    "the roles lack rights": {
        "notice-delivery": deny("sns:Publish", "volumes"),
        "orphan-notice": deny("sns:Publish", "volumes"),
        "volume-resize": deny("ModifyVolume", "volumes"),
        "volume-deletion": deny("CreateSnapshot", "volumes"),
        "launch-activity": describe_launches_differently,
        "launch-repair": deny("UpdateAutoScalingGroup", "launches"),
        "trail-eks-rejection": rename_rejection_field,
        "eks-repair": deny("UpdateNodegroupConfig", "capacity"),
    },
}


@pytest.mark.parametrize("name", SANDBOXES)
def test_exactly_the_broken_assumptions_are_refuted(sandbox: Sandbox, name: str) -> None:
    deployed = deploy(sandbox)
    if any("eks" in assumption for assumption in SANDBOXES[name]):
        deployed.nodegroup()
    for install in SANDBOXES[name].values():
        install(deployed)
    run = deployed.finish()
    assert set(results(run, "refuted")) == set(SANDBOXES[name])
    assert (run.code, json.loads(run.stdout)["do_not_enforce"]) == (1, True)
    assert deployed.leftovers() == []


def test_every_observed_assumption_is_broken_by_a_sandbox() -> None:
    table = (ROOT / "docs/unverified.md").read_text().split("\n## ")[1]
    broken = {assumption for each in SANDBOXES.values() for assumption in each}
    # The last test of this file refutes this one, because it needs an instance profile.
    broken.add("filesystem-growth")
    assert set(re.findall(r"^\| `([a-z-]+)`", table, re.MULTILINE)) == broken


@pytest.mark.parametrize(
    ("assumption", "code", "says_not_to_enforce"),
    [("trail-group-update", 1, True), ("launch-event", 0, False)],
)
def test_only_a_safety_assumption_says_not_to_enforce(
    sandbox: Sandbox, assumption: str, code: int, says_not_to_enforce: bool
) -> None:
    deployed = deploy(sandbox, ["launches"])
    next(each[assumption] for each in SANDBOXES.values() if assumption in each)(deployed)
    run = deployed.finish("text")
    assert re.findall(r"^refuted +(\S+)", run.stdout, re.MULTILINE) == [assumption]
    assert (run.code, "Do not enforce." in run.stdout) == (code, says_not_to_enforce)


@pytest.mark.parametrize(
    ("output", "result", "evidence"),
    [
        ("unchanged: no disk has the serial number", "refuted", "filesystem-failed"),
        (f"grown: type=xfs filesystem_bytes=9 disk_bytes={9 << 30}", "refuted", "only 9 bytes"),
        (None, "not-checked", "did not register with Systems Manager"),
    ],
)
def test_a_file_system_that_does_not_grow(
    sandbox: Sandbox, output: str | None, result: str, evidence: str
) -> None:
    deployed = deploy(sandbox, ["volumes"])
    deployed.instance_profile()
    deployed.agent = (lambda script: CompletedProcess(script, 0, output, "")) if output else None
    run = deployed.finish()
    assert evidence in results(run, result)["filesystem-growth"]
    assert (run.code, deployed.leftovers()) == (int(result == "refuted"), [])
