"""`remediator check` with real Terraform: binary plans, modules, and the commands in its fixes."""

import json
import subprocess

from plans import EDITS, FIXTURES, HERE, configure, plan_modules
from sandbox import CliRun, Sandbox
from sandbox.programs import ROOT

SERVER = "module.server.aws_instance.this[0]"


def zone_findings(run: CliRun) -> dict[str, str]:
    return {it["resource"]: it["reason"] for it in run.outcomes if it["job"] == "launches"}


def test_a_binary_plan_gives_exact_findings_whose_commands_remove_them(sandbox: Sandbox) -> None:
    terraform = configure(sandbox, "modules")
    plan_modules(sandbox, terraform)
    # The source must come from inside the plan.
    server = terraform.directory / "server/main.tf"
    source = server.read_text()
    server.write_text(source.replace("value.volume_size", "value.other"))
    run = sandbox.cli("check", "saved.plan", "--format", "json", cwd=terraform.directory)
    server.write_text(source)

    assert (run.code, run.stderr, run.calls.writes.names) == (1, "", [])
    assert "cannot-tell" not in run.reasons
    assert "guess" not in run.stdout
    assert zone_findings(run) == dict.fromkeys(
        [
            "module.pool.aws_autoscaling_group.this",
            "module.per_zone[2].aws_autoscaling_group.this",
            'module.new_cluster.module.nodes["old"].aws_eks_node_group.this',
            "module.new_server.aws_instance.this[0]",
        ],
        "zone-lacks-type",
    )
    ignored = [it for it in run.outcomes if it["reason"] in ("size-ignored", "setting-ignored")]
    assert {(it["resource"], it["file"]) for it in ignored} == {
        ("aws_instance.local", "main.tf"),
        (SERVER, "server/main.tf"),
    }

    commands = [line for it in ignored for line in it["fix"].splitlines() if line.startswith("aws")]
    assert len(commands) == len(ignored) == 4
    for command in commands:
        subprocess.run(["bash", "-c", f"AWS_DEFAULT_REGION=eu-west-1 {command}"], check=True)
        if "modify-volume" in command:
            sandbox.ebs.move_modification(command.split()[4])
    terraform.plan(**EDITS)
    after = sandbox.cli("check", terraform.directory / "saved.plan", "--format", "json", "--fix")
    assert not {"size-ignored", "setting-ignored"} & set(after.reasons)
    assert sandbox.eks.sizes("study", "stopped") == (1, 2, 5)


def test_the_expected_values_of_the_evaluators_tests_are_terraforms(sandbox: Sandbox) -> None:
    lines = (ROOT / "crates/check/src/eval/expressions.txt").read_text().splitlines()
    expected, expressions = zip(*(line.split(" ", 1) for line in lines), strict=True)
    terraform = sandbox.terraform()
    values = "".join(f"    tostring({expression}),\n" for expression in expressions)
    terraform.write(f'output "values" {{\n  value = [\n{values}  ]\n}}\n')
    terraform.apply()
    assert terraform.outputs()["values"] == list(expected)


def test_a_new_instance_passes_the_gate_without_access_to_aws(sandbox: Sandbox) -> None:
    plan = json.loads((FIXTURES / "first-apply.plan.json").read_text())
    plan["resource_changes"] = [it for it in plan["resource_changes"] if it["name"] == "logger"]
    no_keys = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    arguments = ("check", "-", "--format", "json")
    runs = [sandbox.cli(*arguments, stdin=json.dumps(plan), env=no_keys)]
    sandbox.faults.deny("ec2:DescribeInstanceTypeOfferings")
    runs.append(sandbox.cli(*arguments, stdin=json.dumps(plan)))
    assert [(run.code, run.reasons) for run in runs] == [(0, ["cannot-tell"])] * 2


def test_without_the_source_a_zone_finding_says_that_it_is_a_guess(sandbox: Sandbox) -> None:
    arguments = ("check", FIXTURES / "modules.plan.json", "--format", "json")
    sliced = "module.sliced.aws_autoscaling_group.this"
    assert "is a guess" in sandbox.cli(*arguments).outcome(sliced)["message"]
    assert sliced not in zone_findings(sandbox.cli(*arguments, "--source", HERE / "modules"))


def test_an_eksctl_group_gets_the_edit_for_its_file(sandbox: Sandbox) -> None:
    run = sandbox.cli("check", FIXTURES / "eksctl.yaml", "--format", "json")
    assert (run.code, zone_findings(run)) == (1, {"nodeGroups/old": "zone-lacks-type"})
    assert 'Replace the types of the node group "old"' in run.outcome()["fix"]
