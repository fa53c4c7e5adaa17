"""The real `launches` binary and CLI, against an Auto Scaling that refuses what a zone lacks."""

import copy
import json
from typing import Any

import pytest

from sandbox import ACCOUNT, Invocation, Json, Sandbox
from sandbox.programs import ROOT

FAILED = "EC2 Instance Launch Unsuccessful"
UPDATE = "autoscaling:UpdateAutoScalingGroup"
REPAIR = {"remediator:launch": "repair"}
KOPS = {"KubernetesCluster": "dev.example.com", "kops.k8s.io/instancegroup": "master-us-east-1d"}
EPHEMERAL = [{"DeviceName": "/dev/sdc", "VirtualName": "ephemeral0"}]
ZONE = "us-east-1d"


def group(sandbox: Sandbox, template: str | None = None, name: str = "web", **extra: Any) -> Json:
    """An opted-in group that wants one instance in us-east-1d. The result stays live."""
    extra = {"tags": REPAIR, "zones": ["d"], "sizes": (0, 1, 9), **extra}
    return sandbox.autoscaling.groups[sandbox.make.asg(name, template=template, **extra)]


def master(sandbox: Sandbox, name: str = "web") -> Json:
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
    return sandbox.function("launches").invoke(sandbox.events.take(FAILED)[-1])


def overrides(asg: Json) -> list[str]:
    listed = asg["MixedInstancesPolicy"]["LaunchTemplate"]["Overrides"]
    return [each["InstanceType"] for each in listed]


def running(asg: Json) -> list[tuple[str, str]]:
    return [(each["InstanceType"], each["AvailabilityZone"]) for each in asg["Instances"]]


def launch_settings(asg: Json) -> Json:
    return copy.deepcopy({key: asg.get(key) for key in ("LaunchTemplate", "MixedInstancesPolicy")})


def test_a_kops_master_is_repaired_in_its_own_zone_and_comes_into_service(sandbox: Sandbox) -> None:
    asg = master(sandbox)
    assert running(asg) == []
    run = on_failure(sandbox)
    assert run.verdicts == [("done", "type-replaced")]
    assert run.calls.writes.names == [UPDATE]
    assert set(run.calls.writes[0].params) == {"AutoScalingGroupName", "MixedInstancesPolicy"}
    assert running(asg) == [("c4.large", ZONE)]
    assert "c4.large has no instance store" in run.outcome()["message"]
    assert "kops edit ig master-us-east-1d" in run.outcome()["fix"]
    assert "machineType: c4.large" in run.outcome()["fix"]

    function = sandbox.function("launches")
    assert function.sweep().verdicts == [("done", "launch-confirmed")]
    assert function.sweep().outcomes == []
    assert len(sandbox.notices()) == 1


def test_the_sample_event_repairs_the_group_that_it_names(sandbox: Sandbox) -> None:
    event = json.loads((ROOT / "events/launches/launch-unsuccessful.json").read_text())
    master(sandbox, event["detail"]["AutoScalingGroupName"])
    assert sandbox.function("launches").invoke(event).verdicts == [("done", "type-replaced")]


@pytest.mark.parametrize(
    ("original", "architecture", "data", "substitute"),
    [
        ("m5.large", "x86_64", {}, "m7i.large"),
        ("m5d.large", "x86_64", {"BlockDeviceMappings": EPHEMERAL}, "m6id.large"),
        ("m6g.large", "arm64", {}, "m7g.large"),
        ("g5g.xlarge", "arm64", {}, "g5g.2xlarge"),
        ("g4dn.xlarge", "x86_64", {}, "g6.xlarge"),
        ("inf1.xlarge", "x86_64", {}, "inf1.2xlarge"),
        ("m3.large", "x86_64", {"EbsOptimized": True}, "m4.large"),
    ],
)
def test_the_substitute_comes_from_ec2s_own_data(
    sandbox: Sandbox, original: str, architecture: str, data: Json, substitute: str
) -> None:
    sandbox.catalog.withdraw(original, ZONE)
    sandbox.catalog.offer(substitute, ZONE)
    asg = group(
        sandbox, sandbox.make.template(original, image=sandbox.make.image(architecture), **data)
    )
    assert on_failure(sandbox).verdicts == [("done", "type-replaced")]
    assert running(asg) == [(substitute, ZONE)]


def test_running_instances_the_template_and_its_other_group_are_untouched(sandbox: Sandbox) -> None:
    template = sandbox.make.template("m3.medium")
    other = group(sandbox, template, "other", zones=["a"])
    asg = group(sandbox, template, zones=["a", "d"], sizes=(0, 2, 9))
    before = copy.deepcopy((other, asg["Instances"], asg["VPCZoneIdentifier"]))
    sandbox.home.page_size = 90
    run = sandbox.function("launches").sweep()
    assert run.verdicts == [("done", "type-replaced")]
    assert run.calls.writes.names == [UPDATE]
    assert (other, asg["Instances"], asg["VPCZoneIdentifier"]) == before
    assert (
        asg["MixedInstancesPolicy"]["InstancesDistribution"]["OnDemandPercentageAboveBaseCapacity"]
        == 100
    )


def test_a_mixed_policy_keeps_its_purchase_options_weights_and_templates(sandbox: Sandbox) -> None:
    asg = weighted(sandbox)
    expected = copy.deepcopy(asg["MixedInstancesPolicy"])
    run = on_failure(sandbox)
    first, second = expected["LaunchTemplate"]["Overrides"]
    first["InstanceType"], second["InstanceType"] = "c4.large", "m7g.xlarge"
    assert asg["MixedInstancesPolicy"] == expected
    sent = run.calls.writes[0].params["MixedInstancesPolicy"]
    assert sent["InstancesDistribution"] == expected["InstancesDistribution"]
    assert running(asg) == [("c4.large", ZONE)]


def test_a_launch_configuration_gets_the_substitute_and_the_edit(sandbox: Sandbox) -> None:
    name = sandbox.make.launch_configuration(
        "m3.medium", image=sandbox.make.image(ena=False), EbsOptimized=True
    )
    group(sandbox, LaunchConfigurationName=name)
    run = on_failure(sandbox)
    assert run.verdicts == [("needs-person", "no-safe-change")]
    assert (
        f'aws_launch_configuration "{name}":\n  instance_type = "c4.large"' in run.outcome()["fix"]
    )
    assert run.calls.writes == []


def test_a_spot_template_and_a_warm_pool_are_not_given_overrides(sandbox: Sandbox) -> None:
    spot = sandbox.make.template("m3.medium", InstanceMarketOptions={"MarketType": "spot"})
    group(sandbox, spot, "spot")
    group(sandbox, sandbox.make.template("m3.medium"), "warm")
    sandbox.call("autoscaling:PutWarmPool", AutoScalingGroupName="warm")
    run = sandbox.function("launches").sweep()
    assert run.verdicts == [("needs-person", "no-safe-change")] * 2
    assert run.calls.writes == []


def test_a_managed_node_groups_replacement_is_terraform_that_validates(sandbox: Sandbox) -> None:
    sandbox.catalog.withdraw("m5.large", ZONE)
    sandbox.make.nodegroup(
        zones=["d"],
        instanceTypes=["m5.large"],
        labels={"team": "${web}"},
        taints=[{"key": "only", "value": "web", "effect": "NO_SCHEDULE"}],
    )
    run = sandbox.function("launches").sweep()
    assert run.verdicts == [("needs-person", "replace-nodegroup")]
    assert run.calls.writes == []
    source = run.outcome()["fix"].split("\n", 1)[1]
    assert 'instance_types = ["m7i.large"]' in source
    sandbox.terraform(source).plan()


def test_an_image_is_found_through_its_ssm_reference_even_if_deprecated(sandbox: Sandbox) -> None:
    image = sandbox.make.image(
        ena=False, OwnerId="099720109477", DeprecationTime="2020-01-01T00:00:00Z"
    )
    sandbox.images.aliases["resolve:ssm:/images/master"] = image
    asg = group(sandbox, sandbox.make.template("m3.medium", image="resolve:ssm:/images/master"))
    denial = sandbox.faults.deny(
        "DescribeLaunchTemplateVersions", where=lambda call: "ResolveAlias" in call.params
    )
    assert on_failure(sandbox).verdicts == [("needs-person", "image-unknown")]
    denial.remove()
    sandbox.function("launches").sweep()
    assert running(asg) == [("c4.large", ZONE)]


def test_a_shortage_gets_fallbacks_after_fifteen_minutes(sandbox: Sandbox) -> None:
    sandbox.launcher.block("m5.large")
    asg = group(sandbox, sandbox.make.template("m5.large"))
    assert on_failure(sandbox).verdicts == [("waiting", "capacity-short")]
    sandbox.clock.advance(minutes=16)
    sandbox.launcher.retry("web")
    assert on_failure(sandbox).verdicts == [("done", "fallbacks-added")]
    assert (overrides(asg)[0], len(overrides(asg))) == ("m5.large", 4)
    assert running(asg) == [(overrides(asg)[1], ZONE)]


def test_a_substitute_that_fails_gives_way_to_the_next(sandbox: Sandbox) -> None:
    sandbox.launcher.block("c4.large")
    asg = master(sandbox)
    assert [on_failure(sandbox).verdicts for _ in range(2)] == [[("done", "type-replaced")]] * 2
    assert running(asg) == [("m4.large", ZONE)]


def test_a_suspension_by_aws_is_resumed_and_a_persons_stays(sandbox: Sandbox) -> None:
    asg = master(sandbox)
    sandbox.autoscaling.suspend("web")
    sandbox.call(
        "autoscaling:SuspendProcesses", AutoScalingGroupName="web", ScalingProcesses=["AZRebalance"]
    )
    sandbox.clock.advance(days=3)
    run = sandbox.function("launches").sweep()
    assert run.calls.writes.names == [UPDATE, "autoscaling:ResumeProcesses"]
    assert [each["ProcessName"] for each in asg["SuspendedProcesses"]] == ["AZRebalance"]
    assert running(asg) == [("c4.large", ZONE)]


def test_a_role_that_may_not_be_passed_is_named_by_its_arn(sandbox: Sandbox) -> None:
    iam = sandbox.client("iam")
    iam.create_role(RoleName="master-role", Path="/kops/", AssumeRolePolicyDocument="{}")
    profile = iam.create_instance_profile(InstanceProfileName="masters", Path="/kops/")
    iam.add_role_to_instance_profile(InstanceProfileName="masters", RoleName="master-role")
    named = {"Arn": profile["InstanceProfile"]["Arn"]}
    group(sandbox, sandbox.make.template("m3.medium", IamInstanceProfile=named))
    sandbox.faults.fail(
        UPDATE, "AccessDenied", "You are not authorized to use launch template: lt-1", 403
    )
    run = on_failure(sandbox)
    assert run.verdicts == [("needs-person", "role-not-passable")]
    assert f"arn:aws:iam::{ACCOUNT}:role/kops/master-role" in run.outcome()["fix"]


def test_a_storm_of_events_makes_one_repair_and_one_notice(sandbox: Sandbox) -> None:
    master(sandbox)
    for _ in range(3):
        sandbox.launcher.retry("web")
    runs = sandbox.function("launches").together(*sandbox.events.take(FAILED))
    assert {status for run in runs for status, _ in run.verdicts} <= {"done", "waiting", "skipped"}
    assert sandbox.calls.by("launches").writes.names == [UPDATE]
    assert len(sandbox.notices()) == 1


def test_an_event_about_a_group_that_is_not_opted_in_costs_two_calls(sandbox: Sandbox) -> None:
    group(sandbox, sandbox.make.template("m3.medium"), tags={})
    run = on_failure(sandbox)
    assert (run.verdicts, len(run.calls)) == ([("skipped", "not-opted-in")], 2)


def test_a_sweep_lists_templates_and_configurations_instead_of_reading_each(
    sandbox: Sandbox,
) -> None:
    image = sandbox.make.image()
    for number in range(20):
        group(sandbox, sandbox.make.template(image=image), f"new-{number}", sizes=(0, 0, 1))
        old = sandbox.make.launch_configuration(image=image)
        group(sandbox, None, f"old-{number}", sizes=(0, 0, 1), LaunchConfigurationName=old)
    run = sandbox.function("launches").sweep()
    assert run.outcomes == []
    assert len(run.calls.named("DescribeLaunch*", "DescribeScalingActivities")) == 3


@pytest.mark.parametrize("make", [master, weighted])
def test_undo_puts_the_group_back_and_replaces_no_instance(sandbox: Sandbox, make: Any) -> None:
    asg = make(sandbox)
    before = launch_settings(asg)
    change = on_failure(sandbox).outcome()["change_id"]
    repaired = running(asg)
    undo = sandbox.cli("undo", change, "--yes", "--format", "json")
    assert (undo.code, undo.outcome()["reason"]) == (0, "types-restored")
    assert (launch_settings(asg), running(asg)) == (before, repaired)
    assert sandbox.cli("undo", change, "--yes").calls.writes == []
    assert sandbox.function("launches").sweep().verdicts == [("waiting", "launch-repair-held")]


def test_killed_at_each_call_in_turn_the_next_sweep_reaches_the_same_end(sandbox: Sandbox) -> None:
    def incident() -> Json:
        sandbox.reset()
        asg = master(sandbox)
        sandbox.autoscaling.suspend("web")
        return asg

    incident()
    names = on_failure(sandbox).calls.names
    # The later pages of a listing are all alike.
    pages = ("ec2:DescribeInstanceTypes", "ec2:DescribeInstanceTypeOfferings")
    calls = [n for n, name in enumerate(names) if name not in pages or name not in names[:n]]
    for number in calls:
        asg = incident()
        kill = sandbox.faults.kill(nth=number + 1, when="after")
        assert (on_failure(sandbox).exit_code, kill.fired) == (-9, 1)
        sandbox.clock.advance(minutes=6)
        sandbox.function("launches").sweep()
        where = f"killed at call {number + 1}, {names[number]}"
        assert (running(asg), asg["SuspendedProcesses"]) == ([("c4.large", ZONE)], []), where
        assert len(sandbox.calls.named(UPDATE).by("launches")) == 1, where
        assert [change["state"] for change in sandbox.stored("change")] == ["done"], where
        assert sandbox.notices(), where
