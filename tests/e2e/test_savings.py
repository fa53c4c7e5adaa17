"""`remediator savings`, and the prices in notices and launch repairs."""

import csv
import io
import json

from e2e.helpers.capacity import CLOSING, OPENING, TAGS, sweep
from e2e.helpers.hub import cli, delete_orphans, organization
from e2e.helpers.launches import master, on_failure
from e2e.helpers.orphans import CLEANUP, due
from e2e.helpers.undo import delete
from sandbox import REGION, Json, Sandbox


def savings(sandbox: Sandbox, *flags: str) -> Json:
    run = sandbox.cli("savings", "--format", "json", *flags)
    assert (run.code, run.calls.writes) == (0, [])
    return dict(json.loads(run.stdout))


def test_a_months_deletions_count_unless_they_were_undone(sandbox: Sandbox) -> None:
    sandbox.clock.set("2027-01-13T03:00Z")
    function, (undone, *_) = due(sandbox, 3)
    function.sweep()
    sandbox.snapshots.complete()
    function.sweep()
    assert sandbox.cli("undo", undone, "--yes").code == 0
    sandbox.clock.set("2027-02-15T00:00Z")
    january = savings(sandbox, "--month", "2027-01")
    assert january["volumes"] == {"deleted": 2, "gib": 16, "monthly_usd": 1.28, "unpriced": 0}
    february = savings(sandbox)
    assert (february["volumes"]["deleted"], february["snapshots"]["max_usd"]) == (0, 0.6)
    assert february["total"] == {"saved_usd": 0.64, "cost_usd": 0.6, "net_usd": 0.04}
    running = round(january["total"]["net_usd"] + 0.04, 2)
    assert (february["running_total"]["net_usd"], february["forecast"]) == (running, None)
    rows = csv.DictReader(io.StringIO(sandbox.cli("savings", "--format", "csv").stdout))
    by_month = [(row["month"], row["estimated_monthly_usd"]) for row in rows]
    assert by_month == [("2027-01", "1.28"), ("2027-02", "0.00")]
    for form in ("text", "html"):
        page = sandbox.cli("savings", "--format", form).stdout
        assert all(part in page for part in ("Estimated savings in 2027-02", "$1.28", "-$0.60"))
    assert "<figure" in page
    assert "<figure" not in sandbox.cli("savings", "--month", "2027-01", "--format", "html").stdout


def test_a_restore_without_the_table_and_a_cancelled_deletion_only_cost(sandbox: Sandbox) -> None:
    """Each snapshot is at most $25 a month, and exists for a quarter of February."""
    sandbox.clock.set("2027-02-01T00:00Z")
    delete(sandbox, recycle_bin=False)
    run = sandbox.cli("undo", *sandbox.snapshots.all, "--yes", "--table", "none")
    assert (run.code, "warning" in run.stderr) == (0, False)
    kept = sandbox.make.volume(500, tags=CLEANUP | {"Team": "=data"})
    function = sandbox.function("volumes", grace="1h", recycle_bin_days=0)
    for _ in range(2):
        function.sweep()
        sandbox.clock.advance(hours=2)
    sandbox.make.tag(kept, {"remediator:keep": "true"})
    sandbox.snapshots.complete()
    function.sweep()
    sandbox.clock.set("2027-02-08T03:00Z")
    assert savings(sandbox)["total"] == {"saved_usd": 0, "cost_usd": 12.5, "net_usd": -12.5}
    page = sandbox.cli("savings", "--by", "tag:team", "--format", "csv").stdout
    rows = [(row["key"], float(row["net_usd"])) for row in csv.DictReader(io.StringIO(page))]
    assert rows == [("'=data", -6.21), ("a b", -6.29)]


def test_observe_mode_gives_a_forecast(sandbox: Sandbox) -> None:
    sandbox.make.volume(100, tags=CLEANUP)
    sandbox.make.volume(100)
    sandbox.make.asg(sizes=(1, 2, 3), tags=TAGS, template=sandbox.make.template("m5.large"))
    sandbox.home.pricing.hourly["m5.large"] = 0.1
    for job in ("volumes", "capacity"):
        sandbox.function(job, mode="observe").sweep()
    report, nodes = savings(sandbox), round(2 * 118 * 365 / 12 / 7 * 0.1, 2)
    assert (report["total"]["net_usd"], report["forecast"]["monthly_usd"]) == (0, 8 + nodes)
    assert "$110.55 a month is the forecast" in sandbox.cli("savings").stdout


def test_instances_count_until_somebody_starts_their_group(sandbox: Sandbox) -> None:
    policy = {
        "LaunchTemplateSpecification": {"LaunchTemplateId": sandbox.make.template()},
        "Overrides": [{"InstanceType": "m5.4xlarge", "WeightedCapacity": "8"}],
    }
    tags = TAGS | {"Team": "web"}
    sandbox.make.asg(sizes=(0, 16, 16), tags=tags, MixedInstancesPolicy={"LaunchTemplate": policy})
    for time in ("13T12:00", CLOSING):
        sweep(sandbox, time)
    sandbox.clock.advance(hours=10)
    (team,) = savings(sandbox, "--by", "tag:Team")["groups"]
    assert (team["key"], team["nodes"]["hours_asleep"]) == ("web", 2 * 10)

    sandbox.call("autoscaling:SetDesiredCapacity", AutoScalingGroupName="web", DesiredCapacity=8)
    sandbox.clock.advance(days=14)
    nodes = savings(sandbox)["nodes"]
    assert (nodes["hours_asleep"], nodes["sleeps_without_end"]) == (0, 1)


def test_recycle_bin_costs_a_volumes_price_until_its_restore_or_its_exit(sandbox: Sandbox) -> None:
    """Each volume is $80 a month, and is deleted three days before January ends."""
    sandbox.clock.set("2027-01-21T23:00Z")
    restored, _ = (sandbox.make.volume(1000, tags=CLEANUP) for _ in range(2))
    function = sandbox.function("volumes")
    for time in ("21T23:00", "28T23:30", "29T00:00"):
        sandbox.clock.set(f"2027-01-{time}Z")
        sandbox.snapshots.complete()
        function.sweep()
    sandbox.clock.set("2027-01-30T00:00Z")
    assert savings(sandbox)["recycle_bin"] == {"count": 2, "usd": round(80 * 2 / 31, 2)}
    assert sandbox.cli("undo", restored, "--yes").code == 0

    sandbox.clock.set("2027-02-20T00:00Z")
    january, february = savings(sandbox, "--month", "2027-01"), savings(sandbox)
    assert january["recycle_bin"] == {"count": 2, "usd": round(80 * (1 + 3) / 31, 2)}
    assert february["recycle_bin"] == {"count": 1, "usd": round(80 * 4 / 28, 2)}
    rows = csv.DictReader(io.StringIO(sandbox.cli("savings", "--format", "csv").stdout))
    assert [row["recycle_bin_usd"] for row in rows] == ["10.32", "11.43"]
    for form in ("text", "html"):
        page = sandbox.cli("savings", "--format", form).stdout
        assert all(part in page for part in ("1 volume in Recycle Bin", "$10.32", "$11.43"))


def test_a_deletion_without_recycle_bin_has_no_cost_there(sandbox: Sandbox) -> None:
    delete(sandbox, recycle_bin=False)
    sandbox.clock.advance(days=3)
    report = savings(sandbox)
    assert (report["volumes"]["deleted"], report["recycle_bin"]) == (1, {"count": 0, "usd": 0})


def test_node_hours_have_the_price_of_the_groups_type(sandbox: Sandbox) -> None:
    sandbox.make.nodegroup(sizes=(2, 3, 4), tags=TAGS, instanceTypes=["m5.large"])
    sandbox.make.asg(sizes=(1, 2, 3), tags=TAGS, template=sandbox.make.template("m5.large"))
    for time in ("13T12:00", CLOSING, OPENING):
        sweep(sandbox, time)
    unpriced = savings(sandbox)
    assert unpriced["nodes"]["unpriced_hours"] == 5 * 14
    assert "no price for m5.large" in unpriced["notes"][0]
    sandbox.home.pricing.hourly["m5.large"] = 0.1
    nodes = savings(sandbox)["nodes"]
    assert (nodes["hours_asleep"], nodes["on_demand_usd"]) == (5 * 14, 7.0)


def test_a_hub_prices_and_reports_each_account(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "volumes")
    for member in members * 4:
        sandbox.make_in(REGION, member.id).volume(100, tags=CLEANUP)
    delete_orphans(sandbox, hub, members)
    for first in sandbox.notices()[:2]:
        assert str(first.subject).startswith("4 volumes (400 GiB, $32.00 a month) will be deleted")
        assert f"# Use credentials for account {first.attributes['account']}" in first.email
    report = savings(sandbox)
    assert [each["volumes"]["deleted"] for each in report["accounts"]] == [4, 4]
    for form in ("text", "json", "csv", "html"):
        page = sandbox.cli("savings", "--by", "account", "--format", form).stdout
        assert all(member.id in page and member.name in page for member in members)
    one = json.loads(cli(sandbox, "savings", "--account", members[0].id).stdout)
    assert (report["volumes"]["monthly_usd"], one["volumes"]["monthly_usd"]) == (64.0, 32.0)


def test_a_digest_has_the_regions_prices_which_a_warm_function_reads_once(sandbox: Sandbox) -> None:
    sandbox.home.pricing.factors[REGION] = 2
    calls = []
    with sandbox.function("volumes").warm() as process:
        for _ in range(2):
            for _ in range(4):
                sandbox.make.volume(100, tags=CLEANUP)
            calls.append(len(process.invoke({"action": "sweep"}, 60).calls.named("pricing:*")))
            (notice,) = sandbox.notices()
            assert str(notice.subject).startswith("4 volumes (400 GiB, $64.00 a month) will be")
    assert calls == [4, 0]


def test_a_launch_repair_states_the_price_change(sandbox: Sandbox) -> None:
    sandbox.home.pricing.hourly |= {"m3.medium": 0.067, "c4.large": 0.1}
    master(sandbox)
    message = on_failure(sandbox).outcomes[0]["message"]
    assert "c4.large is $0.1 an hour, and of m3.medium $0.067 (+49%)" in message
