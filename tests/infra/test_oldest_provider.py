"""The Terraform modules with the lowest version of the AWS provider that they allow."""

import os
import re
from pathlib import Path

import pytest

from infra.release import lay_out_release
from sandbox import Sandbox
from sandbox.programs import ROOT
from sandbox.terraform import Terraform
from toolbox.catalogue import TOOLS

OLDEST = TOOLS["oldest-aws-provider"].pins().partition("=")[2]
CONFIGURATION = """
module "single" {
  source       = "./infra/terraform"
  volumes_mode = "enforce"
  create_trail = true

  # The ARN of a role that is created in the same run is unknown in the plan.
  launches_mode      = "enforce"
  passable_role_arns = [module.member.role_arns["launches"]]
}

module "hub" {
  source          = "./infra/terraform"
  name            = "ops"
  organization_id = "o-a1b2c3d4e5"
}

module "member" {
  source         = "./infra/terraform/modules/member"
  hub_account_id = "111122223333"
  hub_region     = "eu-west-1"
  volumes_mode   = "enforce"
}
"""


def test_every_module_allows_the_tested_version_and_no_lower_one() -> None:
    sources = "".join(path.read_text() for path in ROOT.glob("infra/terraform/**/versions.tf"))
    assert set(re.findall(r'"hashicorp/aws"\s+version = ">= ([\d.]+)', sources)) == {OLDEST}


def test_a_first_deployment_of_each_kind_can_be_planned(sandbox: Sandbox, tmp_path: Path) -> None:
    mirror = Path(os.environ["REMEDIATOR_TOOLS"], "lib/oldest-terraformrc")
    assert mirror.exists(), "run the tests with `scripts/with-tools --need oldest-aws-provider`"
    lay_out_release(tmp_path / "work")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TF_CLI_CONFIG_FILE", str(mirror))
        terraform = Terraform(tmp_path / "work", tmp_path / "initialised")
        terraform.write(CONFIGURATION)
        plan = terraform.plan().output
    assert f'"{OLDEST}"' in (terraform.directory / ".terraform.lock.hcl").read_text()
    assert re.findall(r"module\.(\w+)\.aws_rbin_rule\.", plan) == ["member", "single"]
    assert sandbox.calls.named("sts:GetCallerIdentity")
