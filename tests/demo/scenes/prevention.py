"""`check` and `scan` find the same faults before they happen, with nothing deployed."""

from demo.narrator import Narrator
from plans import FIXTURES
from sandbox import Sandbox

TITLE = "Finding these faults before they happen"


def play(sandbox: Sandbox, say: Narrator) -> None:
    say.step(
        "In CI, check reads a plan. Terraform wrote this one while the node group was stopped."
    )
    run = say.cli(sandbox, "check", FIXTURES / "incidents.plan.json", "--offline")
    say.check(run.code == 1 and not run.calls, "The gate fails, with no call to AWS.")

    say.step("scan reads an account in which three volumes were left behind.")
    sandbox.make.volume(500, tags={"Team": "data"})
    sandbox.make.volume(100, tags={"remediator:clenaup": "true"})
    sandbox.make.volume(20, tags={"k8s.io/etcd/main": "a/a"})
    run = say.cli(sandbox, "scan")
    say.check(run.code == 1 and not run.calls.writes, "It made no change.")
