"""The manual's "Move from single deployments", with its commands as they are written."""

import re
import subprocess
from pathlib import Path

import pytest

from e2e.helpers.hub import BOTH, CLEANUP, FAR, cli
from infra.hub import MemberStack
from infra.release import code_blocks
from sandbox import ACCOUNT, Role, Sandbox
from sandbox.programs import ROOT

PAGE = ROOT / "docs/organizations.md"
COPY, ENROLL = code_blocks(PAGE, "Move from single deployments")
OFFICE = {"remediator:schedule": "Mon-Fri 09:00-19:00 Asia/Tokyo"}
JOBS = ("capacity", "volumes")


def run(script: str) -> None:
    subprocess.run(["bash", "-euo", "pipefail", "-c", script], check=True, timeout=300)


def test_the_move_keeps_grace_periods_wakes_and_history(
    sandbox: Sandbox, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    # The old deployment is in eu-west-1, as in the manual. The sandbox runs a function only in its
    # own account, so both profiles are for that.
    table = sandbox.client("dynamodb").describe_table(TableName=sandbox.table)["Table"]
    keys = {name: table[name] for name in ("TableName", "KeySchema", "AttributeDefinitions")}
    sandbox.client_in("dynamodb", FAR, ACCOUNT).create_table(BillingMode="PAY_PER_REQUEST", **keys)
    profile = "[profile {}]\naws_access_key_id = test\naws_secret_access_key = test\n"
    (tmp_path / "config").write_text(profile.format("member") + profile.format("hub"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    group = sandbox.make_in(FAR).nodegroup(sizes=(2, 3, 4), tags=OFFICE)
    sandbox.make_in(FAR).volume(tags=CLEANUP)
    old = [sandbox.function(job, topic_arn=None) for job in JOBS]
    for function in old:
        function.region = FAR
        function.sweep()
    sandbox.clock.set("2027-01-19T19:00:01+09:00")
    change = old[0].sweep().outcome()["change_id"]
    old[1].sweep()
    cli(sandbox, "pause", "--job", "capacity", "--region", FAR)

    # The hub lists the account before the move, and cannot assume its roles.
    sandbox.organization.add_account()
    hubs = [sandbox.hub(job, accounts=ACCOUNT, regions=BOTH) for job in JOBS]
    for step in (lambda: None, lambda: run(COPY)):
        step()
        sandbox.clock.advance(minutes=5)
        for hub in hubs:
            hub.sweep()

    modes = re.findall(r"ParameterKey=(\w+)Mode,ParameterValue=(\w+)", ENROLL)
    roles = MemberStack(**{f"{job.lower()}_mode": mode for job, mode in modes}).system()["role"]
    for name, role in roles.items():
        may_write = role["tags"].get("remediator:mode") == "enforce"
        deployed = Role({"Statement": role["trust"]}, role["tags"], may_write)
        sandbox.organization.accounts[ACCOUNT].roles[name] = deployed
    sandbox.clock.advance(minutes=30)
    hubs[1].sweep()
    assert not sandbox.region(FAR).snapshots.all

    sandbox.clock.set("2027-01-20T13:00:01+09:00")
    for hub in hubs:
        hub.sweep()
    assert (group.sizes, len(sandbox.region(FAR).snapshots.all)) == ((2, 3, 4), 1)
    assert change in cli(sandbox, "history", "--account", ACCOUNT).stdout


def test_the_stack_set_commands_are_valid_and_name_the_templates_parameters() -> None:
    text = PAGE.read_text().replace("\\\n", "").replace("file://remediator/", f"file://{ROOT}/")
    commands = re.findall(r"aws cloudformation .*", text)
    assert len(commands) == 4
    for command in commands:
        run(f"{command} --generate-cli-skeleton output >/dev/null")
    parameters = MemberStack().template()["Parameters"]
    assert set(re.findall(r"ParameterKey=(\w+)", text)) <= set(parameters)
    required = {name for name, parameter in parameters.items() if "Default" not in parameter}
    assert required <= set(re.findall(r"ParameterKey=(\w+)", commands[0]))
