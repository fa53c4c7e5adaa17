"""Accounts that leave a hub, return to it, or cannot be listed or reached."""

import re
import shlex
from collections.abc import Callable

import pytest

from e2e.helpers.hub import CLEANUP, assumed, cli, delete_orphans, join, lock_out, organization
from sandbox import ACCOUNT, REGION, Account, Hub, NodeGroup, Sandbox

OFFICE = {"remediator:schedule": "Mon-Fri 09:00-19:00 Asia/Tokyo"}
NIGHT, MORNING = "2027-01-13T19:00:01+09:00", "2027-01-14T09:00:01+09:00"
AWAKE, ASLEEP = (2, 3, 4), (0, 0, 4)
UNKNOWN_UNIT = "ou-sand-99999999"


def asleep_member(sandbox: Sandbox) -> tuple[Hub, Account, NodeGroup]:
    hub, [member] = organization(sandbox, "capacity", 1)
    group = sandbox.make_in(REGION, member.id).nodegroup(sizes=AWAKE, tags=OFFICE)
    hub.sweep()
    sandbox.clock.set(NIGHT)
    hub.sweep()
    assert group.sizes == ASLEEP
    sandbox.notices()
    sandbox.clock.advance(minutes=5)
    return hub, member, group


def member_in_grace_period(sandbox: Sandbox) -> tuple[Hub, Account]:
    hub, [member] = organization(sandbox, "volumes", 1)
    sandbox.make_in(REGION, member.id).volume(tags=CLEANUP)
    assert "grace-running" in hub.sweep().reasons
    sandbox.notices()
    sandbox.clock.advance(hours=1)
    return hub, member


def emails(sandbox: Sandbox) -> str:
    return "\n".join(notice.email for notice in sandbox.notices())


def test_an_unknown_unit_gets_one_notice_and_stops_no_other_account(sandbox: Sandbox) -> None:
    _, member, group = asleep_member(sandbox)
    hub = sandbox.hub("capacity", accounts=f"{member.parent},{UNKNOWN_UNIT}")
    assert (hub.sweep().metric("Failed"), group.sizes) == (0, ASLEEP)
    sandbox.clock.set(MORNING)
    hub.sweep()
    assert group.sizes == AWAKE
    assert emails(sandbox).count(f"{UNKNOWN_UNIT} does not exist") == 1


@pytest.mark.parametrize("trouble", ["unit-deleted", "listing-denied"])
def test_an_account_that_moved_out_is_not_changed_although_a_listing_fails(
    sandbox: Sandbox, trouble: str
) -> None:
    hub, member = member_in_grace_period(sandbox)
    unit, member.parent = member.parent, sandbox.organization.add_unit()
    if trouble == "unit-deleted":
        del sandbox.organization.units[unit]
    else:
        sandbox.faults.deny("organizations:*")
    sandbox.clock.advance(days=7)
    assert assumed(hub.sweep()) == []
    sandbox.make_in(REGION, member.id).instance(tags=CLEANUP)
    run = hub.deliver()
    assert (set(run.reasons), assumed(run)) == ({"account-not-served"}, [])


def test_a_unit_that_cannot_be_listed_stops_no_other(sandbox: Sandbox) -> None:
    units = [sandbox.organization.add_unit() for _ in range(3)]
    hub = sandbox.hub("volumes", accounts=",".join(units))
    members = [join(sandbox, hub, unit) for unit in units]
    sandbox.faults.deny("organizations:*", where=lambda call: call.params["ParentId"] == units[1])
    run = hub.sweep()
    assert (assumed(run), run.metric("Failed")) == ([members[0].id, members[2].id], 1)


def test_while_the_listing_fails_groups_wake_on_time_and_do_not_sleep(sandbox: Sandbox) -> None:
    _, member, group = asleep_member(sandbox)
    hub = sandbox.hub("capacity", accounts=f"{member.parent},{sandbox.organization.add_unit()}")
    denied = sandbox.faults.deny("organizations:*")
    assert (assumed(hub.sweep()), group.sizes) == ([], ASLEEP)
    for time in (MORNING, "2027-01-14T19:00:01+09:00"):
        sandbox.clock.set(time)
        hub.sweep()
        assert group.sizes == AWAKE
    denied.remove()
    sandbox.clock.advance(minutes=5)
    hub.sweep()
    assert group.sizes == ASLEEP


@pytest.mark.parametrize("absence", ["moved-out", "role-deleted", "listing-denied"])
def test_the_grace_period_starts_again_when_an_account_returns(
    sandbox: Sandbox, absence: str
) -> None:
    hub, member = member_in_grace_period(sandbox)
    unit = member.parent
    if absence == "moved-out":
        member.parent = sandbox.organization.add_unit()
    elif absence == "role-deleted":
        lock_out(hub, member)
    else:
        sandbox.faults.deny("organizations:*")
    hub.sweep()
    sandbox.clock.advance(days=8)
    sandbox.notices()
    member.parent = unit
    hub.enroll(member)
    sandbox.faults.clear()
    for _ in range(2):
        run = hub.sweep()
        assert (run.calls.writes, "grace-running" in run.reasons) == ([], True)
        sandbox.clock.advance(days=3, hours=13)
    assert "grace-running" in emails(sandbox)
    assert "snapshot-started" in hub.sweep().reasons


def test_one_failed_listing_does_not_restart_the_grace_period(sandbox: Sandbox) -> None:
    hub, _ = member_in_grace_period(sandbox)
    sandbox.clock.advance(days=7)
    denied = sandbox.faults.deny("organizations:*")
    assert hub.sweep().calls.writes == []
    denied.remove()
    sandbox.clock.advance(hours=1)
    assert "snapshot-started" in hub.sweep().reasons


@pytest.mark.parametrize("how", ["moved-out", "unit-replaced", "region-removed"])
def test_the_groups_of_a_member_that_leaves_are_woken_and_then_left_alone(
    sandbox: Sandbox, how: str
) -> None:
    hub, member, group = asleep_member(sandbox)
    if how == "moved-out":
        member.parent = sandbox.organization.add_unit()
    elif how == "unit-replaced":
        hub = sandbox.hub("capacity", accounts=UNKNOWN_UNIT)
    else:
        hub = sandbox.hub("capacity", accounts=member.parent, regions="eu-west-1")
    assert ("woken" in hub.sweep().reasons, group.sizes) == (True, AWAKE)
    sandbox.clock.set("2027-01-14T19:00:01+09:00")
    hub.sweep()
    hub.function.sweep()
    assert group.sizes == AWAKE
    assert [message for message in hub.queue.messages if REGION in message.body] == []


def test_a_group_that_a_person_stopped_stays_stopped_until_its_opening(sandbox: Sandbox) -> None:
    hub, [member] = organization(sandbox, "capacity", 1)
    group = sandbox.make_in(REGION, member.id).nodegroup(sizes=AWAKE, tags=OFFICE)
    hub.sweep()
    assert cli(sandbox, "sleep", group.arn, "--role", "operator", "--yes").code == 0
    member.parent = sandbox.organization.add_unit()
    sandbox.clock.advance(minutes=5)
    assert ("asleep-not-served" in hub.sweep().reasons, group.sizes) == (True, ASLEEP)
    sandbox.clock.set(MORNING)
    hub.sweep()
    assert group.sizes == AWAKE


@pytest.mark.parametrize("obstacle", ["role-deleted", "paused", "observe-mode"])
def test_a_leaving_members_group_that_cannot_be_woken_is_named_now_and_when_overdue(
    sandbox: Sandbox, obstacle: str
) -> None:
    hub, member, group = asleep_member(sandbox)
    if obstacle == "role-deleted":
        lock_out(hub, member)
    elif obstacle == "paused":
        cli(sandbox, "pause", "--job", "capacity", "--account", member.id)
    else:
        hub.enroll(member, mode="observe")
    member.parent = sandbox.organization.add_unit()
    for _ in range(2):
        hub.sweep()
        sandbox.clock.advance(minutes=5)
    told = emails(sandbox)
    assert (told.count("no longer serves. Its saved sizes are min 2, desired 3"), group.sizes) == (
        1,
        ASLEEP,
    )
    assert "prod/workers" in told
    sandbox.clock.set("2027-01-14T09:15+09:00")
    hub.sweep()
    assert "wake-overdue" in emails(sandbox)

    sandbox.clock.advance(days=1)
    hub.sweep()
    assert assumed(hub.sweep()) == []


FAILURES: dict[str, Callable[[Sandbox, Hub, Account], object]] = {
    "role-deleted": lambda _, hub, member: lock_out(hub, member),
    "tags-denied": lambda sandbox, *_: sandbox.faults.deny("iam:ListRoleTags"),
    "sts-throttled": lambda sandbox, *_: sandbox.faults.throttle("sts:AssumeRole"),
    "region-disabled": lambda _, __, member: member.regions.remove(REGION),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_an_overdue_wake_is_notified_once_when_the_role_does_not_work(
    sandbox: Sandbox, failure: str
) -> None:
    hub, member, group = asleep_member(sandbox)
    FAILURES[failure](sandbox, hub, member)
    for time in ("09:15", "09:20"):
        sandbox.clock.set(f"2027-01-14T{time}+09:00")
        assert hub.sweep().outcome(group.arn)["reason"] == "wake-overdue"
    [wake] = re.findall(r"remediator (wake .*)", emails(sandbox))
    sandbox.faults.clear()
    member.regions.add(REGION)
    assert cli(sandbox, *shlex.split(wake), "--role", "operator").code == 0
    assert group.sizes == AWAKE


def test_an_account_whose_reads_fail_takes_nothing_of_the_organizations_limit(
    sandbox: Sandbox,
) -> None:
    hub, (broken, healthy) = organization(sandbox, "volumes", max_org_deletes_per_day=1)
    for member in (broken, healthy):
        sandbox.make_in(REGION, member.id).volume(tags=CLEANUP)
    hub.sweep()
    sandbox.faults.deny("cloudtrail:*", where=lambda call: call.caller.account == broken.id)
    sandbox.clock.advance(days=7, minutes=1)
    for member in (broken, healthy):
        run = hub.function.invoke({"action": "sweep", "account": member.id, "region": REGION})
    assert "snapshot-started" in run.reasons


@pytest.mark.parametrize("later_job", ["volumes", "capacity"])
def test_a_pause_of_one_account_is_refused_when_the_table_is_no_longer_a_hubs(
    sandbox: Sandbox, later_job: str
) -> None:
    hub, _ = organization(sandbox, "volumes", 1, accounts=ACCOUNT)
    hub.enroll(sandbox.organization.accounts[ACCOUNT])
    hub.sweep()
    sandbox.clock.advance(minutes=5)
    sandbox.function(later_job).sweep()
    run = cli(sandbox, "pause", "--account", ACCOUNT)
    assert (run.code, sandbox.stored("pause")) == (2, [])
    assert "would stop nothing" in run.stderr

    hub.sweep()
    assert cli(sandbox, "pause", "--account", ACCOUNT).code == 0


def test_a_members_tag_replaces_the_hubs_recycle_bin_days(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "volumes", 3, recycle_bin_days=5)
    for member, value in zip(members, ("0", "a week"), strict=False):
        member.roles["remediator-member-volumes"].tags["remediator:recycle-bin-days"] = value
    for _ in range(2):
        hub.sweep()
        sandbox.clock.advance(hours=1)
    # The CLI plans with the settings of an account's last sweep.
    days = [
        re.findall(r'RECYCLE_BIN_DAYS":"(\d+)', item["data"]["S"])
        for member in members
        for item in sandbox.records()
        if item["pk"]["S"] == f"volumes#{member.id}#{REGION}#heartbeat"
    ]
    assert days == [["0"], ["5"], ["5"]]
    assert emails(sandbox).count('remediator:recycle-bin-days is "a week"') == 1


def test_a_members_tags_replace_the_hubs_grace_and_daily_limit(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "volumes", 4)
    chosen = (("grace", ""), ("grace", "30d"), ("grace", "30 days"), ("max-deletes-per-day", "0"))
    for member, (key, value) in zip(members, chosen, strict=True):
        member.roles["remediator-member-volumes"].tags[f"remediator:{key}"] = value
        sandbox.make_in(REGION, member.id).volume(tags=CLEANUP)
    delete_orphans(sandbox, hub, members)
    assert [len(sandbox.region(REGION, each.id).ebs.volumes) for each in members] == [0, 1, 1, 1]
    assert "so the account is only observed" in emails(sandbox)
