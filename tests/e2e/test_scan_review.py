"""`remediator scan` over many volumes: the summary, the filters, the CSV and the prices."""

import csv
import io
import json

import pytest

from sandbox import ACCOUNT, REGION, CliRun, Sandbox


def scan(sandbox: Sandbox, *flags: str, form: str = "json") -> CliRun:
    return sandbox.cli("scan", "--format", form, *flags)


def costs(run: CliRun) -> dict[str, float]:
    rows = json.loads(run.stdout)["unattached_volumes"]
    return {row["id"]: row["estimated_monthly_usd"] for row in rows}


def test_many_volumes_are_summarized_and_all_lists_them(sandbox: Sandbox) -> None:
    made = [sandbox.make.volume(10, tags={"Name": f"data-{n}"}) for n in range(120)]
    sandbox.make.volume(100, tags={"remediator:cleanup": "true"})
    sandbox.make.volume(50, tags={"remediator:keep": "true"})
    sandbox.clock.advance(days=30, hours=1)
    text = scan(sandbox, form="text").stdout
    assert len(text.splitlines()) < 100
    assert "$8.00 already opted in (1 volume), $96.00 needs a tag (120 volumes), $4.00 kept" in text
    assert all(part in text for part in ("120 findings (unattached-untagged)", "data-", "30d"))
    everything = scan(sandbox, "--all", form="text").stdout
    assert all(f"needs-person {volume}" in everything for volume in made)
    assert scan(sandbox).reasons.count("unattached-untagged") == 120
    page = scan(sandbox, form="html").stdout
    assert page.count("<article") < 10
    assert all(volume in page for volume in made)


def test_filters_select_volumes_and_their_findings(sandbox: Sandbox) -> None:
    old = sandbox.make.volume(tags={"Owner": "Data", "env": "dev"})
    sandbox.make.nodegroup(tags={"remediator:schedule": "sometimes"})
    sandbox.clock.advance(days=91)
    new = {sandbox.make.volume(tags={"Owner": "data", "env": "prod"}) for _ in range(2)}
    sandbox.make.volume()
    for flags, expected in [
        (("--older-than", "90d"), {old}),
        (("--owner", "DATA"), {old, *new}),
        (("--owner", "data", "--tag", "env=prod"), new),
    ]:
        run = scan(sandbox, *flags)
        assert (set(costs(run)), len(run.outcomes)) == (expected, len(expected))
        assert {row["owner"] for row in json.loads(run.stdout)["unattached_volumes"]} == {"data"}
    only = scan(sandbox, "--only", "capacity")
    assert (only.reasons, only.calls.named("ec2:DescribeVolumes")) == (["bad-tag"], [])
    assert scan(sandbox, "--only", "capacity", "--owner", "data").code == 2


def test_without_metrics_the_last_use_comes_from_the_records(sandbox: Sandbox) -> None:
    volume = sandbox.make.volume()
    instance = sandbox.make.instance(
        volumes={"/dev/sdf": volume}, tags={"remediator:cleanup": "true"}
    )
    sandbox.function("volumes").sweep()
    sandbox.make.terminate(instance)
    sandbox.function("volumes").sweep()
    day = sandbox.clock.now().date().isoformat()
    sandbox.clock.advance(days=3)
    sandbox.faults.deny("cloudwatch:*")
    sandbox.faults.deny("cloudtrail:*")
    (row,) = csv.DictReader(io.StringIO(scan(sandbox, form="csv").stdout))
    assert (row["id"], row["last_used"]) == (volume, day)


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", ' =HYPERLINK("a","b")'])
def test_a_name_that_looks_like_a_formula_stays_text(sandbox: Sandbox, name: str) -> None:
    sandbox.make.volume(tags={"Name": name})
    (row,) = csv.DictReader(io.StringIO(scan(sandbox, form="csv").stdout))
    assert (row["name"], row["account"], row["region"]) == (f"'{name}", ACCOUNT, REGION)


def test_each_region_has_its_own_prices(sandbox: Sandbox) -> None:
    sandbox.home.pricing.factors["eu-west-1"] = 2
    abroad = sandbox.make_in("eu-west-1")
    expected = {
        sandbox.make.volume(100): 8.0,
        abroad.volume(100, Iops=4000, Throughput=250): 36.0,
        abroad.volume(1000, VolumeType="io2", Iops=66_000): 2 * 3741.0,
    }
    run = scan(sandbox, "--region", f"{REGION},eu-west-1")
    assert costs(run) == expected
    assert "built-in" not in json.loads(run.stdout)["price_basis"]


@pytest.mark.parametrize("fault", ["deny", "hang"])
def test_without_the_price_list_the_built_in_table_is_used(sandbox: Sandbox, fault: str) -> None:
    sandbox.home.pricing.factors[REGION] = 2
    volume = sandbox.make.volume(100)
    getattr(sandbox.faults, fault)("pricing:GetProducts")
    run = scan(sandbox)
    assert (run.code, costs(run)) == (1, {volume: 8.0})
    assert "built-in table" in json.loads(run.stdout)["price_basis"]
