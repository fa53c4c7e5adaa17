"""What the operator of a hub sees and controls: exclusions, enrolment, `forget` and `doctor`."""

import json

import pytest

from e2e.helpers.hub import (
    BOTH,
    CLEANUP,
    FAR,
    assumed,
    cli,
    delete_orphans,
    join,
    lock_out,
    organization,
)
from e2e.operating import TOPIC, deploy
from infra.evaluator import Request
from infra.hub import ORGANIZATION, MemberStack
from infra.iam import Policy
from sandbox import ACCOUNT, REGION, Account, CliRun, Json, Sandbox

OFFICE = {"remediator:schedule": "Mon-Fri 09:00-19:00 Asia/Tokyo"}
NIGHT, MORNING = "2027-01-13T19:00:01+09:00", "2027-01-14T09:00:01+09:00"


def deploy_hub(sandbox: Sandbox, job: str) -> None:
    off = {f"{each}_mode": "off" for each in ("capacity", "volumes", "launches") if each != job}
    deploy(sandbox, organization_id=ORGANIZATION, **off)


def rows(run: CliRun, job: str) -> dict[str, Json]:
    return {row["id"]: row["functions"][job] for row in json.loads(run.stdout)["accounts"]}


def test_an_exclusion_overrides_the_selection_and_applies_to_the_next_event(
    sandbox: Sandbox,
) -> None:
    hub, (served, by_id) = organization(sandbox, "volumes")
    unit = sandbox.organization.add_unit(served.parent)
    nested = join(sandbox, hub, sandbox.organization.add_unit(unit))
    selected = f"{served.parent},{nested.id}"
    assert len(assumed(sandbox.hub("volumes", accounts=selected).sweep())) == 3

    hub = sandbox.hub("volumes", accounts=selected, exclude_accounts=f"{by_id.id}, {unit}")
    for member in (by_id, nested):
        sandbox.make_in(REGION, member.id).instance(tags=CLEANUP)
    run = hub.deliver()
    assert (set(run.reasons), assumed(run)) == ({"account-not-served"}, [])
    run = hub.sweep()
    assert (assumed(run), run.metric("Failed")) == ([served.id], 0)


@pytest.mark.parametrize("trouble", ["listing-denied", "unknown-unit"])
def test_no_account_is_served_while_an_exclusion_cannot_be_read(
    sandbox: Sandbox, trouble: str
) -> None:
    unit = sandbox.organization.add_unit()
    hub = sandbox.hub("volumes", exclude_accounts=unit)
    join(sandbox, hub)
    hub.sweep()
    if trouble == "unknown-unit":
        del sandbox.organization.units[unit]
    else:
        sandbox.faults.deny("organizations:ListAccountsForParent")
    run = hub.sweep()
    assert (assumed(run), run.metric("Failed")) == ([], 1)
    assert ("unit-not-found" in run.reasons) == (trouble == "unknown-unit")


def test_an_account_is_a_failure_only_after_it_was_enrolled_and_until_it_is_forgotten(
    sandbox: Sandbox,
) -> None:
    hub, [member] = organization(sandbox, "launches", 1)

    def later() -> tuple[int, int, str]:
        hub.sweep()
        sandbox.clock.advance(hours=4)
        run = hub.sweep()
        told = "".join(notice.email for notice in sandbox.notices())
        return run.metric("Failed"), run.metric("StaleSweeps"), told

    lock_out(hub, member)
    assert later() == (0, 0, "")
    assert "account-not-enrolled" in hub.sweep().reasons
    for _ in range(2):
        hub.enroll(member)
        assert hub.sweep().metric("Sweeps") == 1
        refused = cli(sandbox, "forget", "--account", member.id)
        assert (refused.code, "still serves" in refused.stderr) == (2, True)
        lock_out(hub, member)
        failed, stale, told = later()
        assert (failed, stale, told.count("(account-unreachable)")) == (1, 1, 1)
        assert cli(sandbox, "forget", "--account", member.id).reasons == ["account-forgotten"]
        assert later() == (0, 0, "")


def test_a_sleeping_group_is_forgotten_only_on_request_and_wakes_if_its_account_returns(
    sandbox: Sandbox,
) -> None:
    deploy_hub(sandbox, "capacity")
    hub, [member] = organization(sandbox, "capacity", 1, topic_arn=TOPIC)
    group = sandbox.make_in(REGION, member.id).nodegroup(sizes=(2, 3, 4), tags=OFFICE)
    hub.sweep()
    sandbox.clock.set(NIGHT)
    hub.sweep()
    asleep = cli(sandbox, "doctor")
    assert "desired 3 at 2027-01-14 00:00 UTC." in asleep.outcome(group.arn)["message"]
    assert "pause" not in sandbox.cli("doctor").stdout
    member.state = "SUSPENDED"
    hub.sweep()

    refused = cli(sandbox, "forget", "--account", member.id)
    assert (refused.code, refused.reasons) == (1, ["asleep-not-served"])
    assert cli(sandbox, "doctor").code == 1
    assert cli(sandbox, "forget", "--account", member.id, "--force").code == 0
    run = cli(sandbox, "doctor")
    assert (run.code, rows(run, "capacity")) == (0, {})
    assert "asleep-not-served" in cli(sandbox, "doctor", "--all").reasons
    forgot, slept = json.loads(cli(sandbox, "history", "--account", member.id).stdout)["changes"]
    assert ("min 2, desired 3" in forgot["summary"], slept["action"]) == (True, "sleep")

    member.state = "ACTIVE"
    sandbox.clock.set(MORNING)
    hub.sweep()
    assert group.sizes == (2, 3, 4)
    assert rows(cli(sandbox, "doctor"), "capacity")[member.id]["state"] == "swept"


def test_forget_names_the_snapshots_and_unchecked_deletions_that_it_would_leave(
    sandbox: Sandbox,
) -> None:
    hub, [member] = organization(sandbox, "volumes", 1)
    sandbox.make_in(REGION, member.id).volume(tags=CLEANUP)
    delete_orphans(sandbox, hub, [member])
    member.parent = sandbox.organization.add_unit()
    hub.sweep()
    run = cli(sandbox, "forget", "--account", member.id)
    assert (run.code, run.reasons) == (1, ["unfinished-work"] * 2)
    assert ("snap-" in run.stdout, any(call.is_write for call in run.calls)) == (True, False)


def test_doctor_has_a_table_of_accounts_with_their_modes_and_settings(sandbox: Sandbox) -> None:
    deploy_hub(sandbox, "volumes")
    hub, (own, observing, absent) = organization(sandbox, "volumes", 3, topic_arn=TOPIC)
    own.name = "pay\x1b[2Jments"
    own.roles["remediator-member-volumes"].tags["remediator:recycle-bin-days"] = "3"
    hub.enroll(observing, mode="observe")
    lock_out(hub, absent)
    for member in (own, observing):
        sandbox.make_in(REGION, member.id).cluster("private")
        sandbox.make_in(REGION, member.id).volume(tags=CLEANUP)
    hub.sweep()
    cli(sandbox, "pause", "--account", observing.id)

    run = cli(sandbox, "doctor")
    found = rows(run, "volumes").values()
    assert (run.code, [(it["state"], it["mode"], it["paused"]) for it in found]) == (
        0,
        [("swept", "enforce", False), ("swept", "observe", True), ("not-enrolled", None, False)],
    )
    assert [it["settings"].get("recycle_bin_days") for it in found] == ["3", "7", None]
    text = sandbox.cli("doctor").stdout
    [line] = [line for line in text.splitlines() if "ments" in line]
    assert line.split()[2:6] + line.split()[8:] == [
        *("off", "enforce", "off", "2027-01-13"),
        "recycle_bin_days=3",
    ]
    assert "The hub's settings: recycle_bin_days=7" in text
    assert ("\x1b" in text, "Not enrolled: 1 account." in text) == (False, True)
    everything = sandbox.cli("doctor", "--all").stdout
    assert [page.count("(cluster-not-listed)") for page in (text, everything)] == [1, 2]


def deploy_rules(sandbox: Sandbox, member: Account, region: str) -> None:
    events = sandbox.client_in("events", region, member.id)
    for key, rule in MemberStack(region).system()["rule"].items():
        name = key.partition("/")[2]
        events.put_rule(Name=name, EventPattern=json.dumps(rule["pattern"]))
        [(bus, role)] = rule["targets"]
        events.put_targets(Rule=name, Targets=[{"Id": "hub", "Arn": bus, "RoleArn": role}])


def test_doctor_checks_a_members_own_resources_and_not_the_hubs(sandbox: Sandbox) -> None:
    deploy_hub(sandbox, "volumes")
    regions = f"{BOTH},af-south-1"
    hub, [member] = organization(sandbox, "volumes", 1, topic_arn=TOPIC, regions=regions)
    deploy_rules(sandbox, member, REGION)
    events = sandbox.client_in("events", REGION, member.id)
    events.disable_rule(Name="remediator-member-volumes-tags")
    sandbox.region(FAR, member.id).recycle_bin.set_rule(0)
    hub.sweep()

    command = ("doctor", "--account", member.id, "--role", "operator")
    run = cli(sandbox, *command)
    assert sorted(it["reason"] for it in run.outcomes if it["status"] == "needs-person") == [
        *["no-logging-trail"] * 2,
        *("no-recycle-bin-rule", "part-missing", "trigger-disabled"),
    ]
    assert ("trail/main" in run.stdout, "region-not-enabled" in run.reasons) == (False, True)
    assert f"Use credentials for account {member.id}" in run.outcome("volumes-tags")["fix"]
    assert "in enforce mode" in run.outcome("role/remediator-member-volumes")["message"]

    events.enable_rule(Name="remediator-member-volumes-tags")
    deploy_rules(sandbox, member, FAR)
    sandbox.region(FAR, member.id).recycle_bin.set_rule(7)
    sandbox.client_in("s3", REGION, member.id).create_bucket(Bucket="own")
    for region in (REGION, FAR):
        trails = sandbox.client_in("cloudtrail", region, member.id)
        trails.create_trail(Name="own", S3BucketName="own")
        trails.start_logging(Name="own")
    run = cli(sandbox, *command)
    assert run.code == 0, run.stdout
    assert_the_shipped_roles_allow(run)

    lock_out(hub, member)
    assert cli(sandbox, *command).outcome("role/")["reason"] == "part-missing"
    assert cli(sandbox, *command[:-1], "unknown").code == 2


def assert_the_shipped_roles_allow(run: CliRun) -> None:
    """The member's read-only role, and the read-only policy in the hub's own account."""
    stack = MemberStack(reader_principal_arn=f"arn:aws:iam::{ACCOUNT}:role/sre")
    role = stack.system()["role"]["remediator-member-read-only"]
    resources = {
        "events": f"arn:aws:events:{REGION}:{ACCOUNT}:rule/remediator-member-volumes-tags",
        "iam": f"arn:aws:iam::{ACCOUNT}:role/remediator-member-volumes",
    }
    made = {call.name for call in run.calls if call.caller.is_assumed and call.service != "sts"}
    assert {"iam:ListRoleTags", "events:DescribeRule", "cloudtrail:GetTrailStatus"} <= made
    resources["rbin:GetRule"] = f"arn:aws:rbin:{REGION}:{ACCOUNT}:rule/1"
    for policy in (Policy(role["statements"]), Policy.read_only(organization_id=ORGANIZATION)):
        for action in made:
            resource = resources.get(action) or resources.get(action.partition(":")[0], "*")
            assert policy.allows(Request(action, resource, {"aws:RequestedRegion": REGION})), action


def test_a_member_sees_the_callers_name_and_can_require_an_external_id(sandbox: Sandbox) -> None:
    hub, [member] = organization(sandbox, "volumes", 1)
    volume = sandbox.make_in(REGION, member.id).volume()
    arn = f"arn:aws:ec2:{REGION}:{member.id}:volume/{volume}"
    member.roles["operator"].external_id = "team:7"
    hub.sweep()
    for command in (["explain", arn], ["scan", "--account", member.id], ["keep", arn]):
        assert cli(sandbox, *command, "--role", "operator").code == 2
        run = cli(sandbox, *command, "--role", "operator", "--external-id", "team:7")
        assert {it.caller.session for it in run.calls if it.caller.is_assumed} == {"terminal"}


def test_an_accounts_pauses_are_in_its_history_and_resume_names_those_that_remain(
    sandbox: Sandbox,
) -> None:
    hub, (paused, other) = organization(sandbox, "capacity")
    hub.sweep()
    cli(sandbox, "pause", "--account", paused.id)
    cli(sandbox, "pause", "--job", "capacity")

    def history(*args: str) -> list[str]:
        run = cli(sandbox, "history", "--job", "capacity", *args)
        return [outcome["message"] for outcome in run.outcomes]

    both = [
        "Paused the capacity function.",
        f"Paused the capacity function in account {paused.id}.",
    ]
    assert history() == history("--account", paused.id) == both
    assert history("--account", other.id) == history("--account", ACCOUNT) == both[:1]

    run = cli(sandbox, "resume", "--job", "capacity")
    assert run.reasons == ["pause-lifted", "paused"]
    assert "A pause remains for volumes and launches." in run.outcomes[0]["message"]
    assert f"--account {paused.id}" in run.outcomes[1]["fix"]
