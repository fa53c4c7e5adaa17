"""The `capacity` binary repairs what EKS rejects."""

import itertools
import json
from datetime import timedelta

import pytest

from demo.scenes.capacity import NODE_GROUP
from e2e.helpers.capacity import rejected, stopped
from sandbox import Sandbox
from sandbox.builders import Sizes
from sandbox.programs import ROOT

REPAIR = {"remediator:capacity": "repair"}
REPAIRED = [("done", "sizes-repaired")]
UPDATE = "eks:UpdateNodegroupConfig"
EVENTS = ROOT / "events/capacity"


def test_a_failed_terraform_apply_passes_after_the_repair(sandbox: Sandbox) -> None:
    sandbox.make.cluster(tags=REPAIR)
    terraform, subnets = sandbox.terraform(NODE_GROUP), sandbox.make.subnets()
    terraform.apply(subnets=subnets)
    group = sandbox.make.existing_nodegroup("prod", "workers")
    sandbox.make.scheduled_action(group.asg, "stop", "0 10 * * *", (0, 0, 0))
    sandbox.scheduled_actions.fire(group.asg, "stop")

    failed = terraform.apply(check=False, subnets=subnets)
    assert failed.code == 1
    assert "Minimum capacity 1 can't be greater than desired size 0" in failed.output

    run = sandbox.function("capacity").invoke(sandbox.events.one("UpdateNodegroupConfig"))
    assert (run.verdicts, run.calls.writes.names) == (REPAIRED, [UPDATE])
    assert "plan again" in run.outcome()["fix"]
    assert group.sizes == (1, 1, 3)
    assert terraform.apply(subnets=subnets).code == 0
    assert terraform.plan(subnets=subnets).code == 0


@pytest.mark.parametrize(
    ("live", "tags", "asked", "expected"),
    [
        ((0, 0, 0), {**REPAIR, "remediator:desired": "2"}, (1, 0, 3), (1, 2, 3)),
        ((1, 1, 1), REPAIR, (2, 1, 2), (2, 2, 2)),
        ((1, 6, 8), {"Remediator:Capacity": "Repair-And-Shrink"}, (1, 6, 4), (1, 4, 4)),
        ((1, 1, 5), REPAIR, (3, None, None), (3, 3, 5)),
    ],
)
def test_the_sizes_are_put_in_order_in_one_call(
    sandbox: Sandbox, live: Sizes, tags: dict[str, str], asked: Sizes, expected: Sizes
) -> None:
    group = sandbox.make.nodegroup(sizes=live, tags=tags)
    run = sandbox.function("capacity").invoke(rejected(sandbox, group, *asked))
    assert (run.verdicts, run.calls.writes.names, group.sizes) == (REPAIRED, [UPDATE], expected)
    assert run.outcome()["resource"] == group.arn
    assert len(sandbox.notices()) == 1


def test_the_other_form_of_the_cloudtrail_record_is_read_too(sandbox: Sandbox) -> None:
    sandbox.cloudtrail.eks_cluster_key = "clusterName"
    sandbox.cloudtrail.eks_message_in = "errorMessage"
    _, event = stopped(sandbox)
    assert sandbox.function("capacity").invoke(event).verdicts == REPAIRED


def test_each_sample_event_does_what_its_name_says(sandbox: Sandbox) -> None:
    # The group must stop before the time of the sample rejection, or that is a later change.
    sandbox.clock.advance(minutes=-10)
    group = sandbox.make.nodegroup(sizes=(0, 0, 0), tags=REPAIR)
    sandbox.clock.advance(minutes=10)
    for name, sizes in [("sweep", (0, 0, 0)), ("update-rejected", (1, 1, 3)), ("scale", (1, 2, 3))]:
        run = sandbox.function("capacity").invoke(json.loads((EVENTS / f"{name}.json").read_text()))
        assert (run.error, group.sizes) == (None, sizes)


def test_a_group_with_no_tag_costs_at_most_three_calls(sandbox: Sandbox) -> None:
    group = sandbox.make.nodegroup(sizes=(0, 0, 0))
    run = sandbox.function("capacity").invoke(rejected(sandbox, group, 1, 0, 3))
    assert run.verdicts == [("skipped", "not-opted-in")]
    assert "cluster_tags" in run.outcome()["fix"]
    assert len(run.calls) <= 3


def test_observe_mode_changes_nothing(sandbox: Sandbox) -> None:
    _, event = stopped(sandbox)
    run = sandbox.function("capacity", mode="observe").invoke(event)
    assert (run.verdicts, run.calls.writes) == ([("planned", "sizes-repaired")], [])


def test_a_malformed_event_names_its_path_and_makes_no_call(sandbox: Sandbox) -> None:
    _, event = stopped(sandbox)
    event["detail"]["requestParameters"]["scalingConfig"]["minSize"] = "one"
    run = sandbox.function("capacity").invoke(event)
    assert run.error is not None
    assert "$.detail.requestParameters.scalingConfig.minSize" in run.error["errorMessage"]
    assert run.calls == []


def test_two_deliveries_at_once_and_a_third_make_one_update(sandbox: Sandbox) -> None:
    group, event = stopped(sandbox)
    function = sandbox.function("capacity")
    runs = [*function.together(event, event), function.invoke(event)]
    assert [name for run in runs for name in run.calls.writes.names] == [UPDATE]
    assert group.sizes == (1, 1, 3)


def test_the_desired_size_comes_from_the_asg_while_eks_lags(sandbox: Sandbox) -> None:
    group = sandbox.make.nodegroup(sizes=(1, 1, 5), tags=REPAIR)
    event = rejected(sandbox, group, 2, 1, 8)
    sandbox.eks.lag = timedelta(minutes=5)
    group.resize_asg(1, 4, 5)
    sandbox.function("capacity").invoke(event)
    assert sandbox.autoscaling.sizes(group.asg) == (2, 4, 8)


def test_a_later_update_of_the_bounds_is_not_overruled(sandbox: Sandbox) -> None:
    group, event = stopped(sandbox)
    sandbox.home.page_size = 1
    for sizes in [(0, 0, 1), (0, 0, 9)]:
        group.update(*sizes)
    run = sandbox.function("capacity").invoke(event)
    assert (run.verdicts, run.calls.writes) == ([("skipped", "request-superseded")], [])


def test_sweeps_wait_for_a_busy_group_and_follow_the_update(sandbox: Sandbox) -> None:
    group, event = stopped(sandbox)
    function = sandbox.function("capacity")
    sandbox.faults.fail(UPDATE, "ResourceInUseException", status=409, times=1)
    assert function.invoke(event).verdicts == [("waiting", "group-busy")]
    sandbox.eks.set_status("prod", "workers", "UPDATING")
    assert function.sweep().verdicts == [("waiting", "group-busy")]
    sandbox.eks.set_status("prod", "workers", "ACTIVE")
    sandbox.eks.hold_updates = True
    assert function.sweep().verdicts == [("waiting", "update-in-progress")]
    sandbox.eks.finish_updates()
    assert (function.sweep().verdicts, group.sizes) == (REPAIRED, (1, 1, 3))
    assert function.sweep().verdicts == []


def test_a_failed_update_of_a_degraded_group_gives_its_causes(sandbox: Sandbox) -> None:
    _, event = stopped(sandbox)
    sandbox.eks.set_status("prod", "workers", "DEGRADED", AsgInstanceLaunchFailures="No capacity")
    sandbox.eks.hold_updates = True
    function = sandbox.function("capacity")
    function.invoke(event)
    sandbox.eks.finish_updates("Failed", "Nodes did not join")
    outcome = function.sweep().outcome()
    assert (outcome["status"], outcome["reason"]) == ("failed", "update-failed")
    assert "Nodes did not join" in outcome["message"]
    assert "AsgInstanceLaunchFailures: No capacity" in outcome["message"]


def test_the_sweep_finds_a_rejection_whose_event_was_lost(sandbox: Sandbox) -> None:
    for cluster, name in itertools.product("abc", "xyz"):
        sandbox.make.nodegroup(name, (0, 0, 1), cluster=cluster)
    group, _ = stopped(sandbox)
    sandbox.home.page_size = 2
    assert (sandbox.function("capacity").sweep().verdicts, group.sizes) == (REPAIRED, (1, 1, 3))


def test_a_repair_is_made_with_a_third_of_calls_throttled(sandbox: Sandbox) -> None:
    group, event = stopped(sandbox)
    throttle = sandbox.faults.throttle(fraction=1 / 3)
    function = sandbox.function("capacity")
    function.invoke(event)
    function.sweep()
    assert throttle.fired
    assert group.sizes == (1, 1, 3)


def test_a_kill_at_each_call_in_turn_ends_in_the_same_one_update(sandbox: Sandbox) -> None:
    for nth in itertools.count(1):
        sandbox.reset()
        group, event = stopped(sandbox)
        function = sandbox.function("capacity")
        kill = sandbox.faults.kill(nth=nth, when="after")
        function.invoke(event)
        sandbox.faults.clear()
        sandbox.clock.advance(minutes=6)
        function.sweep()
        updates = sandbox.calls.by("capacity").writes.names
        assert (updates, group.sizes) == ([UPDATE], (1, 1, 3)), f"killed at call {nth}"
        history = json.loads(sandbox.cli("history", "--format", "json").stdout)["changes"]
        assert [change["state"] for change in history].count("done") == 1
        assert sandbox.notices()
        if not kill.fired:
            break
    assert nth > 10
