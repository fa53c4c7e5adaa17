"""Karpenter's nodes at night, against a real API server with the shipped ClusterRole."""

import shlex
from pathlib import Path

import pytest

from e2e.helpers.capacity import CLOSING, OPENING, TAGS, sweep
from e2e.helpers.hub import cli, organization
from sandbox import ACCOUNT, REGION, Json, Sandbox
from sandbox.calls import USER
from sandbox.hub import member_role
from sandbox.karpenter import Karpenter, manifest

DRAIN = {**TAGS, "remediator:karpenter": "drain"}
LIMITS = {"limits": {"cpu": "100"}}


def install(sandbox: Sandbox, directory: Path, account: str = ACCOUNT) -> Karpenter:
    """A cluster with no node group, and a pool with two nodes."""
    cluster, make = sandbox.kubernetes.cluster(account=account), sandbox.make_in(REGION, account)
    make.tag(cluster.arn, DRAIN)
    karpenter = Karpenter(cluster, make, directory)
    karpenter.add_pool("default", LIMITS, nodes=2)
    karpenter.reconcile()
    return karpenter


@pytest.fixture
def karpenter(sandbox: Sandbox, tmp_path: Path) -> Karpenter:
    return install(sandbox, tmp_path)


def run_printed_kubectl(karpenter: Karpenter, outcome: Json) -> None:
    [command] = [line for line in outcome["fix"].splitlines() if line.startswith("kubectl")]
    karpenter.kubectl(*shlex.split(command)[1:])


def test_a_night_with_a_blocked_drain_and_an_apply(sandbox: Sandbox, karpenter: Karpenter) -> None:
    group = sandbox.make.nodegroup()
    karpenter.add_pool("static", {"replicas": 1})
    karpenter.add_pool("capped", {"limits": {"pods": "50"}})
    karpenter.add_pool("built-in", {}, labels={"app.kubernetes.io/managed-by": "eks"})
    karpenter.add_pool("kept", {}, labels={"remediator/keep": "true"})
    karpenter.reconcile()
    before, (blocked, kept) = karpenter.specs(), karpenter.instances("default")
    karpenter.blocked.add(blocked)
    sandbox.make.tag(kept, {"remediator:keep": ""})
    assert "schedule-found" in sweep(sandbox).reasons
    assert (
        "drains the NodePools capped, default and static" in sandbox.cli("explain", "prod").stdout
    )

    assert sweep(sandbox, CLOSING).reasons.count("karpenter-nodes-draining") == 3
    karpenter.reconcile()
    staying = [*karpenter.instances("built-in"), blocked, kept, *karpenter.instances("kept")]
    assert (karpenter.instances(), len(staying), group.sizes) == (staying, 4, (1, 1, 3))

    # An apply keeps a key that its manifest lacks, and puts back one that it has.
    pools = [manifest(name, before[name]) for name in ("default", "capped")]
    karpenter.kubectl(
        "apply", "-f", "-", stdin={"apiVersion": "v1", "kind": "List", "items": pools}
    )
    assert karpenter.specs()["default"] == {"limits": {"cpu": "100", "pods": 0}}
    karpenter.reconcile()
    assert "woken-by-others" in sweep(sandbox, "13T19:05").reasons
    late = sweep(sandbox, "13T19:31")
    assert (late.reasons, group.sizes) == (["drain-blocked", "put-to-sleep"], (0, 0, 3))
    assert f"node-{blocked}" in late.outcomes[0]["message"]
    assert "disruption budget" in late.outcomes[0]["message"]
    assert len(karpenter.instances("capped")) == 1

    assert sweep(sandbox, OPENING).reasons.count("node-pool-restored") == 2
    assert (karpenter.specs(), group.sizes) == (before, (1, 1, 3))
    # The restore leaves no field that a server-side apply would conflict with.
    changed = manifest("static", {"replicas": 1, "limits": {"nodes": 9}})
    karpenter.kubectl("apply", "--server-side", "-f", "-", stdin=changed)


def test_a_pool_that_cannot_be_restored_gets_a_command_that_works(
    sandbox: Sandbox, karpenter: Karpenter
) -> None:
    sweep(sandbox)
    assert ("done", "cluster-listed") in [
        (it["status"], it["reason"])
        for it in cli(sandbox, "doctor").outcomes
        if it["job"] == "capacity"
    ]
    sweep(sandbox, CLOSING)
    assert "patch nodepools.karpenter.sh default" in sandbox.cli("pause").stdout
    sandbox.cli("resume")
    del karpenter.cluster.access["remediator-capacity"]
    denied, overdue = sweep(sandbox, OPENING).outcomes
    assert (denied["reason"], overdue["reason"]) == ("pools-not-accessible", "wake-overdue")
    assert "create-access-entry" in denied["fix"]
    assert {"pools-not-accessible", "asleep"} <= set(cli(sandbox, "doctor").reasons)
    run_printed_kubectl(karpenter, overdue)
    assert karpenter.specs() == {"default": LIMITS}


def test_sleep_waits_for_the_drain_and_wake_needs_no_record(
    sandbox: Sandbox, karpenter: Karpenter
) -> None:
    group = sandbox.make.nodegroup()
    sweep(sandbox)
    assert (cli(sandbox, "sleep", "prod").reasons[0], len(karpenter.instances())) == (
        "node-pool-limited",
        2,
    )
    with karpenter.running():
        slept = cli(sandbox, "sleep", "prod", "--yes")
    assert slept.reasons == ["node-pool-limited", "karpenter-nodes-draining", "put-to-sleep"]
    assert (karpenter.instances(), group.sizes) == ([], (0, 0, 3))

    key = {"pk": {"S": f"capacity#{ACCOUNT}#{REGION}#pools"}, "sk": {"S": karpenter.cluster.arn}}
    deleted = sandbox.client("dynamodb").delete_item(
        TableName=sandbox.table, Key=key, ReturnValues="ALL_OLD"
    )
    assert deleted["Attributes"]
    woken = cli(sandbox, "wake", "prod")
    assert (woken.code, sorted(woken.reasons)) == (0, ["node-pool-restored", "woken"])
    karpenter.reconcile()
    assert (karpenter.specs(), len(karpenter.instances())) == ({"default": LIMITS}, 2)
    assert "Drain 2 nodes of the NodePool default" in sandbox.cli("history", "prod").stdout


def test_terminate_ends_what_the_drain_leaves_although_the_controller_runs_on_fargate(
    sandbox: Sandbox, karpenter: Karpenter
) -> None:
    sandbox.make.tag(karpenter.cluster.arn, {"remediator:karpenter": "terminate"})
    sandbox.eks.fargate_profiles["prod"] = ["karpenter"]
    karpenter.blocked.update(nodes := karpenter.instances())
    sandbox.ec2.get(nodes[0])["DisableApiTermination"] = True
    sweep(sandbox)
    sweep(sandbox, CLOSING)
    sandbox.clock.advance(minutes=31)
    run = sandbox.function("capacity", karpenter_termination="true").sweep()
    assert run.verdicts == [("done", "karpenter-nodes-terminated")]
    assert [sandbox.ec2.get(it)["State"]["Name"] == "running" for it in nodes] == [True, False]

    # The user's credentials need no access to the cluster, because the function continues the wake.
    del karpenter.cluster.access[USER.role]
    assert cli(sandbox, "wake", "prod").reasons == ["hold-set", "karpenter-waiting"]
    assert sweep(sandbox, "13T19:40").reasons == ["node-pool-restored"]

    karpenter.uninstall()
    assert "Install Karpenter 1.0" in sweep(sandbox, "13T19:45").outcome()["fix"]


def test_a_hub_drains_a_members_cluster_and_restores_it_when_the_member_leaves(
    sandbox: Sandbox, tmp_path: Path
) -> None:
    hub, [member] = organization(sandbox, "capacity", 1)
    karpenter = install(sandbox, tmp_path, member.id)
    karpenter.cluster.access[member_role("capacity")] = ["remediator-capacity"]
    for time in ("12:00", "19:00"):
        sandbox.clock.set(f"2027-01-13T{time}:01+09:00")
        hub.sweep()
    karpenter.reconcile()
    assert karpenter.instances() == []
    assert f"# Use credentials for account {member.id}" in sandbox.cli("doctor", "--all").stdout

    # While the cluster refuses the hub, the account must not look as if it could be removed.
    hub.function.env["REMEDIATOR_ACCOUNTS"] = sandbox.organization.add_unit()
    access = karpenter.cluster.access.pop(member_role("capacity"))
    sandbox.clock.advance(minutes=5)
    hub.sweep()
    assert "asleep-not-served" in sandbox.notices()[-1].email
    refused = cli(sandbox, "forget", "--account", member.id)
    assert (refused.code, refused.reasons) == (1, ["asleep-not-served"])

    karpenter.cluster.access[member_role("capacity")] = access
    sandbox.clock.advance(minutes=5)
    hub.sweep()
    assert karpenter.specs() == {"default": LIMITS}
