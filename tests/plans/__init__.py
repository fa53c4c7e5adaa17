"""Terraform code for `remediator check`. `python -m plans` records its plans as fixtures."""

import shutil
from pathlib import Path

from sandbox import Sandbox, Terraform
from sandbox.programs import ROOT

HERE = Path(__file__).parent
FIXTURES = ROOT / "crates/check/tests/fixtures"
# The variables that change between the apply of `modules` and its plan.
EDITS = {
    "disks": [{"device_name": "/dev/sdf", "volume_size": 20, "volume_type": "gp3", "iops": 4000}],
    "devices": ["/dev/sdf", "/dev/sdg"],
    "desired": 4,
    "gib": 10,
    "delete_on_termination": False,
}


def configure(sandbox: Sandbox, name: str) -> Terraform:
    """A working directory with the configuration of this name."""
    terraform = sandbox.terraform()
    variables = f'ami = "{sandbox.make.image(ena=False)}"\n'
    for zone in "abd":
        variables += f'subnet_{zone} = "{sandbox.make.subnets([zone])[0]}"\n'
    terraform.write(variables, "terraform.tfvars")
    shutil.copytree(HERE / name, terraform.directory, dirs_exist_ok=True)
    terraform.run("get")
    return terraform


def plan_incidents(sandbox: Sandbox, terraform: Terraform) -> Path:
    """Applies `incidents`, sets the node group's ASG to 0, and plans a larger disk."""
    terraform.apply()
    sandbox.make.existing_nodegroup("study", "workers").resize_asg(0, 0, 0)
    terraform.plan(data_gib=20)
    return terraform.show()


def plan_modules(sandbox: Sandbox, terraform: Terraform) -> Path:
    """Applies `modules` without new.tf, changes AWS directly, and plans new.tf and the edits."""
    new = terraform.directory / "new.tf"
    text = new.read_text()
    new.unlink()
    terraform.apply()
    terraform.write(text, "new.tf")
    sandbox.make.existing_nodegroup("study", "stopped").resize_asg(0, 0, 0)
    ec2 = sandbox.client("ec2")
    kept = ec2.describe_volumes(Filters=[{"Name": "tag:Name", "Values": ["kept"]}])["Volumes"][0]
    ec2.create_tags(Resources=[kept["VolumeId"]], Tags=[{"Key": "remediator:keep", "Value": "1"}])
    terraform.plan(**EDITS)
    return terraform.show()


def plan_edits(sandbox: Sandbox, terraform: Terraform) -> Path:
    """Applies `edits`, grows the node group as an autoscaler would, and plans the edits."""
    terraform.apply()
    sandbox.make.existing_nodegroup("study", "grown").resize_asg(1, 6, 9)
    terraform.plan(edited=True)
    return terraform.show()
