"""A hub's schedule and queue: who is served, what is refused, and what fails alone."""

import json
import threading

from e2e.helpers.hub import (
    BOTH,
    CLEANUP,
    FAR,
    assumed,
    join,
    lock_out,
    organization,
    rejected_group,
    sweep_message,
)
from sandbox import ACCOUNT, REGION, Call, Sandbox
from sandbox.queues import MAX_RECEIVES, VISIBILITY_TIMEOUT


def test_a_sweep_queues_every_active_account_and_region_and_new_ones_join(sandbox: Sandbox) -> None:
    hub = sandbox.hub("launches", regions=BOTH)
    active = [ACCOUNT, *(join(sandbox, hub).id for _ in range(21))]
    join(sandbox, hub).state = "SUSPENDED"
    for _ in range(2):
        hub.queue.messages.clear()
        run = hub.function.sweep()
        assert (run.reasons, run.calls.named("sts:*")) == (["sweeps-queued"], [])
        sent = [(json.loads(each.body), each.group) for each in hub.queue.messages]
        assert sorted((body["account"], body["region"], group) for body, group in sent) == [
            (account, region, account) for account in active for region in (FAR, REGION)
        ]
        active.append(join(sandbox, hub).id)


def test_an_event_from_an_account_or_region_that_is_not_served_assumes_no_role(
    sandbox: Sandbox,
) -> None:
    hub, (member, leaver) = organization(sandbox, "capacity")
    hub.sweep()
    rejected_group(sandbox, join(sandbox, hub))
    rejected_group(sandbox, member, FAR)
    run = hub.deliver()
    assert (run.reasons, assumed(run), hub.queue.messages) == (["account-not-served"] * 2, [], [])

    # A narrower setting applies at once, before any sweep has changed the records.
    rejected_group(sandbox, leaver)
    run = sandbox.hub("capacity", accounts=member.id).deliver()
    assert (run.reasons, assumed(run)) == (["account-not-served"], [])
    assert run.calls.named("organizations:*") == []


def test_a_member_cannot_inject_an_action(sandbox: Sandbox) -> None:
    hub, (member, victim) = organization(sandbox, "capacity")
    rejected_group(sandbox, member)
    event = sandbox.events.one("UpdateNodegroupConfig")
    scale = {"action": "scale", "cluster": "prod", "nodegroup": "workers", "min": 2}
    for body in (
        event | {"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}},
        event | json.loads(sweep_message(sandbox, victim)),
        event | scale,
        scale | {"account": victim.id, "region": REGION},
        {"action": "sweep"},
    ):
        hub.queue.send(json.dumps(body))
    run = hub.poll()
    assert (run.reasons, run.calls, hub.queue.messages) == (["action-refused"] * 5, [], [])

    hub.queue.send(json.dumps(event | {"source": "mine", "detail-type": "x", "detail": scale}))
    assert hub.poll().reasons == ["unhandled-event"]


def test_a_bad_message_fails_alone_and_becomes_a_dead_letter(sandbox: Sandbox) -> None:
    hub, (member, _) = organization(sandbox, "capacity")
    group = rejected_group(sandbox, member)
    event = sandbox.events.one("UpdateNodegroupConfig")
    bad = [hub.queue.send(body) for body in ("not JSON", json.dumps(event | {"detail": {}}))]
    hub.queue.send(json.dumps(event))
    [run] = hub.poll().invocations
    assert run.reply == {"batchItemFailures": [{"itemIdentifier": each.id} for each in bad]}
    assert group.sizes == (1, 1, 3)
    for _ in range(MAX_RECEIVES):
        sandbox.clock.advance(VISIBILITY_TIMEOUT)
        hub.poll()
    assert hub.queue.dead_letters == bad


def test_a_throttled_accounts_message_is_delivered_again(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "capacity")
    groups = [rejected_group(sandbox, member) for member in members]
    sandbox.faults.throttle("eks:*", where=lambda call: call.caller.account == members[0].id)
    hub.deliver()
    assert ([each.sizes for each in groups], len(hub.queue.messages)) == ([(0, 0, 3), (1, 1, 3)], 1)
    sandbox.faults.clear()
    sandbox.clock.advance(VISIBILITY_TIMEOUT)
    hub.poll()
    assert (groups[0].sizes, hub.queue.messages) == ((1, 1, 3), [])


def test_a_slow_account_holds_up_neither_the_repair_nor_the_notice_of_another(
    sandbox: Sandbox,
) -> None:
    hub, members = organization(sandbox, "capacity")
    groups = [rejected_group(sandbox, member) for member in members]
    published, waits = threading.Event(), []

    def is_slow(call: Call) -> bool:
        return call.caller.account == members[0].id

    sandbox.faults.run("sns:Publish", lambda _: published.set())
    sandbox.faults.run("eks:*", lambda _: waits.append(published.wait(50)), where=is_slow)
    hub.deliver()
    assert (set(waits), [group.sizes for group in groups]) == ({True}, [(1, 1, 3)] * 2)


def test_a_backlog_of_sweeps_runs_once_for_each_member(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "launches")
    for minutes in (60, 1, 1):
        hub.function.sweep()
        sandbox.clock.advance(minutes=minutes)
    run = hub.poll(batch_size=1)
    assert assumed(run) == [member.id for member in members]
    assert (run.reasons, hub.queue.messages) == (["sweep-superseded"] * 4, [])

    # The member that has waited longest is queued first.
    hub.queue.send(sweep_message(sandbox, members[0]))
    hub.poll()
    hub.function.sweep()
    assert [message.group for message in hub.queue.messages] == [members[1].id, members[0].id]


def test_an_unreachable_account_gets_one_notice_and_healthy_ones_do_not_mask_it(
    sandbox: Sandbox,
) -> None:
    hub, (_, locked) = organization(sandbox, "launches", regions=BOTH)
    hub.sweep()
    lock_out(hub, locked)
    stale = []
    for _ in range(4):
        sandbox.clock.advance(minutes=59)
        stale.append(hub.sweep().metric("StaleSweeps"))
    assert (stale, hub.queue.messages) == ([0, 0, 0, 2], [])
    [notice] = sandbox.notices()
    assert notice.email.count(f"Account {locked.id} cannot be reached") == 1

    hub.enroll(locked)
    hub.sweep()
    assert hub.sweep().metric("StaleSweeps") == 0
    [notice] = sandbox.notices()
    assert f"Account {locked.id} can be reached again" in notice.email


def test_a_sweep_that_is_denied_its_reads_counts_as_stopped(sandbox: Sandbox) -> None:
    hub, (_, denied) = organization(sandbox, "launches")
    sandbox.faults.deny("autoscaling:*", where=lambda call: call.caller.account == denied.id)
    for _ in range(2):
        hub.sweep()
        sandbox.clock.advance(hours=2)
    assert hub.sweep().metric("StaleSweeps") == 1


def test_a_region_that_is_not_enabled_is_skipped_and_raises_no_alarm(sandbox: Sandbox) -> None:
    hub, (opted_in, _) = organization(sandbox, "volumes", regions="af-south-1")
    opted_in.regions.add("af-south-1")
    sandbox.make_in("af-south-1", opted_in.id).volume(tags=CLEANUP)
    hub.sweep()
    sandbox.clock.advance(hours=2)
    hub.sweep()
    sandbox.clock.advance(hours=2)
    run = hub.sweep()
    assert sorted(run.reasons) == ["grace-running", "region-not-enabled", "sweeps-queued"]
    assert (run.metric("StaleSweeps"), run.metric("Failed")) == (0, 0)


def test_if_the_accounts_cannot_be_listed_the_known_ones_are_still_swept(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "launches")
    hub.sweep()
    sandbox.faults.deny("organizations:*")
    run = hub.sweep()
    assert (assumed(run), run.metric("Failed")) == ([member.id for member in members], 1)
    # The alarm treats a missing value as a failure.
    assert "StaleSweeps" not in run.invocations[0].metrics[0]


def test_a_long_listing_keeps_to_the_rate_of_organizations(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "launches")
    for _ in range(8):
        sandbox.organization.add_unit(members[0].parent)
    limit = sandbox.faults.rate_limit("organizations:ListAccountsForParent", 8, 5)
    run = hub.function.sweep()
    assert (run.reasons, limit.fired) == (["sweeps-queued"], 0)
    assert len(run.calls.named("ListAccountsForParent")) == 18


def test_a_member_role_refuses_another_function(sandbox: Sandbox) -> None:
    _, members = organization(sandbox, "volumes", 1)
    other = sandbox.hub("launches", accounts=members[0].id, member_role="remediator-member-volumes")
    assert other.sweep().calls.named("sts:AssumeRole")[0].error == "AccessDenied"
