"""`remediator check` where it needs AWS: instance types against zones, and `--fix`."""

import json
from pathlib import Path

from e2e.helpers.capacity import OPENING, TAGS, put_to_sleep, sweep
from plans import FIXTURES, configure, plan_incidents
from sandbox import CliRun, Json, NodeGroup, Sandbox

WORKERS = "aws_eks_node_group.workers"
MASTERS = "aws_autoscaling_group.masters"
SERVER = "module.platform.module.server.aws_instance.this"
KOPS = FIXTURES / "instance-groups.yaml"


def check(sandbox: Sandbox, file: Json | Path, *flags: str) -> CliRun:
    text = file.read_text() if isinstance(file, Path) else json.dumps(file)
    return sandbox.cli("check", "-", "--format", "json", *flags, stdin=text)


def recorded(name: str, *kept: str) -> Json:
    """A recorded plan, with only these resources."""
    plan = json.loads((FIXTURES / f"{name}.plan.json").read_text())
    plan["resource_changes"] = [it for it in plan["resource_changes"] if it["address"] in kept]
    return plan


def change(plan: Json, address: str) -> Json:
    return next(it["change"] for it in plan["resource_changes"] if it["address"] == address)


def stopped_group(sandbox: Sandbox) -> tuple[Json, NodeGroup]:
    """The plan that EKS will reject, and its group."""
    plan, group = recorded("incidents", WORKERS), sandbox.make.nodegroup(cluster="study")
    group.resize_asg(0, 0, 0)
    change(plan, WORKERS)["after"]["subnet_ids"] = sandbox.make.subnets()
    return plan, group


def masters(sandbox: Sandbox, zones: str = "d") -> Json:
    plan = recorded("incidents", MASTERS, "aws_launch_template.masters")
    change(plan, MASTERS)["after"]["vpc_zone_identifier"] = sandbox.make.subnets(zones)
    return plan


def test_all_three_incidents_are_caught_in_a_real_plan_and_fix_lets_the_next_one_apply(
    sandbox: Sandbox,
) -> None:
    terraform = configure(sandbox, "incidents")
    plan = plan_incidents(sandbox, terraform)
    found = check(sandbox, plan)
    assert found.code == 1
    assert not found.calls.writes
    assert {it["resource"]: it["reason"] for it in found.outcomes} == {
        WORKERS: "update-will-be-rejected",
        SERVER: "size-ignored",
        MASTERS: "zone-lacks-type",
        "aws_volume_attachment.logs": "outlives-instance",
    }
    assert 'instance_type = "c4.large"' in found.outcome(MASTERS)["fix"]
    assert "Minimum capacity 1 can't be greater" in terraform.apply(check=False).output

    fixed = check(sandbox, plan, "--fix")
    assert fixed.outcome(WORKERS)["status"] == "done"
    assert fixed.calls.writes.names == ["eks:UpdateNodegroupConfig"]
    assert sandbox.eks.sizes("study", "workers") == (1, 2, 3)
    terraform.apply(data_gib=20, server_tags={"remediator:size:sdf": "20"})


def test_a_kops_master_whose_zone_lacks_its_type_gets_substitutes_and_the_edit(
    sandbox: Sandbox,
) -> None:
    sandbox.make.image(ena=False, Name="k8s-node")
    run = sandbox.cli("check", KOPS, "--format", "json", env={"AWS_REGION": "eu-west-1"})
    outcome = run.outcome()
    assert (run.code, outcome["resource"]) == (1, "InstanceGroup/master-us-east-1d")
    assert outcome["message"].startswith("m3.medium is not offered in us-east-1d.")
    assert "Substitutes for m3.medium, best first: c4.large, m4.large" in outcome["message"]
    assert outcome["fix"].startswith(
        "kops edit ig master-us-east-1d --name study.k8s.local\n"
        "  spec:\n"
        "    machineType: c4.large\n"
        "If kops applies its changes directly, run:\n"
        "kops update cluster --name study.k8s.local --yes"
    )


def test_offline_makes_no_call(sandbox: Sandbox) -> None:
    run = check(sandbox, KOPS, "--offline")
    assert (run.code, run.calls.names) == (0, [])
    assert set(run.reasons) == {"offline"}


def test_a_group_whose_zones_offer_its_type_passes(sandbox: Sandbox) -> None:
    run = check(sandbox, masters(sandbox, "ab"))
    assert (run.code, run.outcomes) == (0, [])


def test_groups_templates_and_subnets_that_do_not_exist_yet_are_found_by_reference(
    sandbox: Sandbox,
) -> None:
    terraform = configure(sandbox, "groups")
    terraform.plan()
    run = check(sandbox, terraform.show())
    assert {it["resource"]: it["reason"] for it in run.outcomes} == {
        "aws_autoscaling_group.configuration": "zone-lacks-type",
        'module.pool["us-east-1d"].aws_autoscaling_group.this': "zone-lacks-type",
        "aws_autoscaling_group.mixed": "type-gap-covered",
        "aws_eks_node_group.templated": "zone-lacks-type",
        "aws_eks_node_group.hidden": "cannot-tell",
    }
    assert "not offered in us-east-1f." in run.outcome(".configuration")["message"]
    assert run.outcome("module.pool")["fix"].startswith("In aws_launch_template.old,")
    templated = run.outcome(".templated")["fix"]
    assert "Remove instance_type from aws_launch_template.old." in templated
    assert 'instance_types = ["m3.medium", "c4.large"]' in templated
    assert "remove the subnets in us-east-1f" in templated

    binary = sandbox.cli("check", "saved.plan", "--format", "json", cwd=terraform.directory)
    assert binary.outcome(".hidden")["reason"] == "zone-lacks-type"


def test_a_substitute_that_could_not_be_checked_against_the_image_says_so(sandbox: Sandbox) -> None:
    assert "The image could not be read" in check(sandbox, KOPS).outcome()["fix"]


def test_a_template_version_that_is_not_in_the_plan_is_read_from_aws(sandbox: Sandbox) -> None:
    plan, template = masters(sandbox), sandbox.make.template("m3.medium")
    change(plan, MASTERS)["after"]["launch_template"] = [{"id": template, "version": "1"}]
    newest = {"id": template, "latest_version": 2, "instance_type": "m5.large"}
    change(plan, "aws_launch_template.masters")["after"] |= newest
    assert check(sandbox, plan).outcome()["message"].startswith("m3.medium is not offered")


def test_a_gap_that_another_override_covers_passes_the_gate(sandbox: Sandbox) -> None:
    plan = masters(sandbox)
    overrides = [{"instance_type": name} for name in ("m3.medium", "m5.large")]
    policy = [{"launch_template": [{"override": overrides}]}]
    change(plan, MASTERS)["after"] |= {"launch_template": [], "mixed_instances_policy": policy}
    run = check(sandbox, plan)
    assert (run.code, run.outcome()["reason"]) == (0, "type-gap-covered")


def test_a_denied_read_is_named_and_the_other_findings_are_still_shown(sandbox: Sandbox) -> None:
    plan, _ = stopped_group(sandbox)
    sandbox.faults.deny("ec2:DescribeInstanceTypeOfferings")
    run = check(sandbox, plan)
    assert run.code == 2
    assert run.reasons == ["access-denied", "update-will-be-rejected"]
    assert "ec2:DescribeInstanceTypeOfferings" in run.outcomes[0]["message"]


def test_without_credentials_one_outcome_points_to_offline(sandbox: Sandbox) -> None:
    no_keys = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    run = sandbox.cli("check", KOPS, "--format", "json", env=no_keys)
    assert run.code == 2
    assert "--offline" in run.outcome()["fix"]


def test_fix_needs_no_table_and_is_safe_to_run_twice(sandbox: Sandbox) -> None:
    plan, group = stopped_group(sandbox)
    for writes in (["eks:UpdateNodegroupConfig"], []):
        run = sandbox.cli(
            "check", "-", "--fix", stdin=json.dumps(plan), env={"REMEDIATOR_TABLE": None}
        )
        assert (run.code, run.calls.writes.names, group.sizes) == (0, writes, (1, 2, 3))


def test_fix_finds_the_default_table_and_holds_a_sleeping_group_for_an_hour(
    sandbox: Sandbox,
) -> None:
    plan, group = stopped_group(sandbox)
    group.update(1, 3, 3)
    sandbox.make.tag(group.arn, TAGS)
    put_to_sleep(sandbox)
    args = ["check", "-", "--format", "json", "--fix"]
    run = sandbox.cli(*args, stdin=json.dumps(plan), env={"REMEDIATOR_TABLE": None})
    assert "remediator wake" in run.outcome(WORKERS)["message"]
    assert sweep(sandbox, "13T19:55").verdicts == [("waiting", "held-awake")]
    assert sweep(sandbox, "13T20:05").verdicts == [("done", "put-to-sleep")]
    sweep(sandbox, OPENING)
    assert group.sizes == (1, 3, 3)


def test_fix_repairs_a_sleeping_group_although_it_may_not_write_the_default_table(
    sandbox: Sandbox,
) -> None:
    plan, group = stopped_group(sandbox)
    group.update(1, 3, 3)
    sandbox.make.tag(group.arn, TAGS)
    put_to_sleep(sandbox)
    sandbox.faults.deny("dynamodb:PutItem")
    run = sandbox.cli("check", "-", "--fix", stdin=json.dumps(plan), env={"REMEDIATOR_TABLE": None})
    assert (run.code, group.sizes) == (0, (1, 2, 3))
    assert "--table" in run.stdout


def test_fix_uses_the_desired_option_and_skips_an_ignored_group(sandbox: Sandbox) -> None:
    plan, group = stopped_group(sandbox)
    assert (check(sandbox, plan, "--fix", "--ignore", WORKERS).code, group.sizes) == (0, (0, 0, 0))
    assert (check(sandbox, plan, "--fix", "--desired", "4").code, group.sizes) == (2, (0, 0, 0))
    assert (check(sandbox, plan, "--fix", "--desired", "3").code, group.sizes) == (0, (1, 3, 3))


def test_fix_waits_for_the_update_and_fails_with_it(sandbox: Sandbox) -> None:
    plan, _ = stopped_group(sandbox)
    sandbox.eks.hold_updates = True
    sandbox.faults.run("eks:DescribeUpdate", lambda _: sandbox.eks.finish_updates("Failed"), nth=2)
    run = check(sandbox, plan, "--fix")
    assert (run.code, run.outcome(WORKERS)["reason"]) == (2, "update-failed")


def test_fix_keeps_a_desired_size_that_was_set_after_the_plan(sandbox: Sandbox) -> None:
    plan, group = stopped_group(sandbox)
    group.update(0, 3, 5)
    check(sandbox, plan, "--fix")
    assert group.sizes == (1, 3, 3)


def test_fix_terminates_no_node_that_the_finding_did_not_mention(sandbox: Sandbox) -> None:
    plan, group = stopped_group(sandbox)
    group.update(0, 9, 9)
    run = check(sandbox, plan, "--fix")
    assert (run.code, run.outcome()["reason"], group.sizes) == (1, "shrink-not-allowed", (0, 9, 9))


def test_fix_does_not_change_a_group_of_the_same_name_in_another_account(sandbox: Sandbox) -> None:
    plan, group = stopped_group(sandbox)
    change(plan, WORKERS)["before"]["arn"] = "arn:aws:eks:us-east-1:999999999999:nodegroup/a/b/c"
    run = check(sandbox, plan, "--fix")
    assert (run.code, group.sizes) == (2, (0, 0, 0))
    assert "999999999999" in run.outcome()["message"]


def test_no_answer_of_aws_about_a_sensitive_group_is_printed(sandbox: Sandbox) -> None:
    address = "aws_eks_node_group.secret"
    plan = recorded("expressions", address)
    change(plan, address)["after"]["subnet_ids"] = sandbox.make.subnets("d")
    runs = [check(sandbox, plan, "--fix")]
    group = sandbox.make.nodegroup("hunter2", (1, 1, 100), cluster="study")
    sandbox.eks.hold_updates = True
    sandbox.faults.run("eks:DescribeUpdate", lambda _: sandbox.eks.finish_updates(), nth=2)
    runs.append(sandbox.cli("check", "-", "--fix", stdin=json.dumps(plan)))
    assert group.sizes == (77, 77, 100)
    assert runs[0].reasons == ["aws-refused", "zone-lacks-type"]
    assert "waiting for EKS" in runs[1].stderr
    for run in runs:
        printed = [line for line in (run.stdout + run.stderr).splitlines() if "change:" not in line]
        for secret in ("hunter2", "77", "m3.medium"):
            assert secret not in "".join(printed)
