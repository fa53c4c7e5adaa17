"""The states in which every release can leave an account. Each returns its main resource."""

from sandbox.clock import START
from upgrade.release import Crash, Release, State

STATES: list[State] = []
CLEANUP = {"remediator:cleanup": "true"}
SCHEDULE = {"remediator:schedule": "Mon-Fri 09:00-19:00 Asia/Tokyo"}
UPDATE_ASG = "autoscaling:UpdateAutoScalingGroup"
#: More resources than a sweep starts at once, so that it needs a cursor.
MANY = 17


def state(function: State) -> State:
    STATES.append(function)
    return function


@state
def grace_period_running(release: Release) -> str:
    volume = release.sandbox.make.volume(tags=CLEANUP)
    release.sweep("volumes")
    return volume


@state
def notice_not_sent(release: Release) -> str:
    release.sandbox.faults.deny("sns:Publish")
    return grace_period_running(release)


def create_snapshot(release: Release, crash: Crash | None = None) -> str:
    volume = grace_period_running(release)
    release.sandbox.clock.advance(days=7, minutes=1)
    release.sweep("volumes", crash)
    release.sandbox.snapshots.complete()
    return volume


def delete_volume(release: Release, crash: Crash | None = None) -> str:
    volume = create_snapshot(release)
    release.sweep("volumes", crash)
    return volume


@state
def crashed_after_create_snapshot(release: Release) -> str:
    return create_snapshot(release, ("ec2:CreateSnapshot", "after"))


@state
def crashed_before_delete_volume(release: Release) -> str:
    return delete_volume(release, ("ec2:DeleteVolume", "before"))


@state
def crashed_after_delete_volume(release: Release) -> str:
    return delete_volume(release, ("ec2:DeleteVolume", "after"))


@state
def volume_deleted(release: Release) -> str:
    return delete_volume(release)


def delete_snapshot(release: Release, crash: Crash | None = None) -> str:
    volume = delete_volume(release)
    release.sandbox.clock.advance(days=30, minutes=1)
    release.sweep("volumes", crash)
    return volume


@state
def crashed_after_delete_snapshot(release: Release) -> str:
    return delete_snapshot(release, ("ec2:DeleteSnapshot", "after"))


@state
def paused(release: Release) -> str:
    volume = grace_period_running(release)
    release.cli("pause", "--why", "maintenance")
    return volume


def attached(release: Release, volume_tags: dict[str, str], instance_tags: dict[str, str]) -> str:
    box = release.sandbox
    volume = box.make.volume(tags=volume_tags)
    box.make.instance(tags=instance_tags, volumes={"/dev/sdf": volume})
    # Records identify an attachment by its time, which must be the same in every replay.
    box.ebs.volumes[volume]["Attachments"][0]["AttachTime"] = START
    box.clock.advance(hours=2)
    return volume


@state
def instances_recorded(release: Release) -> str:
    """Returns the volume that its instance's `keep` protects. The two others are opted in."""
    attached(release, {}, CLEANUP)
    attached(release, CLEANUP, {})
    kept = attached(release, CLEANUP, {"remediator:keep": "true"})
    release.sweep("volumes")
    return kept


def modify_volume(release: Release, crash: Crash | None = None) -> str:
    volume = attached(release, {}, {"remediator:size:sdf": "16"})
    release.sweep("volumes", crash)
    return volume


@state
def crashed_after_modify_volume(release: Release) -> str:
    return modify_volume(release, ("ec2:ModifyVolume", "after"))


def set_delete_on_termination(release: Release, crash: Crash | None = None) -> str:
    volume = attached(release, {"remediator:cleanup": "with-instance"}, {})
    release.sweep("volumes", crash)
    return volume


@state
def crashed_after_set_delete_on_termination(release: Release) -> str:
    return set_delete_on_termination(release, ("ec2:ModifyInstanceAttribute", "after"))


def sleep(release: Release, crash: Crash | None = None) -> str:
    name = release.sandbox.make.asg(sizes=(2, 3, 5), tags=SCHEDULE)
    release.sweep("capacity")
    release.sandbox.clock.set("2027-01-13T19:01+09:00")
    release.sweep("capacity", crash)
    return name


@state
def group_asleep(release: Release) -> str:
    return sleep(release)


@state
def crashed_after_sleep(release: Release) -> str:
    return sleep(release, (UPDATE_ASG, "after"))


def launch_repair(release: Release, crash: Crash | None = None) -> str:
    box = release.sandbox
    template = box.make.template("m3.medium", image=box.make.image(ena=False))
    name = box.make.asg(template=template, zones=["d"], tags={"remediator:launch": "repair"})
    release.sweep("launches", crash)
    return name


@state
def crashed_after_launch_repair(release: Release) -> str:
    return launch_repair(release, (UPDATE_ASG, "after"))


@state
def sweeps_out_of_time(release: Release) -> str:
    box = release.sandbox
    template = box.make.template()
    for n in range(MANY):
        box.make.asg(f"web-{n}", (0, 0, 1), template=template, tags={"remediator:launch": "repair"})
        box.make.cluster(f"cluster-{n}")
        box.make.volume()
    for job, listing in (
        ("capacity", "autoscaling:DescribeAutoScalingGroups"),
        ("launches", "autoscaling:DescribeAutoScalingGroups"),
        ("volumes", "ec2:DescribeVolumes"),
    ):
        box.home.page_size = 5 if job == "volumes" else None
        box.faults.run(listing, lambda _: box.clock.advance(seconds=270), nth=1)
        release.sweep(job)
    return "web-0"
