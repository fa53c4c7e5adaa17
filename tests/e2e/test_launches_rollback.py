"""`launches` adds before it removes, rolls back, and prints fixes that work when pasted."""

import json
import shlex

import pytest

from e2e.helpers.launches import ZONE, group, launch_settings, on_failure, overrides, running
from sandbox import Json, Sandbox
from sandbox.launcher import SHORTAGE

MARKETPLACE = "The instance configuration for this AWS Marketplace product is not supported"
FORBIDDEN = "You are not authorized to perform this operation"


def three_zones(sandbox: Sandbox) -> Json:
    """A group with 4 of 4 m5.large instances, although one of its zones lacks that type."""
    sandbox.catalog.withdraw("m5.large", ZONE)
    asg = group(sandbox, zones=["a", "b", "d"], sizes=(0, 4, 9))
    assert len(running(asg)) == 4
    return asg


def end_two_instances(sandbox: Sandbox, asg: Json) -> None:
    sandbox.clock.advance(minutes=1)
    ids = [each["InstanceId"] for each in asg["Instances"][:2]]
    sandbox.call("ec2:TerminateInstances", InstanceIds=ids)
    sandbox.launcher.retry("web")


def test_the_type_stays_first_and_the_substitute_launches_where_it_is_missing(
    sandbox: Sandbox,
) -> None:
    asg = three_zones(sandbox)
    run = on_failure(sandbox)
    assert overrides(asg) == ["m5.large", "m7i.large"]
    assert f"remove the subnets in {ZONE}" in run.outcomes[1]["fix"]
    end_two_instances(sandbox, asg)
    assert {kind for kind, zone in running(asg) if zone == ZONE} == {"m7i.large"}
    assert {kind for kind, zone in running(asg) if zone != ZONE} == {"m5.large"}
    assert sandbox.function("launches").sweep().verdicts == [("done", "launch-confirmed")]


@pytest.mark.parametrize("message", [MARKETPLACE, FORBIDDEN, SHORTAGE])
def test_if_no_substitute_works_the_group_still_recovers_and_is_restored(
    sandbox: Sandbox, message: str
) -> None:
    sandbox.launcher.allow_only("m5.large", message)
    asg = three_zones(sandbox)
    before, reasons = launch_settings(asg), []
    for _ in range(4):
        run = on_failure(sandbox)
        reasons += run.reasons
        end_two_instances(sandbox, asg)
        assert len(running(asg)) == 4
    assert reasons == ["type-replaced", "launch-edit-needed"] * 3 + ["substitutes-failed"]
    assert "remediator undo launches-" in run.outcome()["message"]
    assert launch_settings(asg) == before
    assert on_failure(sandbox).calls.writes == []


@pytest.mark.parametrize("data", [{}, {"CreditSpecification": {"CpuCredits": "unlimited"}}])
def test_a_burstable_type_gets_a_burstable_substitute(sandbox: Sandbox, data: Json) -> None:
    asg = group(sandbox, sandbox.make.template("t3.small", **data), zones=["e"])
    on_failure(sandbox)
    assert running(asg) == [("t2.medium", "us-east-1e")]


def test_a_cpu_credit_setting_rules_out_types_that_are_not_burstable(sandbox: Sandbox) -> None:
    sandbox.catalog.withdraw("t2.medium", "us-east-1e")
    credit = {"CpuCredits": "standard"}
    group(sandbox, sandbox.make.template("t3.small", CreditSpecification=credit), zones=["e"])
    run = on_failure(sandbox)
    assert (run.reasons, run.calls.writes) == (["no-substitute"], [])
    command = shlex.split(run.outcome()["fix"].splitlines()[-1].split(": ", 1)[1])
    assert "CPU credit setting" in sandbox.cli(*command[1:]).stdout


def test_a_shortage_gets_fallbacks_although_an_autoscaler_withdraws_each_scale_up(
    sandbox: Sandbox,
) -> None:
    sandbox.launcher.block("m5.large")
    asg, reasons = group(sandbox, sizes=(0, 0, 9)), []
    for _ in range(3):
        for desired in (1, 0):
            sandbox.call(
                "autoscaling:UpdateAutoScalingGroup",
                AutoScalingGroupName="web",
                DesiredCapacity=desired,
            )
        reasons += on_failure(sandbox).reasons
        sandbox.clock.advance(minutes=10)
    assert reasons == ["capacity-short", "capacity-short", "fallbacks-added", "launch-edit-needed"]
    assert (overrides(asg)[0], len(overrides(asg))) == ("m5.large", 4)


def test_the_printed_undo_works_when_pasted(sandbox: Sandbox) -> None:
    asg = three_zones(sandbox)
    before = launch_settings(asg)
    lines = on_failure(sandbox).outcomes[0]["fix"].splitlines()
    command = next(line for line in lines if "remediator undo" in line).split(": ", 1)[1]
    words = shlex.split(command)
    assert {"--table", "--region"} <= set(words)
    assert sandbox.cli(*words[1:], "--yes").code == 0
    assert launch_settings(asg) == before


def test_the_printed_policy_is_terraform_for_the_same_types(sandbox: Sandbox) -> None:
    asg = three_zones(sandbox)
    lines = on_failure(sandbox).outcomes[1]["fix"].splitlines()
    block = "\n".join(lines[1 : lines.index("  }") + 1])
    sizes = f"min_size = 0\nmax_size = 9\navailability_zones = {json.dumps([ZONE])}"
    source = f'resource "aws_autoscaling_group" "web" {{\n{sizes}\n{block}\n}}'
    plan = sandbox.terraform(source).plan()
    assert all(f'"{name}"' in plan.stdout for name in overrides(asg))
