"""A hub repairs the three incidents in member accounts, within each account's mode and limits."""

from datetime import timedelta

from e2e.helpers.hub import (
    BOTH,
    CLEANUP,
    FAR,
    delete_orphans,
    join,
    organization,
    rejected_group,
)
from e2e.helpers.orphans import TAG_AND_SNAPSHOT
from sandbox import ACCOUNT, REGION, Json, Sandbox
from sandbox.kubernetes import csi_tags
from sandbox.service import tags_of


def test_a_rejected_update_is_repaired_in_its_own_account_and_region(sandbox: Sandbox) -> None:
    hub, (member, other) = organization(sandbox, "capacity", regions=BOTH)
    same_name = sandbox.make_in(FAR, other.id).nodegroup(sizes=(0, 0, 3))
    group = rejected_group(sandbox, member, FAR)
    run = hub.deliver()
    assert (group.sizes, same_name.sizes, hub.queue.messages) == ((1, 1, 3), (0, 0, 3), [])
    [write] = run.calls.writes
    assert (write.caller.account, write.region) == (member.id, FAR)
    assert write.caller.session == hub.function.name

    shared = run.calls.named("dynamodb:*", "sns:*")
    assert {(call.caller.account, call.region) for call in shared} == {(ACCOUNT, REGION)}
    assert f"capacity#{member.id}#{FAR}#change" in {item["pk"]["S"] for item in sandbox.records()}
    assert sandbox.notices()[0].subject.endswith(f"{member.id} {FAR}]")
    span = run.outcomes[0]["span"]
    assert (span["account"], span["region"], bool(span["requestId"])) == (member.id, FAR, True)


def test_a_terminated_instances_volume_is_deleted_after_its_snapshot(sandbox: Sandbox) -> None:
    hub, (member, _) = organization(sandbox, "volumes", regions=BOTH)
    make, region = sandbox.make_in(FAR, member.id), sandbox.region(FAR, member.id)
    volume = make.volume(100)
    instance = make.instance(tags=CLEANUP, volumes={"/dev/sdf": volume})
    hub.deliver()
    make.terminate(instance)
    assert "grace-running" in hub.deliver().reasons
    [notice] = sandbox.notices()
    assert f"# Use credentials for account {member.id}." in notice.email

    sandbox.clock.advance(days=7, minutes=1)
    assert hub.sweep().calls.writes.names == TAG_AND_SNAPSHOT
    region.snapshots.complete()
    assert hub.deliver().calls.writes.names == ["ec2:DeleteVolume"]
    assert (volume in region.ebs.volumes, len(region.snapshots.of(volume))) == (False, 1)


def test_a_members_deletions_are_checked_and_the_wrong_one_is_reversed(sandbox: Sandbox) -> None:
    hub, (member, _) = organization(sandbox, "volumes", regions=BOTH)
    make, region = sandbox.make_in(FAR, member.id), sandbox.region(FAR, member.id)
    used, unused = (make.volume(tags=CLEANUP) for _ in range(2))
    hub.sweep()
    sandbox.clock.advance(days=7, minutes=1)
    hub.sweep()
    region.snapshots.complete()
    region.cloudtrail.lag = timedelta(minutes=10)
    make.attach(used, make.instance())
    make.detach(used)
    assert hub.sweep().reasons.count("volume-deleted") == 2
    assert set(region.recycle_bin.entries) == {used, unused}

    sandbox.clock.advance(hours=1, minutes=1)
    [restore] = hub.sweep().calls.writes
    assert (restore.action, restore.params) == ("RestoreVolumeFromRecycleBin", {"VolumeId": used})
    assert (restore.caller.account, restore.region) == (member.id, FAR)
    notice = sandbox.notices()[-1]
    assert all(part in notice.email for part in (used, member.id, "attached or detached"))
    assert hub.sweep().calls.writes.names == ["ec2:DeleteTags"]
    assert tags_of(region.ebs.volumes[used]) == CLEANUP
    assert (list(region.recycle_bin.entries), len(sandbox.stored("volume"))) == ([unused], 1)


def test_a_member_with_no_rule_keeps_its_volumes_and_delays_no_other(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "volumes")
    regions = [sandbox.region(REGION, member.id) for member in members]
    regions[0].recycle_bin.set_rule(0)
    for member in members:
        sandbox.make_in(REGION, member.id).volume(tags=CLEANUP)
    run = delete_orphans(sandbox, hub, members)
    assert [len(region.ebs.volumes) for region in regions] == [1, 0]
    assert "no-recycle-bin-rule" in run.reasons


def test_a_group_that_cannot_launch_gets_a_type_that_its_zone_offers(sandbox: Sandbox) -> None:
    hub, (member, _) = organization(sandbox, "launches")
    make = sandbox.make_in(REGION, member.id)
    template = make.template("m3.medium", image=make.image(ena=False))
    tags = {"remediator:launch": "repair"}
    name = make.asg(template=template, tags=tags, zones=["d"], sizes=(0, 1, 3))
    instances = sandbox.region(REGION, member.id).autoscaling.instances
    assert not instances(name)
    assert "type-replaced" in hub.deliver().reasons
    assert len(instances(name)) == 1


def test_an_account_is_changed_only_if_its_role_and_the_hub_both_enforce(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "capacity", 3)
    hub.enroll(members[1], mode="observe")
    members[2].roles["remediator-member-capacity"].tags = {}
    groups = [rejected_group(sandbox, member) for member in members]
    hub.forward()
    events = [message.body for message in hub.queue.messages]
    observing = sandbox.hub("capacity", mode="observe")
    assert observing.poll().calls.writes == []

    for body in events:
        hub.queue.send(body)
    run = hub.poll()
    assert [group.sizes for group in groups] == [(1, 1, 3), (0, 0, 3), (0, 0, 3)]
    assert (len(run.calls.writes), run.metric("Planned"), run.metric("Failed")) == (1, 2, 0)


def volumes_left(sandbox: Sandbox, **limits: int) -> tuple[list[int], list[Json]]:
    hub, members = organization(sandbox, "volumes", 3, **limits)
    for member in members * 2:
        sandbox.make_in(REGION, member.id).volume(tags=CLEANUP)
    outcomes = delete_orphans(sandbox, hub, members).outcomes
    return [len(sandbox.region(REGION, each.id).ebs.volumes) for each in members], outcomes


def test_the_daily_limit_counts_each_account_apart(sandbox: Sandbox) -> None:
    assert volumes_left(sandbox, max_deletes_per_day=1)[0] == [1, 1, 1]


def test_the_organizations_limit_counts_all_accounts_together(sandbox: Sandbox) -> None:
    left, outcomes = volumes_left(sandbox, max_org_deletes_per_day=3)
    assert (sum(left), "organization-limit" in [it["reason"] for it in outcomes]) == (3, True)
    waits = [it["message"] for it in outcomes if it["reason"] == "delete-cap-reached"]
    assert {"the organization's limit of 3 deletions" in it for it in waits} == {True}


def test_each_message_is_about_one_account(sandbox: Sandbox) -> None:
    hub, members = organization(sandbox, "volumes", 5, regions=BOTH)
    volumes = [sandbox.make_in(FAR, each.id).volume(tags=CLEANUP) for each in members]
    failed = sandbox.faults.deny("sns:Publish")
    assert hub.sweep().reasons.count("notice-not-sent") == 5
    failed.remove()

    run = hub.sweep()
    notices = sorted(sandbox.notices(), key=lambda notice: notice.attributes["account"])
    for member, volume, notice in zip(members, volumes, notices, strict=True):
        assert str(notice.subject).startswith(
            f"1 volume (8 GiB) will be deleted on 20 Jan: {volume}"
        )
        assert notice.attributes["account"] == member.id
        assert f"{member.id} {FAR}]" in str(notice.subject)
        assert [each for each in volumes if each in notice.message] == [volume]
    hub.sweep()
    assert sandbox.notices() == []
    for line in (line for each in run.invocations for line in each.metrics):
        assert line["_aws"]["CloudWatchMetrics"][0]["Dimensions"] == [["Function"]]


def test_a_direct_invocation_names_its_account_and_region(sandbox: Sandbox) -> None:
    hub = sandbox.hub("capacity")
    member = join(sandbox, hub)
    tags = {"remediator:capacity": "repair"}
    group = sandbox.make_in(REGION, member.id).nodegroup(sizes=(0, 0, 3), tags=tags)
    scale = {"action": "scale", "cluster": "prod", "nodegroup": "workers", "min": 2}
    assert "$.account" in hub.function.invoke(scale).error["errorMessage"]
    place = {"account": member.id, "region": REGION}
    assert not hub.function.invoke(scale | place).error
    assert group.sizes == (2, 2, 3)
    assert hub.function.invoke({"action": "sweep"} | place).metrics[0]["Sweeps"] == 1


def test_half_of_the_hubs_settings_is_an_error(sandbox: Sandbox) -> None:
    run = sandbox.hub("volumes", member_role=None).function.sweep()
    assert (run.began, run.calls) == (False, [])
    assert "REMEDIATOR_MEMBER_ROLE is not set" in run.output


def test_a_cluster_is_asked_with_the_member_role_and_the_fix_names_it(sandbox: Sandbox) -> None:
    cluster = sandbox.kubernetes.cluster("prod")
    volume = sandbox.make.volume(tags=csi_tags("prod") | {"remediator:cleanup": "unreferenced"})
    sandbox.organization.add_account()
    hub = sandbox.hub("volumes", accounts=ACCOUNT)
    hub.enroll(sandbox.organization.accounts[ACCOUNT])
    fixes = "".join(each.get("fix", "") for each in hub.sweep().outcomes)
    assert "iam get-role --role-name remediator-member-volumes" in fixes

    cluster.access["remediator-member-volumes"] = cluster.access["remediator-volumes"]
    assert hub.sweep().outcome(volume)["reason"] == "grace-running"
