"""`python -m plans [NAME...]` runs Terraform against the sandbox to write the recorded plans."""

import shutil
import sys
from pathlib import Path

from plans import FIXTURES, configure, plan_edits, plan_incidents, plan_modules
from sandbox import Sandbox, Terraform


def plan_new(_: Sandbox, terraform: Terraform) -> Path:
    terraform.plan()
    return terraform.show()


def plan_expressions(_: Sandbox, terraform: Terraform) -> Path:
    terraform.apply()
    terraform.plan(
        gib=20, secret_gib=4242, secret_min=77, sizes=[8, 30], servers={"a.b": {"gib": 40}}
    )
    return terraform.show()


#: For each plan, the directory of its code and what to do with it.
PLANS = {
    "first-apply": ("incidents", plan_new),
    "incidents": ("incidents", plan_incidents),
    "expressions": ("expressions", plan_expressions),
    "modules": ("modules", plan_modules),
    "edits": ("edits", plan_edits),
    "placement": ("placement", plan_new),
}

with Sandbox() as sandbox:
    for name in sys.argv[1:] or PLANS:
        directory, plan = PLANS[name]
        sandbox.reset()
        shutil.copy(plan(sandbox, configure(sandbox, directory)), FIXTURES / f"{name}.plan.json")
