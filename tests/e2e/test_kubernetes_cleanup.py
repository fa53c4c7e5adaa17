"""The `volumes` function deletes volumes of Kubernetes only on evidence from real API servers."""

import subprocess

import pytest

from e2e.helpers.kubernetes import LIST, fill_first_page, kops_cluster, rows, scan
from e2e.helpers.orphans import TAG_AND_SNAPSHOT
from sandbox import CliRun, Invocation, Sandbox
from sandbox.kubernetes import csi_tags

CLEANUP = "remediator:cleanup"


def tagged(sandbox: Sandbox, value: str, *clusters: str, **tags: str) -> str:
    return sandbox.make.volume(tags={**csi_tags(*clusters), CLEANUP: value, **tags})


def sweep(sandbox: Sandbox) -> Invocation:
    return sandbox.function("volumes").sweep()


def end_grace_period(sandbox: Sandbox) -> Invocation:
    sandbox.clock.advance(days=7, hours=1)
    return sweep(sandbox)


def complete_snapshots(sandbox: Sandbox) -> Invocation:
    sandbox.snapshots.complete()
    return sweep(sandbox)


def survivors(sandbox: Sandbox) -> set[str]:
    """The volumes that are left after a whole grace period and a snapshot."""
    sweep(sandbox)
    end_grace_period(sandbox)
    complete_snapshots(sandbox)
    return set(sandbox.ebs.volumes)


def emails(sandbox: Sandbox) -> str:
    return " ".join(" ".join(notice.email for notice in sandbox.notices()).split())


@pytest.mark.parametrize("state", ["cluster-gone", "unreferenced"])
def test_the_fix_that_scan_prints_deletes_the_volume_and_undo_restores_it(
    sandbox: Sandbox, state: str
) -> None:
    sandbox.kubernetes.cluster("prod")
    tags = csi_tags("deleted" if state == "cluster-gone" else "prod")
    volume = sandbox.make.volume(tags=tags)
    found = scan(sandbox)
    assert (found.code, rows(found)[volume]["cleanup"]) == (1, "needs-tag")
    subprocess.run(["bash", "-c", found.outcome(volume)["fix"].partition(": ")[2]], check=True)
    assert rows(scan(sandbox))[volume]["cleanup"] == "allowed"

    (started,) = sandbox.function("volumes").deliver()
    assert started.outcome(volume)["reason"] == "grace-running"
    sandbox.function("volumes").sweep()
    assert f"state is {state}" in emails(sandbox)
    assert end_grace_period(sandbox).calls.writes.names == TAG_AND_SNAPSHOT
    deleted = complete_snapshots(sandbox).outcome(volume)
    assert (deleted["reason"], sandbox.ebs.volumes) == ("volume-deleted", {})

    assert sandbox.cli("undo", deleted["change_id"], "--yes").code == 0
    assert len(survivors(sandbox)) == 1


def test_each_value_deletes_only_the_states_that_it_names(sandbox: Sandbox) -> None:
    prod, kept = sandbox.kubernetes.cluster("prod"), set()
    for value in ("cluster-gone", " Unreferenced "):
        for phase in ("Bound", "Released"):
            kept.add(volume := tagged(sandbox, value, "deleted"))
            prod.persistent_volume(volume, phase)
        for protection in ("k8s.io/etcd/main", "remediator:keep", "AmazonECSManaged"):
            kept.add(tagged(sandbox, value, "deleted", **{protection: "x"}))
        tagged(sandbox, value, "deleted")
    kept |= {tagged(sandbox, "cluster-gone", "prod"), tagged(sandbox, "cluster-gone")}
    kept.add(tagged(sandbox, "cluster-gone", "deleted", KubernetesCluster="prod"))  # by Velero
    tagged(sandbox, "unreferenced", "prod")
    tagged(sandbox, "unreferenced")
    assert survivors(sandbox) == kept


def test_true_never_deletes_and_one_notice_names_the_two_values(sandbox: Sandbox) -> None:
    volume = tagged(sandbox, "true", "deleted")
    assert survivors(sandbox) == {volume}
    (notice,) = sandbox.notices()
    assert "Value=cluster-gone" in notice.email
    assert "Value=unreferenced" in notice.email
    assert not sandbox.calls.named("eks:*")


def test_a_misspelt_value_is_reported(sandbox: Sandbox) -> None:
    volume = tagged(sandbox, "cluster_gone", "deleted")
    outcome = sweep(sandbox).outcome(volume)
    assert (outcome["reason"], "cluster-gone" in outcome["fix"]) == ("bad-tag", True)


def test_a_static_persistent_volume_protects_a_volume_without_kubernetes_tags(
    sandbox: Sandbox,
) -> None:
    static, _ = (sandbox.make.volume(tags={CLEANUP: "true"}) for _ in range(2))
    untagged = sandbox.make.volume()
    prod = sandbox.kubernetes.cluster("prod")
    for volume in (static, untagged):
        prod.persistent_volume(volume)
    assert survivors(sandbox) == {static, untagged}
    assert emails(sandbox).count(f"PersistentVolume pv-{static} in the cluster prod") == 1
    found = scan(sandbox)
    assert (found.code, {row["cleanup"] for row in rows(found).values()}) == (0, {"never"})


@pytest.mark.parametrize("problem", ["kops at size 0", "private", "401", "403"])
def test_a_cluster_that_cannot_be_asked_keeps_every_volume_of_kubernetes_until_it_is_skipped(
    sandbox: Sandbox, problem: str
) -> None:
    if problem == "kops at size 0":
        kops_cluster(sandbox, "silent")
    elif problem == "private":
        sandbox.make.cluster("silent")
    elif problem == "401":
        sandbox.kubernetes.cluster("silent").access.clear()
    else:
        sandbox.kubernetes.cluster("silent").access["remediator-volumes"] = []
    others = {tagged(sandbox, value, "deleted") for value in ("cluster-gone", "unreferenced")}
    its_own = {tagged(sandbox, value, "silent") for value in ("cluster-gone", "unreferenced")}
    first = sweep(sandbox)
    assert first.error is None
    assert {first.outcome(volume)["reason"] for volume in others} == {"kubernetes-state-unknown"}
    assert emails(sandbox).count("The cluster silent cannot be asked") == 1
    sandbox.make.volume(tags={CLEANUP: "true"})
    assert survivors(sandbox) == others | its_own

    skipping = sandbox.function("volumes", skip_clusters="other, silent")
    for _ in range(3):
        skipping.sweep()
        sandbox.snapshots.complete()
        sandbox.clock.advance(days=7, hours=1)
    assert set(sandbox.ebs.volumes) == its_own


def test_scan_opt_in_and_explain_wait_for_the_same_clusters_as_the_function(
    sandbox: Sandbox,
) -> None:
    sandbox.kubernetes.cluster("green").access.clear()
    of_blue, static = sandbox.make.volume(tags=csi_tags("blue")), sandbox.make.volume()
    sandbox.make.instance(volumes={"/dev/sdf": static}, tags={"eks:cluster-name": "green"})
    sweep(sandbox)
    sandbox.make.detach(static)
    sweep(sandbox)

    def opt_in(*flags: str) -> CliRun:
        return sandbox.cli("opt-in", "--from", "-", *flags, stdin=f"{of_blue} {static}")

    assert {row["cleanup"] for row in rows(scan(sandbox)).values()} == {"never"}
    refused = opt_in("--yes")
    assert (refused.calls.writes, refused.stdout.count("cluster green could not")) == ([], 2)
    for volume in (of_blue, static):
        assert "--cluster-name green" in sandbox.cli("explain", volume).stdout

    skip = ("--skip-clusters", "green")
    assert {row["cleanup"] for row in rows(scan(sandbox, *skip)).values()} == {"needs-tag"}
    assert "To opt in: 2 volumes" in opt_in(*skip).stdout
    sandbox.function("volumes", skip_clusters="green").sweep()
    assert "Tagged 2 volumes" in opt_in("--yes").stdout
    assert "Would start the grace period" in sandbox.cli("explain", of_blue).stdout


def test_a_cluster_that_hangs_delays_the_deletion_of_any_volume(sandbox: Sandbox) -> None:
    sandbox.kubernetes.cluster("prod")
    volume = sandbox.make.volume(tags={CLEANUP: "true"})
    sweep(sandbox)
    end_grace_period(sandbox)
    sandbox.faults.hang(LIST, times=1)
    assert complete_snapshots(sandbox).outcome(volume)["reason"] == "clusters-unavailable"
    assert sweep(sandbox).outcome(volume)["reason"] == "volume-deleted"


def test_a_denied_read_of_eks_keeps_every_volume_and_says_why(sandbox: Sandbox) -> None:
    sandbox.faults.deny("eks:*")
    kept = {tagged(sandbox, value, "deleted") for value in ("cluster-gone", "unreferenced")}
    ordinary = sandbox.make.volume(tags={CLEANUP: "true"})
    first = sweep(sandbox)
    for volume in kept:
        assert "Allow eks:ListClusters" in first.outcome(volume)["fix"]
    assert "Allow eks:ListClusters" in emails(sandbox)
    assert survivors(sandbox) == {ordinary, *kept}


@pytest.mark.parametrize("write", ["ec2:CreateSnapshot", "ec2:DeleteVolume"])
@pytest.mark.parametrize("value", ["cluster-gone", "unreferenced", "true"])
def test_a_persistent_volume_that_appears_just_before_a_write_restarts_the_grace_period(
    sandbox: Sandbox, value: str, write: str
) -> None:
    green = sandbox.kubernetes.cluster("green")
    volume = sandbox.make.volume(tags={CLEANUP: value} | ({} if value == "true" else csi_tags("b")))
    sweep(sandbox)
    if write == "ec2:DeleteVolume":
        end_grace_period(sandbox)
    # The sweep has listed the cluster and planned the write by the time that it reads CloudTrail.
    move = sandbox.faults.run("LookupEvents", lambda _: green.persistent_volume(volume), nth=1)
    run = (
        end_grace_period(sandbox) if write == "ec2:CreateSnapshot" else complete_snapshots(sandbox)
    )
    tagging = ["ec2:CreateTags"] if write == "ec2:CreateSnapshot" else []
    assert (move.fired, run.calls.writes.names) == (1, [*tagging, "ec2:DeleteTags"])
    assert "cleanup-cancelled" in run.reasons

    green.delete_persistent_volume(volume)
    assert sweep(sandbox).outcome(volume)["reason"] == "grace-running"
    sandbox.clock.advance(days=6)
    assert sweep(sandbox).calls.writes.names == []
    assert survivors(sandbox) == set()


def test_an_expired_continue_token_does_not_hide_a_reference(sandbox: Sandbox) -> None:
    prod = sandbox.kubernetes.cluster("prod")
    fill_first_page(prod)
    used, unused = (tagged(sandbox, "unreferenced", "prod") for _ in range(2))
    prod.persistent_volume(used)
    expiry = sandbox.faults.run(LIST, lambda _: sandbox.kubernetes.expire_continue_tokens())
    assert survivors(sandbox) == {used, unused}
    expiry.remove()
    assert survivors(sandbox) == {used}


def test_a_sweep_lists_a_cluster_once_and_again_before_its_writes(sandbox: Sandbox) -> None:
    prod = sandbox.kubernetes.cluster("prod")
    sandbox.make.volume(tags=csi_tags("prod"))
    assert sweep(sandbox).calls.named("eks:*", "autoscaling:*") == []
    sandbox.home.page_size = 5
    for _ in range(12):
        tagged(sandbox, "unreferenced", "prod")
    sweep(sandbox)
    assert len(prod.requests) == 1
    assert sorted(end_grace_period(sandbox).calls.writes.names) == sorted(TAG_AND_SNAPSHOT * 12)
    assert len(prod.requests) == 1 + 2


def test_explain_gives_the_state(sandbox: Sandbox) -> None:
    prod = sandbox.kubernetes.cluster("prod")
    expected = {
        (bound := sandbox.make.volume(tags=csi_tags("prod"))): "referenced",
        (released := tagged(sandbox, "unreferenced", "prod")): "released",
        sandbox.make.volume(tags=csi_tags("deleted")): "cluster-gone",
        tagged(sandbox, "false", "deleted"): "cluster-gone",
        tagged(sandbox, "true", "prod"): "unreferenced",
    }
    prod.persistent_volume(bound)
    prod.persistent_volume(released, "Released")
    for volume, state in expected.items():
        assert f"Its Kubernetes state is {state}:" in sandbox.cli("explain", volume).stdout
    prod.access.clear()
    unknown = sandbox.cli("explain", bound, "--format", "json").outcome(bound)
    assert "state is unknown" in unknown["message"]
    assert "create-access-entry" in unknown["fix"]
