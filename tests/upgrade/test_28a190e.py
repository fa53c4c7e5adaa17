"""Today's binaries continue from the records and fields that release 28a190e added."""

import pytest

from e2e.helpers.hub import cli
from sandbox import REGION, Sandbox
from upgrade import helpers, states
from upgrade import states_28a190e as added
from upgrade.helpers import DONE, history, sweep
from upgrade.release import State, run_sweep
from upgrade.states_28a190e import MORNING


def upgrade(sandbox: Sandbox, state: State) -> str:
    return helpers.upgrade(sandbox, "28a190e", state)


def sizes(sandbox: Sandbox, account: str) -> tuple[int, int, int]:
    return sandbox.region(REGION, account).autoscaling.sizes("web")


def test_a_pending_snapshot_keeps_its_slot_and_the_queued_volume_follows(sandbox: Sandbox) -> None:
    first = upgrade(sandbox, added.snapshot_pending_and_volume_queued)
    volumes = list(sandbox.ebs.volumes)
    run = sweep(sandbox, max_pending_snapshots=1)
    assert run.calls.named("ec2:CreateSnapshot", "ec2:DeleteVolume") == []
    for _ in range(3):
        sandbox.snapshots.complete()
        sandbox.clock.advance(minutes=10)
        sweep(sandbox, max_pending_snapshots=1)
    assert (sandbox.ebs.volumes, sandbox.snapshots.most_pending) == ({}, 1)
    assert [len(sandbox.snapshots.of(volume)) for volume in volumes] == [1, 1]
    assert sandbox.cli("undo", first, "--yes").code == 0
    assert len(sandbox.ebs.volumes) == 1


def test_a_notice_that_waits_for_a_digest_is_sent_once(sandbox: Sandbox) -> None:
    waiting = upgrade(sandbox, added.digest_waiting)
    for _ in range(2):
        sweep(sandbox)
    [notice] = sandbox.notices()
    assert [volume for volume in sandbox.ebs.volumes if volume in notice.email] == [waiting]


def test_a_deleted_volume_is_found_by_its_name(sandbox: Sandbox) -> None:
    volume = upgrade(sandbox, added.named_volume_deleted)
    assert volume in cli(sandbox, "history", "orders").outcome()["resource"]


def test_a_pause_is_in_the_history(sandbox: Sandbox) -> None:
    upgrade(sandbox, states.paused)
    assert sandbox.cli("history").stdout.count("maintenance") == 3


def test_doctor_shows_the_cluster_that_the_release_could_not_list(sandbox: Sandbox) -> None:
    volume = upgrade(sandbox, added.cluster_not_listed)
    message = cli(sandbox, "doctor").outcome("cluster/prod")["message"]
    assert "could not list this cluster at 2027-01-13 03:00" in message
    for _ in range(2):
        sandbox.clock.advance(days=8)
        assert run_sweep(sandbox, "volumes").calls.writes == []
    assert volume in sandbox.ebs.volumes


def test_the_volume_of_a_sleeping_group_gets_no_grace_period(sandbox: Sandbox) -> None:
    volume = upgrade(sandbox, added.volume_of_sleeping_group)
    for _ in range(2):
        run = sweep(sandbox)
        assert (run.calls.writes, run.outcome(volume)["reason"]) == ([], "group-asleep")
        sandbox.clock.advance(days=8)


@pytest.mark.parametrize("state", [added.held_by_command, added.held_by_tag])
def test_a_hold_lasts_until_its_end(sandbox: Sandbox, state: State) -> None:
    name = upgrade(sandbox, state)
    for time, expected in (("22:55", (2, 3, 5)), ("23:05", (0, 0, 5))):
        sandbox.clock.set(f"2027-01-13T{time}+09:00")
        sweep(sandbox, "capacity")
        assert sandbox.autoscaling.sizes(name) == expected
    assert history(sandbox) == [("sleep", DONE), ("wake", DONE), ("sleep", DONE)]


def test_the_pause_of_an_account_applies_until_it_is_resumed(sandbox: Sandbox) -> None:
    account = upgrade(sandbox, added.member_paused_asleep)
    sandbox.clock.set(MORNING)
    assert sweep(sandbox, "capacity").calls.writes == []
    assert "pause-lifted" in cli(sandbox, "resume", "--account", account).reasons
    sweep(sandbox, "capacity")
    assert sizes(sandbox, account) == (2, 3, 5)


def test_an_unreachable_account_is_not_notified_again_and_wakes_when_back(sandbox: Sandbox) -> None:
    account = upgrade(sandbox, added.member_unreachable_asleep)
    assert "account-unreachable" in run_sweep(sandbox, "capacity").reasons
    assert sandbox.notices() == []
    sandbox.hub("capacity").enroll(sandbox.organization.accounts[account])
    sandbox.clock.set(MORNING)
    assert "account-reachable" in sweep(sandbox, "capacity").reasons
    assert sizes(sandbox, account) == (2, 3, 5)


def test_an_account_that_left_earlier_is_not_entered_until_it_is_back(sandbox: Sandbox) -> None:
    account = upgrade(sandbox, added.member_left_asleep)
    sandbox.clock.set(MORNING)
    assert sweep(sandbox, "capacity").calls.named("sts:AssumeRole") == []
    sandbox.organization.accounts[account].parent = next(iter(sandbox.organization.units))
    sweep(sandbox, "capacity")
    assert sizes(sandbox, account) == (2, 3, 5)


def test_the_grace_period_of_an_account_that_returns_starts_again(sandbox: Sandbox) -> None:
    account = upgrade(sandbox, added.member_left_in_grace_period)
    sandbox.clock.advance(days=8)
    sandbox.organization.accounts[account].parent = next(iter(sandbox.organization.units))
    run = sweep(sandbox)
    assert (run.calls.writes, "grace-running" in run.reasons) == ([], True)


def test_the_organizations_limit_stays_used_for_the_rest_of_the_day(sandbox: Sandbox) -> None:
    upgrade(sandbox, added.organization_limit_used)
    run = sweep(sandbox, max_org_deletes_per_day=1)
    assert (run.calls.writes, "organization-limit" in run.reasons) == ([], True)
    sandbox.clock.advance(days=1)
    assert len(sweep(sandbox, max_org_deletes_per_day=1).calls.named("ec2:CreateSnapshot")) == 1


def test_a_members_sweep_finds_its_cursor_and_deletes_it_when_finished(sandbox: Sandbox) -> None:
    upgrade(sandbox, added.members_sweep_out_of_time)
    assert len(sandbox.stored("cursor")) == 1
    sweep(sandbox, "capacity")
    assert sandbox.stored("cursor") == []
