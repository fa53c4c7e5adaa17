"""`launches`: the substitute that a group gets, and the groups that need a person."""

import copy
import json

import pytest

from e2e.helpers.launches import (
    EDIT_NEEDED,
    EPHEMERAL,
    KOPS,
    REPAIRED,
    UPDATE,
    ZONE,
    group,
    master,
    on_failure,
    running,
    weighted,
)
from sandbox import Json, Sandbox, kops
from sandbox.programs import ROOT


def test_a_kops_master_is_repaired_in_its_own_zone_and_comes_into_service(sandbox: Sandbox) -> None:
    asg = master(sandbox)
    assert running(asg) == []
    run = on_failure(sandbox)
    assert run.verdicts == REPAIRED
    assert run.calls.writes.names == [UPDATE]
    assert set(run.calls.writes[0].params) == {"AutoScalingGroupName", "MixedInstancesPolicy"}
    assert running(asg) == [("c4.large", ZONE)]
    repair, edit = run.outcomes
    assert "c4.large has no instance store" in repair["message"]
    assert "kops edit ig master-us-east-1d" in edit["fix"]
    assert "machineType: c4.large" in edit["fix"]

    function = sandbox.function("launches")
    # The group's size is wrong for a control plane, so each sweep reports the edit.
    assert function.sweep().verdicts == [EDIT_NEEDED, ("done", "launch-confirmed")]
    assert function.sweep().verdicts == [EDIT_NEEDED]
    (notice,) = sandbox.notices()
    rejected = "the image has no ENA"
    shown = [sandbox.cli(*args.split()).stdout for args in ("scan", "scan --all", "explain web")]
    assert [rejected in text for text in (notice.email, *shown)] == [False, False, True, True]


def test_the_edit_in_an_untagged_groups_notice_is_all_that_it_needs(sandbox: Sandbox) -> None:
    template = sandbox.make.template("m3.medium", image=sandbox.make.image(ena=False))
    asg = group(sandbox, template, tags=KOPS, sizes=(2, 2, 2))
    run = on_failure(sandbox)
    assert (run.verdicts, run.calls.writes) == ([("needs-person", "launch-tag-missing")], [])
    assert sandbox.function("capacity").sweep().outcomes == []
    (notice,) = sandbox.notices()
    assert "m3.medium is not offered in us-east-1d" in notice.email
    kops.update(sandbox.home, "web", template, kops.printed_spec(run.outcome()["fix"]))
    assert running(asg) == [("c4.large", ZONE)]
    assert sandbox.function("launches").sweep().outcomes == []


def test_the_sample_event_repairs_the_group_that_it_names(sandbox: Sandbox) -> None:
    event = json.loads((ROOT / "events/launches/launch-unsuccessful.json").read_text())
    master(sandbox, event["detail"]["AutoScalingGroupName"])
    assert sandbox.function("launches").invoke(event).verdicts == REPAIRED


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
    assert on_failure(sandbox).verdicts == REPAIRED
    assert running(asg) == [(substitute, ZONE)]


def test_running_instances_the_template_and_its_other_group_are_untouched(sandbox: Sandbox) -> None:
    template = sandbox.make.template("m3.medium")
    other = group(sandbox, template, "other", zones=["a"])
    asg = group(sandbox, template, zones=["a", "d"], sizes=(0, 2, 9))
    before = copy.deepcopy((other, asg["Instances"], asg["VPCZoneIdentifier"]))
    sandbox.home.page_size = 90
    run = sandbox.function("launches").sweep()
    assert run.verdicts == REPAIRED
    assert run.calls.writes.names == [UPDATE]
    assert (other, asg["Instances"], asg["VPCZoneIdentifier"]) == before
    distribution = asg["MixedInstancesPolicy"]["InstancesDistribution"]
    assert distribution["OnDemandPercentageAboveBaseCapacity"] == 100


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


def test_an_event_about_a_group_that_refuses_repairs_costs_two_calls(sandbox: Sandbox) -> None:
    group(sandbox, sandbox.make.template("m3.medium"), tags={"remediator:launch": "false"})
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
