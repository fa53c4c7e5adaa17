"""`remediator opt-in` and `remediator keep`, with nothing deployed."""

import re

import pytest

from e2e.helpers.resizes import WITH_INSTANCE, Disk
from sandbox import ACCOUNT, REGION, CliRun, Role, Sandbox, trust
from sandbox.kubernetes import csi_tags
from sandbox.service import tags_of

CLEANUP, KEEP = "remediator:cleanup", "remediator:keep"
NO_TABLE = {"REMEDIATOR_TABLE": None}
MISSING = "vol-0123456789abcdef0"


def opt_in(sandbox: Sandbox, content: str | bytes, *flags: str) -> CliRun:
    return sandbox.cli("opt-in", "--from", "-", *flags, stdin=content, env=NO_TABLE)


def tag(
    sandbox: Sandbox, volume: str, key: str = CLEANUP, place: tuple[str, str] = (REGION, ACCOUNT)
) -> str | None:
    return tags_of(sandbox.region(*place).ebs.volumes[volume]).get(key)


def test_the_marked_rows_of_the_csv_are_tagged_in_batches(sandbox: Sandbox) -> None:
    needed, *made = [sandbox.make.volume(10) for _ in range(251)]
    header, *rows = sandbox.cli("scan", "--format", "csv", env=NO_TABLE).stdout.splitlines()
    marked = (row if needed in row else row + "x" for row in rows)
    sheet = "\r\n".join([header, *marked]).encode("utf-8-sig")
    asked = opt_in(sandbox, sheet)
    assert (asked.code, asked.calls.writes) == (1, [])
    assert all(it in asked.stdout for it in ("250 volumes, 2.4 TiB", "$200.00", "drift", "--yes"))
    run = opt_in(sandbox, sheet, "--yes")
    assert (run.code, run.calls.writes.names) == (0, ["ec2:CreateTags"] * 2)
    assert ({tag(sandbox, volume) for volume in made}, tag(sandbox, needed)) == ({"true"}, None)
    assert not run.calls.named("dynamodb:*")
    assert opt_in(sandbox, sheet, "--yes").calls.writes == []


def test_only_marked_rows_are_tagged_and_the_prompt_names_the_largest(sandbox: Sandbox) -> None:
    marks = ["yes", "X", "TRUE", "", "keep", "no", "maybe"]
    made = {
        mark: sandbox.make.volume(10 + n, tags={"Name": f"data-{n}"})
        for n, mark in enumerate(marks)
    }
    unreviewed = sandbox.cli("scan", "--format", "csv", env=NO_TABLE).stdout
    nothing = opt_in(sandbox, unreviewed, "--yes")
    assert (nothing.code, nothing.calls.writes, "--all-rows" in nothing.stdout) == (1, [], True)

    sheet = "id,delete\n" + "".join(f"{volume},{mark}\n" for mark, volume in made.items())
    run = opt_in(sandbox, sheet, "--yes")
    assert [mark for mark in marks if tag(sandbox, made[mark])] == marks[:3]
    assert re.findall(r"GiB  (data-\d)", run.stdout) == ["data-2", "data-1", "data-0"]
    assert (run.code, 'says "maybe"' in run.stdout, "Left out 1 row" in run.stdout) == (
        0,
        True,
        True,
    )
    opt_in(sandbox, sheet, "--yes", "--all-rows")
    assert [mark for mark in marks if tag(sandbox, made[mark])] == marks[:4]


def test_an_existing_cleanup_tag_is_never_changed(sandbox: Sandbox) -> None:
    values = ("true", "with-instance", "false", "cluster-gone", "flase")
    made = [sandbox.make.volume(tags=csi_tags() | {CLEANUP: value}) for value in values]
    made.append(sandbox.make.volume(tags={"remediator:clenaup": "false"}))
    run = opt_in(sandbox, "\n".join(made), "--yes", "--format", "json")
    assert (len(run.outcomes), run.calls.writes) == (len(made), [])


def test_nothing_is_tagged_while_eks_cannot_be_read(sandbox: Sandbox) -> None:
    sandbox.faults.deny("eks:ListClusters")
    run = opt_in(sandbox, sandbox.make.volume(), "--yes")
    assert (run.code, run.calls.writes, "eks:ListClusters" in run.stdout) == (1, [], True)


def test_each_volume_gets_its_own_value_or_a_reason(sandbox: Sandbox) -> None:
    make = sandbox.make
    attached, of_deleted_cluster = make.volume(), make.volume(tags=csi_tags("deleted"))
    make.instance(volumes={"/dev/sdf": attached})
    expected = {
        attached: "not-tagged",
        MISSING: "gone",
        make.volume(tags={KEEP: ""}): "kept",
        make.volume(tags={CLEANUP: "false"}): "kept",
        make.volume(tags={"k8s.io/etcd/main": "a/a"}): "other-owner",
        make.volume(tags={CLEANUP: "yes"}): "already-tagged",
        of_deleted_cluster: "volume-tagged",
    }
    run = opt_in(sandbox, "\n".join(expected), "--yes", "--format", "json")
    assert {volume: run.outcome(volume)["reason"] for volume in expected} == expected
    assert [call.params["Resources"] for call in run.calls.writes] == [[of_deleted_cluster]]
    assert (run.code, tag(sandbox, of_deleted_cluster)) == (0, "cluster-gone")


def test_a_row_that_cannot_be_read_stops_everything(sandbox: Sandbox) -> None:
    run = opt_in(sandbox, f"id,name\n{sandbox.make.volume()},a\nvol-12,b\n", "--yes")
    assert (run.code, run.calls.writes) == (2, [])
    assert re.search(r'nothing was tagged.*line 3: "vol-12"', run.stderr, re.DOTALL)


def test_a_volume_that_is_deleted_meanwhile_does_not_stop_its_batch(sandbox: Sandbox) -> None:
    deleted, other = sandbox.make.volume(), sandbox.make.volume()
    sandbox.faults.run(
        "ec2:CreateTags", lambda _: sandbox.home.call("ec2:DeleteVolume", VolumeId=deleted), times=1
    )
    run = opt_in(sandbox, f"{deleted} {other}", "--yes")
    assert (run.code, tag(sandbox, other)) == (0, "true")


def test_a_denial_is_a_failure(sandbox: Sandbox) -> None:
    sandbox.faults.deny("ec2:CreateTags")
    run = opt_in(sandbox, sandbox.make.volume(), "--yes")
    assert (run.code, "ec2:CreateTags" in run.stdout, "Tagged 0" in run.stdout) == (2, True, True)


def test_an_organizations_csv_needs_a_role_and_survives_rounded_ids(sandbox: Sandbox) -> None:
    member = sandbox.organization.add_account()
    member.roles["operator"] = Role(trust(f"arn:aws:iam::{ACCOUNT}:role/admin"))
    place = ("eu-west-1", member.id)
    own, theirs = sandbox.make.volume(), sandbox.make_in(*place).volume()
    flags = ("--org", "--role", "operator", "--region", f"{REGION},eu-west-1", "--format", "csv")
    sheet = sandbox.cli("scan", *flags, env=NO_TABLE).stdout
    sheet = re.sub(r",(\d{12}),", lambda found: f",{int(found[1]):.5E},", sheet)
    refused = opt_in(sandbox, sheet, "--yes", "--all-rows")
    assert (refused.code, refused.calls.writes, "--role" in refused.stderr) == (2, [], True)
    assert opt_in(sandbox, sheet, "--yes", "--all-rows", "--role", "operator").code == 0
    assert (tag(sandbox, own), tag(sandbox, theirs, place=place)) == ("true", "true")


def test_keep_cancels_a_deletion_and_names_a_volume_that_it_cannot_find(sandbox: Sandbox) -> None:
    volume = sandbox.make.volume(tags={CLEANUP: "true"})
    sandbox.function("volumes").sweep()
    run = sandbox.cli("keep", volume, MISSING, env=NO_TABLE)
    assert (run.code, tag(sandbox, volume, KEEP)) == (1, "true")
    assert all(part in run.stdout for part in (MISSING, "drift", "Tagged 1 volume"))
    assert "cleanup-cancelled" in sandbox.function("volumes").sweep().reasons


def test_one_volume_or_account_that_fails_does_not_stop_keep(sandbox: Sandbox) -> None:
    made = [sandbox.make.volume() for _ in range(5)]
    full = sandbox.make.volume(tags={f"key-{n}": "" for n in range(50)})
    foreign = f"arn:aws:ec2:{REGION}:000000000001:volume/{MISSING}"
    run = sandbox.cli("keep", foreign, full, *made, "--format", "json", env=NO_TABLE)
    assert (run.code, {tag(sandbox, volume, KEEP) for volume in made}) == (2, {"true"})
    assert "50 tags" in run.outcome(full)["fix"]
    assert "--role" in run.outcome(MISSING)["message"]


def test_keep_refuses_a_file_whose_note_has_an_unclosed_quote(sandbox: Sandbox) -> None:
    first, *others = (sandbox.make.volume() for _ in range(4))
    sheet = f'name,id,note\na,{first},"old\n' + "".join(f"b,{it},\n" for it in others)
    run = sandbox.cli("keep", "--from", "-", stdin=sheet, env=NO_TABLE)
    assert (run.code, "line 2: a quotation mark" in run.stderr) == (2, True)


@pytest.mark.parametrize("deployment", ["paused", "none"])
def test_keep_unsets_delete_on_termination_itself(sandbox: Sandbox, deployment: str) -> None:
    disk = Disk.make(sandbox, tags=WITH_INSTANCE)
    if deployment == "paused":
        sandbox.function("volumes").sweep()
        sandbox.cli("pause")
    else:
        disk.set_by_hand(True)
    denial = sandbox.faults.deny("ModifyInstanceAttribute")
    denied = sandbox.cli("keep", disk.volume, env=NO_TABLE)
    assert (denied.code, "modify-instance-attribute" in denied.stdout) == (1, True)
    denial.remove()
    assert sandbox.cli("keep", disk.volume, env=NO_TABLE).code == 0
    sandbox.make.terminate(disk.instance)
    assert disk.volume in sandbox.ebs.volumes


def test_keep_does_not_succeed_while_the_instances_own_setting_deletes_the_volume(
    sandbox: Sandbox,
) -> None:
    disk = Disk.make(sandbox)
    disk.set_by_hand(True)
    run = sandbox.cli("keep", disk.volume, "--format", "json", env=NO_TABLE)
    assert (run.code, sorted(run.reasons)) == (1, ["unset-blocked", "volume-tagged"])
    assert disk.delete_on_termination
