"""`remediator scan` over an account that has one of each fault."""

import json
import re
import threading
from html.parser import HTMLParser

import pytest

from sandbox import CliRun, Json, Sandbox

HOSTILE = "</pre><script>alert(1)</script><img src=x onerror=alert(2)>\"'\x9b2J"
TWO_REGIONS = ("--region", "us-east-1", "--region", "eu-west-1")


def scan(sandbox: Sandbox, *flags: str, table: str | None = None, form: str = "json") -> CliRun:
    return sandbox.cli("scan", "--format", form, *flags, env={"REMEDIATOR_TABLE": table})


def volumes(run: CliRun) -> dict[str, Json]:
    return {it["id"]: it for it in json.loads(run.stdout)["unattached_volumes"]}


def neglect(sandbox: Sandbox) -> dict[str, tuple[str, str]]:
    """Makes the faults. Returns each resource with the status and the reason that it should get."""
    make, abroad = sandbox.make, sandbox.make_in("eu-west-1")
    attached = make.volume(20)
    make.instance(volumes={"/dev/sdf": attached})
    make.scheduled_action(make.asg("batch"), "stop", "0 19 * * *", (0, 0, 0))
    make.asg("masters", (0, 0, 1), template=make.template("m3.medium"), zones="d")
    make.nodegroup("web", tags={"remediator:schedule": "sometimes"})
    return {
        make.volume(500, tags={"Team": "data"}): ("needs-person", "unattached-untagged"),
        abroad.volume(100, VolumeType="gp2"): ("needs-person", "unattached-untagged"),
        make.volume(50, tags={"remediator:cleanup": "true"}): ("planned", "grace-running"),
        make.volume(30, tags={"k8s.io/etcd/main": "a/a"}): ("skipped", "other-owner"),
        attached: ("skipped", "will-be-orphaned"),
        make.instance(tags={"remediator:kep": "true"}): ("needs-person", "misspelt-tag"),
        "/batch": ("needs-person", "stop-without-start"),
        "/masters": ("needs-person", "launch-tag-missing"),
        "prod/web": ("needs-person", "bad-tag"),
    }


def test_each_fault_is_listed_with_its_fix_and_only_reads_are_made(sandbox: Sandbox) -> None:
    expected = neglect(sandbox)
    run = scan(sandbox, *TWO_REGIONS, table=sandbox.table)
    run_without_table = scan(sandbox, *TWO_REGIONS)
    for resource, verdict in expected.items():
        for outcome in (run.outcome(resource), run_without_table.outcome(resource)):
            assert (outcome["status"], outcome["reason"]) == verdict
            assert outcome["status"] == "skipped" or outcome["fix"]
    assert (run.code, len(run_without_table.outcomes)) == (1, len(expected))
    assert all(
        re.match(r"\w+:(Describe|List|Get|BatchGet|Query|Lookup)", n) for n in run.calls.names
    )
    assert not run_without_table.calls.named("dynamodb:*")


def test_unattached_volumes_have_an_owner_a_cost_and_a_verdict(sandbox: Sandbox) -> None:
    neglect(sandbox)
    run = scan(sandbox, *TWO_REGIONS)
    fields = ("region", "owner", "gib", "estimated_monthly_usd", "cleanup")
    assert [tuple(it[key] for key in fields) for it in volumes(run).values()] == [
        ("us-east-1", "data", 500, 40.0, "needs-tag"),
        ("eu-west-1", None, 100, 10.0, "needs-tag"),
        ("us-east-1", None, 50, 4.0, "allowed"),
        ("us-east-1", "etcd", 30, 2.4, "never"),
    ]
    assert "estimate" in json.loads(run.stdout)["price_basis"]


def test_a_healthy_account_passes(sandbox: Sandbox) -> None:
    sandbox.make.instance(volumes={"/dev/sdf": 8})
    sandbox.make.nodegroup()
    run = scan(sandbox, form="text")
    assert run.code == 0
    assert run.stdout.startswith("No findings in 1 region")


def test_a_misspelt_key_is_found_once_on_every_kind_of_resource(sandbox: Sandbox) -> None:
    make, tags = sandbox.make, {"remediater:keep": "true"}
    cluster, group = make.cluster(tags=tags), make.nodegroup(tags=tags)
    made = [
        make.volume(tags=tags),
        make.instance(tags=tags),
        make.asg(tags=tags),
        cluster,
        group.arn,
    ]
    found = [it for it in scan(sandbox).outcomes if it["reason"] == "misspelt-tag"]
    assert [sum(it["resource"].endswith(name) for it in found) for name in made] == [1] * 5
    assert {it["fix"] for it in found} == {'Rename it to "remediator:keep".'}


def test_with_the_table_it_plans_with_the_deployed_settings_and_records(sandbox: Sandbox) -> None:
    volume = sandbox.make.volume(tags={"remediator:cleanup": "true"})
    sandbox.function("volumes", grace="1d").sweep()
    sandbox.clock.advance(days=2)
    records = sandbox.records()
    deployed = scan(sandbox, table=sandbox.table).outcome(volume)
    assert (deployed["status"], deployed["reason"]) == ("planned", "snapshot-started")
    assert scan(sandbox).outcome(volume)["reason"] == "grace-running"
    assert sandbox.records() == records


def test_a_table_that_only_some_regions_have_is_no_failure(sandbox: Sandbox) -> None:
    run = scan(sandbox, *TWO_REGIONS, table=sandbox.table)
    outcome = run.outcome()
    assert (run.code, outcome["reason"], outcome["region"]) == (0, "no-table-here", "eu-west-1")


def test_a_table_that_cannot_be_read_is_a_failure_and_the_account_is_still_shown(
    sandbox: Sandbox,
) -> None:
    volume = sandbox.make.volume()
    missing = scan(sandbox, table="mistyped")
    sandbox.faults.deny("dynamodb:*")
    for run in (missing, scan(sandbox, table=sandbox.table)):
        assert (run.code, list(volumes(run))) == (2, [volume])
        assert "as if nothing were recorded" in run.outcome(":root")["message"]


def test_all_regions_needs_no_region_and_shows_its_progress(sandbox: Sandbox) -> None:
    made = {sandbox.make_in(name).volume() for name in ("ap-northeast-1", "eu-west-1")}
    unset = dict.fromkeys(["AWS_REGION", "AWS_DEFAULT_REGION", "REMEDIATOR_TABLE"])
    run = sandbox.cli("scan", "--all-regions", "--format", "json", env=unset)
    assert (run.code, set(volumes(run))) == (1, made)
    assert f"(1 of {len(json.loads(run.stdout)['regions'])} done)" in run.stderr


def test_regions_are_scanned_side_by_side(sandbox: Sandbox) -> None:
    both = threading.Barrier(2, timeout=10)
    hook = sandbox.faults.run("eks:ListClusters", lambda _: both.wait())
    assert (scan(sandbox, *TWO_REGIONS).code, hook.fired) == (0, 2)


@pytest.mark.parametrize(
    "operation",
    [
        "eks:ListClusters",
        "ec2:DescribeInstances",
        "autoscaling:DescribeAutoScalingGroups",
        "cloudtrail:LookupEvents",
    ],
)
def test_a_denied_read_is_named_and_the_rest_is_shown(sandbox: Sandbox, operation: str) -> None:
    neglect(sandbox)
    sandbox.faults.deny(operation)
    run = scan(sandbox, *TWO_REGIONS)
    failed = [it for it in run.outcomes if it["status"] == "failed"]
    assert run.code == 2
    assert failed
    assert all(operation in it["message"] for it in failed)
    assert len(volumes(run)) == 4
    assert run.reasons.count("unattached-untagged") == 2
    for form in ("text", "html"):
        assert "This scan is incomplete" in scan(sandbox, form=form).stdout


def test_without_the_list_of_regions_the_one_at_hand_is_scanned(sandbox: Sandbox) -> None:
    volume = sandbox.make.volume()
    sandbox.faults.deny("ec2:DescribeRegions")
    run = scan(sandbox, "--all-regions")
    assert (run.code, list(volumes(run))) == (2, [volume])


def test_a_zone_is_not_taken_for_a_region(sandbox: Sandbox) -> None:
    run = scan(sandbox, "--region", "us-east-1a")
    assert (run.code, run.calls.names) == (2, [])
    assert "expected a region such as us-east-1" in run.stderr


def test_hostile_tags_stay_text_and_the_page_loads_nothing(sandbox: Sandbox) -> None:
    tags = {"Owner": HOSTILE, "remediator:cleanup": HOSTILE, f"remediator:{HOSTILE}": "x"}
    sandbox.make.volume(tags=tags)
    elements: list[tuple[str, set[str]]] = []

    class Reader(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            elements.append((tag, {name for name, _ in attrs}))

    page = scan(sandbox, form="html").stdout
    Reader().feed(page)
    assert "&lt;script&gt;alert(1)" in page
    assert not {tag for tag, _ in elements} & {"script", "img", "link", "iframe"}
    assert not set().union(*(names for _, names in elements)) & {"src", "href", "onerror"}
    forced = sandbox.cli("scan", env={"CLICOLOR_FORCE": "1"}).stdout
    assert "\x1b[" in forced
    assert "\x9b" not in forced + page
