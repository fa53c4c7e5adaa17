"""The evidence in `remediator scan`: a volume's last use, other waste, and tags with no effect."""

import csv
import io
import json
import re
import subprocess
from datetime import timedelta

import pytest

from e2e.helpers.kubernetes import rows, scan
from sandbox import ACCOUNT, REGION, AwsError, CliRun, Json, Role, Sandbox, trust
from sandbox.kubernetes import csi_tags
from sandbox.service import tag_list

METRICS = "cloudwatch:GetMetricData"
SCHEDULE = {"remediator:schedule": "Mon-Fri 09:00-19:00 Asia/Tokyo"}


def ids(run: CliRun, field: str) -> list[str]:
    return [each["id"] for each in json.loads(run.stdout)[field]]


def leftover(sandbox: Sandbox, size: int = 100, account: str = ACCOUNT, **tags: str) -> str:
    """A completed snapshot of a deleted volume."""
    region = sandbox.region(REGION, account)
    volume = sandbox.make_in(REGION, account).volume(size)
    snapshot = str(region.call("ec2:CreateSnapshot", VolumeId=volume)["SnapshotId"])
    region.snapshots.complete()
    region.snapshots.all[snapshot]["Tags"] = tag_list(tags)
    region.call("ec2:DeleteVolume", VolumeId=volume)
    return snapshot


def test_the_last_use_needs_no_deployment_and_covers_terminations(sandbox: Sandbox) -> None:
    make, clock = sandbox.make, sandbox.clock
    terminated, detached, never = (make.volume() for _ in range(3))
    shared = make.volume(VolumeType="io2", Iops=100, MultiAttachEnabled=True)
    first = make.instance(volumes={"/dev/sdf": terminated, "/dev/sdg": shared})
    second = make.instance(volumes={"/dev/sdf": detached})
    clock.advance(days=20)
    make.terminate(first)
    day = clock.now().date().isoformat()
    clock.advance(days=40)
    make.detach(detached)
    clock.advance(days=1)

    sheet = sandbox.cli("scan", "--format", "csv", env={"REMEDIATOR_TABLE": None}).stdout
    fields = ("last_used", "unused_days", "last_instance")
    table = list(csv.DictReader(io.StringIO(sheet)))
    assert {row["id"]: tuple(row[key] for key in fields) for row in table} == {
        terminated: (day, "40", first),
        shared: (day, "40", first),
        detached: ((clock.now() - timedelta(days=1)).date().isoformat(), "0", second),
        never: ("", "61", ""),
    }
    assert all(row["creator"].endswith("assumed-role/admin/operator") for row in table)
    assert set(rows(scan(sandbox, "--unused-for", "30d"))) == {terminated, shared, never}


@pytest.mark.parametrize("fault", ["denied", "InternalError", "PartialData"])
def test_a_volume_whose_metrics_cannot_be_read_is_never_unused(
    sandbox: Sandbox, fault: str
) -> None:
    volume = sandbox.make.volume()
    sandbox.clock.advance(days=60)
    if fault == "denied":
        sandbox.faults.deny(METRICS)
    else:
        sandbox.home.metrics.statuses[volume] = fault
    run = scan(sandbox, "--unused-for", "30d")
    assert (run.code, rows(run)) == (2, {})
    assert METRICS in run.outcome()["message"]


def test_more_time_than_the_metrics_cover_is_refused(sandbox: Sandbox) -> None:
    run = scan(sandbox, "--unused-for", "500d")
    assert (run.code, run.calls.names) == (2, [])
    assert "only 454d" in run.stderr


def test_the_calls_for_3000_volumes_are_bounded(sandbox: Sandbox) -> None:
    largest = sandbox.make.volume(500)
    instance = sandbox.make.instance(volumes={"/dev/sdf": largest})
    sandbox.make.terminate(instance)
    sandbox.clock.advance(days=10)
    sandbox.cloudtrail.add_traffic(600, timedelta(days=1))
    now = sandbox.clock.now()
    days = {sandbox.make.volume(): n % 450 for n in range(2999)}
    for volume, age in days.items():
        end = now - timedelta(days=age)
        sandbox.home.metrics.add_use(volume, end - timedelta(days=2), end)
    run = scan(sandbox, "--only", "volumes")
    found = rows(run)
    assert {volume: found[volume]["last_used_at"][:10] for volume in days} == {
        volume: (now - timedelta(days=age)).date().isoformat() for volume, age in days.items()
    }
    assert found[largest]["last_instance"] == instance
    assert len(run.calls.named("cloudwatch:*")) <= 30
    assert len(run.calls.named("cloudtrail:*")) <= 20


def test_the_sandbox_has_the_limits_of_cloudwatch(sandbox: Sandbox) -> None:
    now, volume = sandbox.clock.now(), sandbox.make.volume()
    sandbox.home.metrics.add_use(volume, now - timedelta(days=500), now - timedelta(days=454))
    dimensions = [{"Name": "VolumeId", "Value": volume}]
    metric = {"Namespace": "AWS/EBS", "MetricName": "VolumeIdleTime", "Dimensions": dimensions}

    def read(count: int, period: int = 86_400) -> Json:
        stat = {"Metric": metric, "Period": period, "Stat": "Sum"}
        queries = [{"Id": f"v{n}", "MetricStat": stat} for n in range(count)]
        start = now - timedelta(days=500)
        return sandbox.call(METRICS, MetricDataQueries=queries, StartTime=start, EndTime=now)

    assert len(read(1)["MetricDataResults"][0]["Timestamps"]) == 2
    assert read(1, period=300)["MetricDataResults"][0]["Timestamps"] == []
    assert read(500)["MetricDataResults"][-1]["StatusCode"] == "PartialData"
    with pytest.raises(AwsError, match="500 members"):
        read(501)


def test_a_kubernetes_volume_is_known_by_its_claim_and_owned_by_its_team(sandbox: Sandbox) -> None:
    tags = csi_tags("old", claim="logs") | {"Team": "search", "Name": "dynamic-pvc-1"}
    volume = sandbox.make.volume(tags=tags | {"remediator:cleanup": "cluster-gone"})
    assert re.search(rf"{volume} +old/shop/logs +\S+ +search", scan(sandbox, form="text").stdout)
    function = sandbox.function("volumes")
    function.sweep()
    sandbox.clock.advance(days=7, hours=1)
    function.sweep()
    sandbox.snapshots.complete()
    function.sweep()
    for name in ("old/shop/logs", "dynamic-pvc-1"):
        assert f"{volume} (old/shop/logs)" in sandbox.cli("history", name).stdout


def test_only_snapshots_that_nothing_accounts_for_are_left_over(sandbox: Sandbox) -> None:
    make, snapshots = sandbox.make, sandbox.snapshots.all
    recycled, hidden = make.volume(tags={"remediator:recycle": "true"}), make.volume()
    for volume in (recycled, hidden):
        sandbox.call("ec2:CreateSnapshot", VolumeId=volume)
    sandbox.call("ec2:DeleteVolume", VolumeId=recycled)
    sandbox.ebs.volumes[hidden]["Operator"] = {"Managed": True, "HiddenByDefault": True}

    def mappings() -> list[Json]:
        ebs = {"SnapshotId": leftover(sandbox)}
        return [{"DeviceName": "/dev/xvda", "Ebs": {}}, {"DeviceName": "/dev/sdf", "Ebs": ebs}]

    make.image(BlockDeviceMappings=mappings(), State="disabled")
    make.launch_configuration(BlockDeviceMappings=mappings())
    template = make.template(BlockDeviceMappings=mappings())
    sandbox.call("ec2:CreateLaunchTemplateVersion", LaunchTemplateId=template)
    sandbox.call("ec2:CreateLaunchTemplateVersion", LaunchTemplateId=template)
    sandbox.home.templates.all[template]["DefaultVersionNumber"] = 2
    for key in ("aws:backup:source-resource", "velero.io/backup", "remediator:snapshot"):
        snapshots[leftover(sandbox)]["Tags"] = tag_list({key: "x"})
    snapshots[leftover(sandbox)]["VolumeId"] = "vol-ffffffff"
    large, older, small = leftover(sandbox, Name="<db>"), leftover(sandbox), leftover(sandbox, 10)
    snapshots[older].update(VolumeId=snapshots[large]["VolumeId"], FullSnapshotSizeInBytes=40 << 30)

    sandbox.home.page_size = 5
    run = scan(sandbox)
    assert (run.code, run.calls.writes) == (0, [])
    assert ids(run, "leftover_snapshots") == [large, older, small]
    assert json.loads(run.stdout)["leftover_snapshots_max_monthly_usd"] == 5.5
    text = scan(sandbox, "--all", form="text").stdout
    assert "Up to $5.50 a month for 3 leftover snapshots" in text
    assert re.search(rf"{large} .* \$5.00  <db>", text)
    assert "&lt;db&gt;" in scan(sandbox, form="html").stdout

    sandbox.faults.deny("ec2:DescribeImages")
    run = scan(sandbox)
    assert (run.code, ids(run, "leftover_snapshots")) == (2, [])


def test_the_nodes_of_a_deleted_cluster_are_named_and_the_fix_frees_its_volumes(
    sandbox: Sandbox,
) -> None:
    sandbox.home.pricing.hourly["m5.large"] = 0.1
    volume = sandbox.make.volume(tags=csi_tags("old"))
    tags = {"karpenter.sh/nodepool": "default", "kubernetes.io/cluster/old": "owned"}
    nodes = sorted(sandbox.make.instance(tags=tags) for _ in range(2))
    run = scan(sandbox)
    outcome = run.outcome("cluster/old")
    assert (outcome["reason"], ids(run, "leftover_instances")) == ("instances-left", nodes)
    assert all(part in outcome["message"] for part in (*nodes, "$146.00 a month"))
    assert "kubectl" not in run.stdout
    (command,) = re.findall(r"aws ec2 .*", outcome["fix"])
    subprocess.run(["bash", "-e", "-c", command], check=True, capture_output=True)
    assert scan(sandbox).outcome(volume)["reason"] == "cluster-gone"


def test_an_instance_of_a_cluster_that_may_be_alive_is_named_with_no_command_to_end_it(
    sandbox: Sandbox,
) -> None:
    instance = sandbox.make.instance(tags={"kubernetes.io/cluster/rancher": "owned"})
    run = scan(sandbox)
    assert (run.code, ids(run, "leftover_instances")) == (0, [])
    assert instance in run.outcome()["message"]
    assert "terminate" not in run.outcome()["fix"]


def test_a_schedule_on_an_instance_is_reported_and_its_copies_are_not(sandbox: Sandbox) -> None:
    make = sandbox.make
    copied = [{"ResourceType": kind, "Tags": tag_list(SCHEDULE)} for kind in ("instance", "volume")]
    make.asg("from-template", template=make.template(TagSpecifications=copied), tags=SCHEDULE)
    make.asg("web", tags=SCHEDULE)
    assert sum("remediator:schedule" in str(it) for it in sandbox.ec2.instances.values()) == 2
    instance = make.instance(tags=SCHEDULE)
    for run in (scan(sandbox), sandbox.cli("explain", instance, "--format", "json")):
        (found,) = (each for each in run.outcomes if each["reason"] == "tag-without-effect")
        assert (run.code, found["resource"].endswith(instance)) == (1, True)


def test_regions_that_a_policy_denies_are_one_finding_and_can_be_excluded(sandbox: Sandbox) -> None:
    volume = sandbox.make.volume()
    sandbox.faults.deny("*", where=lambda call: call.region != REGION)
    no_table = {"REMEDIATOR_TABLE": None}
    run = sandbox.cli("scan", "--all-regions", "--format", "json", env=no_table)
    assert (run.code, run.reasons) == (2, ["access-denied", "unattached-untagged"])
    denied = [place["region"] for place in run.outcomes[0]["places"]]
    assert sorted([*denied, REGION]) == json.loads(run.stdout)["regions"]

    flags = run.outcomes[0]["fix"].split()[-2:]
    run = sandbox.cli("scan", "--all-regions", *flags, env=no_table)
    assert (run.code, {call.region for call in run.calls}) == (1, {REGION})
    assert f"needs-person {volume}" in run.stdout
    assert "leaves no region" in sandbox.cli("scan", "--exclude-region", REGION).stderr


def test_an_organization_gets_the_same_evidence(sandbox: Sandbox) -> None:
    account = sandbox.organization.add_account()
    account.roles["audit"] = Role(trust(f"arn:aws:iam::{ACCOUNT}:role/admin"), may_write=False)
    make, snapshot = sandbox.make_in(REGION, account.id), leftover(sandbox, account=account.id)
    volume = make.volume(1000, VolumeType="gp2")
    instance = make.instance(volumes={"/dev/sdf": volume})
    make.terminate(instance)
    flags = ("--org", "--role", "audit", "--all-regions", "--exclude-region", "eu-west-1")
    run = sandbox.cli("scan", *flags, "--format", "json", env={"REMEDIATOR_TABLE": None})
    report = json.loads(run.stdout)
    (left,), (gp2,), row = report["leftover_snapshots"], report["gp2_volumes"], rows(run)[volume]
    assert (left["id"], left["account"], left["max_monthly_usd"]) == (snapshot, account.id, 5.0)
    assert (gp2["id"], gp2["estimated_monthly_saving_usd"]) == (volume, 15.0)
    assert (row["last_instance"], row["unused_since"]) == (instance, row["last_used_at"])
    assert "eu-west-1" not in {call.region for call in run.calls}
