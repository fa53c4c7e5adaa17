"""`remediator verify` against deployments that work."""

import copy
import json
from datetime import timedelta

import pytest

from e2e.helpers.verify import KEY, deploy, results
from sandbox import ACCOUNT, Json, Sandbox


def test_it_confirms_every_assumption_and_leaves_the_account_as_it_was(sandbox: Sandbox) -> None:
    make = sandbox.make
    make.instance(volumes={"/dev/sdf": 8})
    make.asg()
    sandbox.call("ec2:CreateSnapshot", VolumeId=make.volume(tags={"remediator-verify": "other"}))
    deployed = deploy(sandbox)
    group = deployed.nodegroup()
    deployed.arguments += ["--kms-key", KEY]
    deployed.instance_profile()

    def account() -> list[Json]:
        region = deployed.region
        parts = (region.ebs.volumes, region.snapshots.all, region.templates.all)
        return copy.deepcopy([*parts, region.autoscaling.groups["web"]])

    before, began = account(), sandbox.clock.now()
    run = deployed.finish()
    assert (run.code, results(run, "refuted"), results(run, "not-checked")) == (0, {}, {})
    assert sandbox.clock.now() < began + timedelta(minutes=30), "it waited for a sweep"
    assert (account(), deployed.leftovers()) == (before, [])
    assert (group.sizes, sandbox.eks.get("staging", "idle")["tags"]) == ((0, 0, 3), {})

    [deletion] = [it for it in sandbox.stored("change") if it["action"] == "delete-volume"]
    assert deletion["before"]["shape"]["kms_key"] == KEY
    launch, managed = deployed.calls.named("RunInstances")
    assert managed.params["NetworkInterfaces"][0]["AssociatePublicIpAddress"] is False
    assert managed.params["IamInstanceProfile"] == {"Name": "remediator-verify-instance"}
    [template] = deployed.calls.named("CreateLaunchTemplate")
    for settings in (launch.params, template.params["LaunchTemplateData"]):
        assert settings["NetworkInterfaces"][0]["AssociatePublicIpAddress"] is False
        assert not {"IamInstanceProfile", "KeyName"} & set(settings)


def test_in_observe_mode_it_checks_what_needs_no_change(sandbox: Sandbox) -> None:
    deployed = deploy(sandbox, mode="observe")
    group = deployed.nodegroup({"remediator:capacity": "repair"})
    deployed.instance_profile()
    run = deployed.finish()
    assert (run.code, results(run, "refuted"), deployed.leftovers()) == (0, {}, [])
    assert {"notice-delivery", "orphan-notice", "trail-tags", "trail-eks-rejection"} <= set(
        results(run, "confirmed")
    )
    unchecked = results(run, "not-checked")
    assert {"volume-deletion", "volume-resize", "launch-repair", "eks-repair"} <= set(unchecked)
    assert all("observe mode" in evidence for evidence in unchecked.values())
    assert [call for call in sandbox.calls.writes if call.caller.name in deployed.functions] == []
    # The rejected update is not repaired if the mode changes just after the run.
    sandbox.function("capacity").sweep()
    assert group.sizes == (0, 0, 3)
    assert sandbox.eks.get("staging", "idle")["tags"] == {"remediator:capacity": "repair"}


def test_it_stops_during_a_long_grace_period_and_continues_after_it(sandbox: Sandbox) -> None:
    deployed = deploy(sandbox, ["volumes"], grace="7d", recycle_bin_days=0)
    sandbox.recycle_bin.set_rule(0)
    deployed.finish(until=lambda: len(sandbox.stored("verify")[0]["endings"]) == 6)
    # It does not wait for its timeout.
    run = deployed.command()
    assert run.code == 1
    assert "Waiting for the end of the grace period (2027-01-20" in run.stdout
    assert {it["State"]["Name"] for it in sandbox.ec2.instances.values()} == {"terminated"}
    assert sandbox.calls.named("DeleteVolume") == []
    other = deployed.command("--kms-key", KEY)
    assert (other.code, other.calls.writes) == (2, [])
    assert "a run with other options has not finished" in other.stderr

    deployed.wait(7 * 24 * 60)
    deployed.wait(1)
    run = deployed.finish()
    assert (run.code, results(run, "refuted"), deployed.leftovers()) == (0, {}, [])
    assert {"volume-deletion", "volume-undo"} <= set(results(run, "confirmed"))
    unchecked = results(run, "not-checked")
    assert unchecked["recycle-bin-match"] == "The deployment has recycle_bin_days = 0."
    assert unchecked["eks-repair"] == "No --nodegroup was given."
    assert "launches function is off" in unchecked["launch-repair"]


def test_without_yes_it_shows_the_plan_and_writes_nothing(sandbox: Sandbox) -> None:
    deployed = deploy(sandbox, ["volumes", "launches"])
    sandbox.home.pricing.hourly |= {"t2.nano": 0.25, "t3.nano": 0.5}
    run = deployed.command()
    assert (run.code, [call.name for call in run.calls if call.is_write]) == (1, [])
    for text in ("a t2.nano instance", "a group of one", "Estimated cost: $0.76,", "with --yes"):
        assert text in run.stderr


def test_bad_input_is_refused_before_anything_is_created(sandbox: Sandbox) -> None:
    assert "no function has swept" in sandbox.cli("verify", "--yes").stderr
    deployed, make = deploy(sandbox, ["capacity", "volumes"]), sandbox.make
    make.nodegroup("busy", (1, 1, 3))
    make.nodegroup("asleep", (0, 0, 3), tags={"remediator:schedule": "Mon 09:00-10:00 UTC"})
    make.nodegroup("kept", (0, 0, 3), tags={"remediator:keep": "true"})
    for option, value, cause in [
        ("--nodegroup", "prod/busy", "must have a desired size of 0"),
        ("--nodegroup", "prod/asleep", "has a schedule"),
        ("--nodegroup", "prod/kept", "refuse repairs"),
        ("--nodegroup", "prod/absent", "No node group found"),
        ("--nodegroup", "prod", "expected CLUSTER/GROUP"),
        ("--subnet", "subnet-1", "does not exist"),
    ]:
        run = deployed.command("--yes", option, value)
        assert (run.code, [call.name for call in run.calls if call.is_write]) == (2, [])
        assert cause in run.stderr


@pytest.mark.parametrize(
    "call", ["sns:Subscribe", "ec2:RunInstances", "autoscaling:CreateAutoScalingGroup"]
)
def test_cleanup_removes_what_a_crash_left_unrecorded(sandbox: Sandbox, call: str) -> None:
    deployed = deploy(sandbox, ["volumes", "launches"])
    crash = sandbox.faults.kill(call, when="after", times=1)
    deployed.one_pass()
    assert crash.fired
    assert deployed.leftovers()
    for item in sandbox.records():
        if item["pk"]["S"].endswith("#verify"):
            key = {"pk": item["pk"], "sk": item["sk"]}
            sandbox.client("dynamodb").delete_item(TableName=sandbox.table, Key=key)
    # The first run only starts the termination.
    deployed.command("--cleanup", "--timeout", "0s")
    run = deployed.command("--cleanup", "--timeout", "0s")
    assert (run.code, run.stdout) == (0, "The test resources are removed.\n")
    assert deployed.leftovers() == []


def test_a_crash_after_a_write_creates_nothing_twice_and_cleanup_empties_the_bin(
    sandbox: Sandbox,
) -> None:
    deployed = deploy(sandbox)
    group = deployed.nodegroup()
    writes = ["CreateQueue", "CreateVolume", "RunInstances", "AttachVolume", "DetachVolume"]
    for write in [*writes, "CreateLaunchTemplate", "CreateAutoScalingGroup", "TagResource"]:
        crash = sandbox.faults.kill(write, when="after", times=1)
        deployed.one_pass()
        assert crash.fired, write
    deployed.one_pass()
    assert (len(sandbox.ec2.instances), len(sandbox.ebs.volumes)) == (1, 3)

    deployed.wait(1)
    deployed.finish(until=lambda: "prompt-1" in str(sandbox.records()))
    deployed.wait(1)
    deployed.wait(1)
    assert sandbox.recycle_bin.entries
    deployed.arguments.clear()
    run = deployed.command("--cleanup", "--timeout", "0s")
    assert (run.code, deployed.leftovers()) == (0, [])
    assert (group.sizes, sandbox.eks.get("staging", "idle")["tags"]) == ((0, 0, 3), {})


def test_cleanup_restores_a_repaired_node_group_and_waits_for_it(sandbox: Sandbox) -> None:
    deployed = deploy(sandbox, ["capacity"])
    group = deployed.nodegroup()
    deployed.one_pass()
    sandbox.eks.hold_updates = True
    deployed.wait(0)
    sandbox.faults.run("DescribeNodegroup", lambda _: sandbox.eks.finish_updates(), nth=2)
    run = sandbox.cli("verify", "--cleanup")
    assert "Waiting for the node group's update." in run.stderr
    assert group.sizes == (1, 1, 3)
    sandbox.eks.finish_updates()
    assert (run.code, group.sizes, deployed.leftovers()) == (0, (0, 0, 3), [])
    assert sandbox.eks.get("staging", "idle")["tags"] == {}


def test_a_denied_call_or_a_pause_refutes_nothing_and_the_report_has_no_names(
    sandbox: Sandbox,
) -> None:
    deployed = deploy(sandbox, ["capacity", "launches"])
    deployed.nodegroup()
    message = f"arn:aws:iam::{ACCOUNT}:user/ana may not tag staging/idle in {ACCOUNT}"
    sandbox.faults.fail("eks:TagResource", "AccessDeniedException", message, 403)
    sandbox.cli("pause")
    run = deployed.finish()
    assert (run.code, results(run, "refuted"), deployed.leftovers()) == (2, {}, [])
    assert results(run, "not-checked")["launch-repair"] == "The launches function is paused."
    assert "grace" not in json.loads(run.stdout)["deployment"], "volumes is off"
    [error] = json.loads(run.stdout)["errors"]
    assert error.startswith("eks:TagResource failed: AccessDeniedException: [removed] may not tag")
    assert not [word for word in (ACCOUNT, "/ana", "staging", "idle") if word in run.stdout]
