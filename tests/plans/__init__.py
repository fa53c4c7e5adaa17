"""Terraform code for `remediator check`. `python -m plans` records its plans as fixtures."""

from pathlib import Path

from sandbox import Sandbox, Terraform
from sandbox.programs import ROOT

HERE = Path(__file__).parent
FIXTURES = ROOT / "crates/cli/tests/fixtures"


def configure(sandbox: Sandbox, name: str) -> Terraform:
    """A working directory that holds the configuration of this name."""
    terraform = sandbox.terraform()
    variables = f'ami = "{sandbox.make.image(ena=False)}"\n'
    for zone in "abd":
        variables += f'subnet_{zone} = "{sandbox.make.subnets([zone])[0]}"\n'
    terraform.write(variables, "terraform.tfvars")
    # Modules come before the file that calls them.
    for path in sorted((HERE / name).rglob("*.tf"), key=lambda path: -len(path.parts)):
        terraform.write(path.read_text(), str(path.relative_to(HERE / name)))
    return terraform


def plan_incidents(sandbox: Sandbox, terraform: Terraform) -> Path:
    """Applies `incidents`, stops the node group behind EKS's back, and asks for a larger disk."""
    terraform.apply()
    sandbox.make.existing_nodegroup("study", "workers").resize_asg(0, 0, 0)
    terraform.plan(data_gib=20)
    return terraform.show()
