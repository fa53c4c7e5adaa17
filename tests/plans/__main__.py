"""Runs Terraform against the sandbox to write the plans in crates/check/tests/fixtures."""

import shutil

from plans import FIXTURES, configure, plan_incidents, plan_modules
from sandbox import Sandbox

with Sandbox() as sandbox:
    terraform = configure(sandbox, "incidents")
    terraform.plan()
    shutil.copy(terraform.show(), FIXTURES / "first-apply.plan.json")
    shutil.copy(plan_incidents(sandbox, terraform), FIXTURES / "incidents.plan.json")

    sandbox.reset()
    terraform = configure(sandbox, "expressions")
    terraform.apply()
    terraform.plan(
        gib=20, secret_gib=4242, secret_min=77, sizes=[8, 30], servers={"a.b": {"gib": 40}}
    )
    shutil.copy(terraform.show(), FIXTURES / "expressions.plan.json")

    sandbox.reset()
    terraform = configure(sandbox, "modules")
    shutil.copy(plan_modules(sandbox, terraform), FIXTURES / "modules.plan.json")
