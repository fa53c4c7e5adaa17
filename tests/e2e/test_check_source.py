"""`remediator check` with real Terraform: binary plans, modules, and the commands in its fixes."""

import json
import re
import subprocess

from plans import EDITS, FIXTURES, HERE, configure, plan_edits, plan_modules
from sandbox import CliRun, Json, Sandbox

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


def test_the_tags_in_the_fixes_make_the_edits_that_terraform_ignores(sandbox: Sandbox) -> None:
    terraform = configure(sandbox, "edits")
    plan_edits(sandbox, terraform)

    def findings() -> dict[str, Json]:
        run = sandbox.cli("check", "saved.plan", "--format", "json", cwd=terraform.directory)
        return {it["resource"]: it for it in run.outcomes if it["reason"] != "outlives-instance"}

    flag, tagged = (f'aws_instance.edited["{name}"]' for name in ("flag", "tagged"))
    fixes = "\n".join(
        finding["fix"] for name, finding in findings().items() if name in (flag, tagged)
    )
    terraform.write("\n".join(re.findall(r"(?ms)^resource .*?^}", fixes)), "tags.tf")
    terraform.plan(edited=True)
    planned = findings()
    assert (planned[flag]["reason"], tagged in planned) == ("size-tagged", False)

    targets = [f"-target=aws_ec2_tag.{name}" for name in re.findall(r'tag" "(\w+)"', fixes)]
    terraform.run("apply", "-auto-approve", *targets, edited=True)
    sandbox.function("volumes").sweep()
    assert not re.search(
        r"# aws_(instance|ec2_tag)\S* (will|must) be", terraform.plan(edited=True).stdout
    )
    assert not {flag, tagged} & set(findings())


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


def test_an_instance_is_checked_in_its_zone_however_it_gets_that_zone(sandbox: Sandbox) -> None:
    terraform = configure(sandbox, "placement")
    terraform.plan()
    run = sandbox.cli("check", "saved.plan", "--format", "json", cwd=terraform.directory)
    in_zone_d = [
        'aws_instance.primary["known"]',
        'aws_instance.primary["new"]',
        "aws_instance.template_subnet",
        "aws_instance.template_zone",
        "aws_spot_instance_request.this",
    ]
    misspelt = 'aws_instance.anywhere["m5.lrage"]'
    assert zone_findings(run) == dict.fromkeys([*in_zone_d, misspelt], "zone-lacks-type")
    for address in in_zone_d:
        assert run.outcome(address)["message"].startswith("m3.medium is not offered in us-east-1d.")


def test_an_interface_or_a_template_outside_the_plan_is_read_from_aws(sandbox: Sandbox) -> None:
    subnet = sandbox.make.subnets("d")[0]
    made = sandbox.client("ec2").create_network_interface(SubnetId=subnet)
    interface = made["NetworkInterface"]["NetworkInterfaceId"]

    def from_template(**data: Json | list[Json]) -> Json:
        template = sandbox.make.template("m3.medium", image=None, **data)
        return {"launch_template": [{"id": template, "version": "1"}]}

    for after, reasons in [
        ({"network_interface": [{"network_interface_id": interface}]}, ["zone-lacks-type"]),
        ({"network_interface": [{"network_interface_id": "eni-0"}]}, ["cannot-tell"]),
        (from_template(NetworkInterfaces=[{"SubnetId": subnet}]), ["zone-lacks-type"]),
        (from_template(Placement={"AvailabilityZone": "us-east-1d"}), ["zone-lacks-type"]),
        (from_template(), []),
    ]:
        plan = json.loads((FIXTURES / "placement.plan.json").read_text())
        plan["resource_changes"] = [
            next(it for it in plan["resource_changes"] if it["name"] == "anywhere")
        ]
        plan["resource_changes"][0]["change"]["after"] |= after
        run = sandbox.cli("check", "-", "--format", "json", stdin=json.dumps(plan))
        assert run.reasons == reasons, after


def test_a_group_with_no_zones_is_checked_against_the_whole_region(sandbox: Sandbox) -> None:
    file = """
        kind: ClusterConfig
        metadata: {name: study, region: us-east-1}
        managedNodeGroups:
          - {name: misspelt, instanceType: m5.lrage}
          - {name: one-misspelt, instanceTypes: [m5.lrage, c4.large]}
          - {name: everywhere, instanceType: c4.large}
          - {name: some-zones, instanceType: m3.medium}
    """
    run = sandbox.cli("check", "-", "--format", "json", stdin=file)
    assert zone_findings(run) == {
        "managedNodeGroups/misspelt": "zone-lacks-type",
        "managedNodeGroups/one-misspelt": "type-gap-covered",
        "managedNodeGroups/some-zones": "cannot-tell",
    }
    no_keys = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    run = sandbox.cli("check", "-", "--format", "json", stdin=file, env=no_keys)
    assert (run.code, set(run.reasons)) == (0, {"cannot-tell"})
