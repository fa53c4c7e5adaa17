"""Three weeks of one organization with every feature on, starting from release 28a190e's records.

People run only commands from the manual and from their notices. The messages are left in
`messages.txt`, in the test's temporary directory.
"""

import csv
import io
import json
import re
import shlex
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from e2e.helpers.hub import CLEANUP
from e2e.helpers.launches import EPHEMERAL, KOPS, REPAIR
from e2e.helpers.weeks import HOUR, Nodes, Weeks, tokyo
from sandbox import ACCOUNT, REGION, AwsError, CliRun, Role, Sandbox, kops, trust
from sandbox.calls import JOBS
from sandbox.hub import member_role
from sandbox.karpenter import Karpenter
from sandbox.kubernetes import csi_tags
from sandbox.ssm import MEMBER_DOCUMENT, reports
from upgrade.helpers import upgrade
from upgrade.states import SCHEDULE
from upgrade.states_28a190e import member_paused_asleep

MAX_MESSAGES = 19
READER = "remediator-member-read-only"
HOLIDAY = date(2027, 1, 18)
TABLE = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/remediator"
#: Dollars for an instance-hour, and for a GiB-month of gp3 and of a snapshot.
NODE_PRICE, VOLUME_PRICE, SNAPSHOT_PRICE = 0.1, 0.08, 0.05


@dataclass
class Person:
    sandbox: Sandbox
    account: str

    def run(self, command: str, stdin: str = "", codes: tuple[int, ...] = (0,)) -> CliRun:
        table = {} if self.account == ACCOUNT else {"REMEDIATOR_TABLE": TABLE}
        program, *arguments = shlex.split(command)
        run = self.sandbox.cli(*arguments, stdin=stdin, env=table, account=self.account)
        assert (program, run.code in codes) == ("remediator", True), run.stdout + run.stderr
        return run


def printed(text: str, subcommand: str) -> str:
    [command] = set(re.findall(f"remediator {subcommand} [^\n`]*", text))
    return command


def months(start: datetime, end: datetime) -> float:
    """The period as a share of January's hours, plus its share of February's."""
    february = datetime(2027, 2, 1, tzinfo=UTC)
    before, after = min(end, february) - start, end - max(start, february)
    return max(before / timedelta(31), 0) + max(after / timedelta(28), 0)


def test_three_weeks_with_every_feature(sandbox: Sandbox, tmp_path: Path) -> None:
    # The earlier release has put the shop's web servers to sleep, and the account is paused.
    shop_id = upgrade(sandbox, "28a190e", member_paused_asleep)
    shop_account = sandbox.organization.accounts[shop_id]
    search_account = sandbox.organization.add_account("search", shop_account.parent)
    settings = {"accounts": shop_account.parent, "team_access": "true"}
    hubs = {job: sandbox.hub(job, filesystem_document=MEMBER_DOCUMENT, **settings) for job in JOBS}
    for hub in hubs.values():
        hub.enroll(shop_account, search_account)
    for account in (shop_account, search_account):
        account.roles[READER] = Role(trust(f"arn:aws:iam::{ACCOUNT}:role/admin"), may_write=False)
    ids = (ACCOUNT, shop_id, search_account.id)
    operator, shop_team, search_team = (Person(sandbox, each) for each in ids)
    shop, search = (sandbox.region(REGION, each) for each in ids[1:])
    in_shop, in_search = (sandbox.make_in(REGION, each) for each in ids[1:])
    sandbox.home.pricing.hourly = {"m5.large": NODE_PRICE, "t3.medium": NODE_PRICE}

    # The shop has a cluster that cannot be asked, a database, and leftover volumes.
    legacy_arn = in_shop.cluster("legacy", SCHEDULE)
    legacy = in_shop.nodegroup(sizes=(2, 2, 4), cluster="legacy")
    claimed = in_shop.volume(20, tags=csi_tags("legacy") | {"remediator:cleanup": "unreferenced"})
    database = in_shop.instance(tags={"Name": "db"}, volumes={"/dev/sdf": 8})
    shop.ssm.agents[database] = reports(16)
    disk = shop.ec2.volumes_of(database)["/dev/sdf"]
    backlog = {in_shop.volume(10 * n, tags={"Name": f"old-{n}"}): 10 * n for n in range(1, 33)}
    for volume in backlog:
        shop.ebs.volumes[volume]["CreateTime"] -= timedelta(days=100)
    unmarked, kept, restored, *deleted = backlog

    # The search team has a cluster with Karpenter, and a volume that the cluster still refers to.
    cluster = sandbox.kubernetes.cluster("prod", search_account.id)
    cluster.access[member_role("capacity")] = ["remediator-capacity"]
    cluster.access[member_role("volumes")] = ["remediator"]
    in_search.tag(cluster.arn, SCHEDULE | {"remediator:karpenter": "drain"})
    workers = in_search.nodegroup(sizes=(1, 2, 3))
    karpenter = Karpenter(cluster, in_search, tmp_path)
    karpenter.add_pool("default", {"limits": {"cpu": "100"}}, nodes=4)
    karpenter.reconcile()
    pools = karpenter.specs()
    referenced = in_search.volume(50, tags=CLEANUP)
    cluster.persistent_volume(referenced)

    def instances(account: str, asg: str) -> list[str]:
        group = sandbox.region(REGION, account).autoscaling.groups[asg]
        return [each["InstanceId"] for each in group["Instances"]]

    nodes = {
        "web": Nodes(3, lambda: len(instances(shop_id, "web"))),
        "legacy": Nodes(2, lambda: len(instances(shop_id, legacy.asg))),
        "workers": Nodes(2, lambda: len(instances(search_account.id, workers.asg))),
        "karpenter": Nodes(4, lambda: len(karpenter.instances())),
    }
    nodes["web"].hours_stopped = 3 * (sandbox.clock.now() - tokyo("01-13 19:01")) / HOUR
    weeks = Weeks(
        sandbox,
        hubs,
        karpenter,
        lambda: instances(search_account.id, workers.asg),
        nodes,
        [HOLIDAY],
        tmp_path / "messages.txt",
    )

    # After the upgrade, `doctor` shows the pause and the command that ends it.
    weeks.until("01-13 19:15", *JOBS)
    operator.run(printed(operator.run("remediator doctor", codes=(1,)).stdout, "resume"))

    # The shop reviews its volumes, marks all but one, and then keeps another.
    weeks.until("01-14 10:00")
    scan = shop_team.run("remediator scan --unused-for 30d --format csv", codes=(0, 1))
    rows = list(csv.DictReader(io.StringIO(scan.stdout)))
    assert {row["id"] for row in rows} == set(backlog)
    marked = io.StringIO()
    writer = csv.DictWriter(marked, rows[0])
    writer.writeheader()
    writer.writerows(row | {"delete": "" if row["id"] == unmarked else "yes"} for row in rows)
    shop_team.run("remediator opt-in --from - --yes", marked.getvalue())
    weeks.settle()
    weeks.hourly(1, "volumes")
    announcement = weeks.last_email("will be deleted on 21 Jan")
    assert "The cluster legacy could not be asked" in announcement
    assert "skip_clusters" in weeks.last_email("legacy lacks Kubernetes evidence")
    shop_team.run(printed(announcement, "keep").replace("VOLUME_ID", kept))
    weeks.settle()

    # Monday is a holiday.
    weeks.until("01-15 11:00")
    closed = {"remediator:closed": str(HOLIDAY)}
    for make, resource in ((in_shop, "web"), (in_shop, legacy_arn), (in_search, cluster.arn)):
        make.tag(resource, closed)
    weeks.until("01-15 11:05", "capacity")
    weeks.until("01-18 12:00")
    assert [it.running() for it in nodes.values()] == [0, 0, 0, 0]

    # An apply at night is rejected. The repair lets the next one pass, and the group sleeps again.
    weeks.until("01-19 22:00")
    with pytest.raises(AwsError):
        workers.update(1, 0, 3)
    weeks.settle()
    assert workers.sizes == (1, 2, 3)
    workers.update(1, 2, 3)
    weeks.until("01-19 22:05", "capacity")
    weeks.until("01-19 23:05", "capacity")
    assert workers.sizes == (0, 0, 3)

    # The shop pauses the cleanup over the day on which it is due.
    weeks.until("01-20 12:00", "volumes")
    shop_team.run("remediator pause --job volumes --why audit")
    # Further sweeps repeat no message.
    weeks.until("01-21 08:30")
    weeks.hourly(12, *JOBS)
    weeks.until("01-22 10:00")
    assert set(backlog) <= set(shop.ebs.volumes)
    paused = weeks.last_email("because of a pause")
    assert (paused.count("Paused since"), paused.count("\n    vol-")) == (1, len(deleted))
    shop_team.run(printed(paused, "resume"))
    weeks.hourly(4, "volumes")
    assert set(backlog) & set(shop.ebs.volumes) == {unmarked, kept}

    # One of the deleted volumes was needed after all.
    weeks.until("01-25 10:00")
    deletion = weeks.last_email("were deleted")
    shop_team.run(printed(deletion, "undo").replace("VOLUME_ID", restored) + " --yes")
    restored_at = sandbox.clock.now()

    # The database gets a larger disk.
    weeks.until("01-26 10:00")
    in_shop.tag(database, {"remediator:size:sdf": "16", "remediator:filesystem": "grow"})
    weeks.settle()
    weeks.until("01-26 10:10")
    shop.ebs.move_modification(disk)
    weeks.settle()
    weeks.hourly(1, "volumes")
    assert "The file system now has" in weeks.last_email("has a larger file system")

    # A kops master cannot launch. Its owner makes the edit that the notice asks for.
    weeks.until("01-27 10:00")
    image = in_search.image(ena=False)
    template = in_search.template("m3.medium", image=image, BlockDeviceMappings=EPHEMERAL)
    labels = REPAIR | KOPS | {"k8s.io/role/master": "1"}
    master = in_search.asg("master", (1, 1, 1), template=template, tags=labels, zones=["d"])
    weeks.settle()
    weeks.hourly(1, "launches")
    assert len(instances(search_account.id, master)) == 1
    assert "kops edit ig master-us-east-1d" in weeks.last_email("needs an edit")
    explain = "remediator explain master --format json"
    fixes = [it.get("fix", "") for it in search_team.run(explain, codes=(1,)).outcomes]
    [edit] = [fix for fix in fixes if "kops update" in fix]
    kops.update(search, master, template, {"minSize": 1, "maxSize": 1} | kops.printed_spec(edit))
    weeks.hourly(1, "launches")
    search_team.run(explain)

    # The search team works late, and extends its hold when it is warned. A pipeline cuts no hold.
    weeks.until("01-28 20:00")
    search_team.run("remediator wake prod --for 2h")
    weeks.settle()
    weeks.until("01-28 20:05", "capacity")
    search_team.run("remediator wake prod --for 1h")
    weeks.until("01-28 21:10", "capacity")
    weeks.until("01-28 21:50", "capacity")
    search_team.run(printed(weeks.last_email("prod/workers"), "wake"))
    weeks.until("01-28 22:05", "capacity")
    weeks.until("01-28 22:10", "capacity")
    assert (nodes["workers"].running(), nodes["karpenter"].running()) == (2, 4)
    for late in ("01-28 23:55", "01-29 00:00"):
        weeks.until(late, "capacity")
    assert (nodes["workers"].running(), nodes["karpenter"].running()) == (0, 0)

    weeks.until("02-03 12:00", *JOBS)
    report = json.loads(operator.run(f"remediator savings --role {READER} --format json").stdout)
    now = sandbox.clock.now()

    # Nothing was lost.
    assert {unmarked, kept, restored, claimed, disk} <= set(shop.ebs.volumes)
    assert (referenced in search.ebs.volumes, karpenter.specs()) == (True, pools)
    assert not set(deleted) & set(shop.ebs.volumes)
    assert {it["State"] for volume in deleted for it in shop.snapshots.of(volume)} == {"completed"}
    assert [len(shop.snapshots.of(volume)) for volume in deleted] == [1] * len(deleted)
    assert (shop.autoscaling.sizes("web"), legacy.sizes) == ((2, 3, 5), (2, 2, 4))
    assert (workers.sizes, shop.ebs.volumes[disk]["Size"]) == ((1, 2, 3), 16)

    # The savings are those that the sandbox has seen.
    hours = sum(it.hours_stopped for it in nodes.values())
    assert sum(it["nodes"]["hours_asleep"] for it in report["months"]) == pytest.approx(
        hours, abs=1
    )
    deleted_at = {it.params["VolumeId"]: it.time for it in sandbox.calls.named("ec2:DeleteVolume")}
    saved, cost = hours * NODE_PRICE, 0.0
    for volume, at in deleted_at.items():
        in_bin = months(at, restored_at if volume == restored else at + timedelta(7))
        saved += backlog[volume] * VOLUME_PRICE * months(at, now) * (volume != restored)
        cost += backlog[volume] * (VOLUME_PRICE * in_bin + SNAPSHOT_PRICE * months(at, now))
    total = report["running_total"]
    assert (total["saved_usd"], total["cost_usd"]) == pytest.approx((saved, cost), abs=0.15)

    assert len(weeks.mail) <= MAX_MESSAGES, [it.subject for it in weeks.mail]
