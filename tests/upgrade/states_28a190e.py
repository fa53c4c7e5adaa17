"""The states that have a record, or a field, which release 28a190e added."""

from e2e.helpers.hub import lock_out, organization
from sandbox import REGION, Account, Hub
from sandbox.clock import START
from sandbox.kubernetes import csi_tags
from upgrade.release import Release, State
from upgrade.states import CLEANUP, MANY, SCHEDULE, sleep

STATES: list[State] = []
NIGHT, MORNING = "2027-01-13T19:01+09:00", "2027-01-14T09:01+09:00"


def state(function: State) -> State:
    STATES.append(function)
    return function


@state
def snapshot_pending_and_volume_queued(release: Release) -> str:
    """Returns the volume that has the only slot. Neither volume has `remediator:recycle`."""
    box = release.sandbox
    for _ in range(2):
        box.make.volume(tags=CLEANUP)
    release.sweep("volumes")
    box.clock.advance(days=7, minutes=1)
    release.sweep("volumes", max_pending_snapshots=1)
    [snapshot] = box.snapshots.all.values()
    return str(snapshot["VolumeId"])


@state
def digest_waiting(release: Release) -> str:
    """Returns the volume whose notice waits, because that of another has just been published."""
    box = release.sandbox
    for _ in range(2):
        box.make.tag(volume := box.make.volume(), CLEANUP)
        release.deliver("volumes")
    return volume


@state
def named_volume_deleted(release: Release) -> str:
    box = release.sandbox
    volume = box.make.volume(tags=CLEANUP | {"Name": "orders"})
    for minutes in (7 * 24 * 60 + 1, 1, 0):
        release.sweep("volumes")
        box.snapshots.complete()
        box.clock.advance(minutes=minutes)
    return volume


@state
def cluster_not_listed(release: Release) -> str:
    release.sandbox.make.cluster("prod")
    tags = csi_tags("prod") | {"remediator:cleanup": "unreferenced"}
    volume = release.sandbox.make.volume(tags=tags)
    release.sweep("volumes")
    return volume


@state
def volume_of_sleeping_group(release: Release) -> str:
    box = release.sandbox
    name = box.make.asg(tags=SCHEDULE)
    volume = box.make.volume(tags=CLEANUP)
    box.make.attach(volume, box.autoscaling.groups[name]["Instances"][0]["InstanceId"])
    box.ebs.volumes[volume]["Attachments"][0]["AttachTime"] = START
    box.clock.advance(hours=2)
    release.sweep("capacity")
    release.sweep("volumes")
    box.clock.set(NIGHT)
    release.sweep("capacity")
    release.sweep("volumes")
    return volume


@state
def held_by_command(release: Release) -> str:
    """The hold ends at 23:01 in Tokyo."""
    name = sleep(release)
    release.command("wake", name, "--for", "4h")
    return name


@state
def held_by_tag(release: Release) -> str:
    name = sleep(release)
    release.sandbox.make.tag(name, {"remediator:awake-until": "2027-01-13T23:01"})
    release.sweep("capacity")
    return name


def _member_asleep(release: Release) -> tuple[Hub, Account]:
    hub, [member] = organization(release.sandbox, "capacity", 1)
    release.sandbox.make_in(REGION, member.id).asg(sizes=(2, 3, 5), tags=SCHEDULE)
    release.sweep("capacity")
    release.sandbox.clock.set(NIGHT)
    release.sweep("capacity")
    return hub, member


@state
def member_paused_asleep(release: Release) -> str:
    _, member = _member_asleep(release)
    release.cli("pause", "--job", "capacity", "--account", member.id, "--why", "audit")
    return member.id


@state
def member_unreachable_asleep(release: Release) -> str:
    hub, member = _member_asleep(release)
    lock_out(hub, member)
    release.sandbox.clock.advance(minutes=5)
    release.sweep("capacity")
    return member.id


@state
def member_left_asleep(release: Release) -> str:
    _, member = _member_asleep(release)
    member.parent = release.sandbox.organization.add_unit()
    release.sandbox.clock.advance(minutes=5)
    release.sweep("capacity")
    return member.id


@state
def member_left_in_grace_period(release: Release) -> str:
    box = release.sandbox
    _, [member] = organization(box, "volumes", 1)
    box.make_in(REGION, member.id).volume(tags=CLEANUP)
    release.sweep("volumes")
    member.parent = box.organization.add_unit()
    box.clock.advance(hours=1)
    release.sweep("volumes")
    return member.id


@state
def organization_limit_used(release: Release) -> str:
    """Returns an account whose due volume found the limit of one deletion used by another."""
    box = release.sandbox
    _, members = organization(box, "volumes")
    for member in members:
        box.make_in(REGION, member.id).volume(tags=CLEANUP)
        release.sweep("volumes")
        box.clock.advance(hours=1)
    box.clock.advance(days=6, hours=22, minutes=1)
    for _ in range(2):
        release.sweep("volumes", max_org_deletes_per_day=1)
        box.region(REGION, members[0].id).snapshots.complete()
        box.clock.advance(hours=1)
    return members[1].id


@state
def members_sweep_out_of_time(release: Release) -> str:
    box = release.sandbox
    _, [member] = organization(box, "capacity", 1)
    for n in range(MANY):
        box.make_in(REGION, member.id).cluster(f"cluster-{n}")
    listing = "autoscaling:DescribeAutoScalingGroups"
    box.faults.run(listing, lambda _: box.clock.advance(seconds=270), nth=1)
    release.sweep("capacity")
    return member.id
