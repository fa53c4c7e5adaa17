"""Each write to AWS that has a record, and the states that a crash before and after it leaves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from sandbox import Json, Sandbox
from upgrade import states
from upgrade.release import Crash, Release
from upgrade.states import SCHEDULE, UPDATE_ASG
from upgrade.states_28a190e import MORNING, NIGHT

KARPENTER = {"karpenter_termination": "true"}


@dataclass(frozen=True)
class Write:
    #: Brings the release to the write, and returns the main resource.
    arrange: Callable[[Release, Crash], str]
    call: str
    #: The job whose sweeps continue the work, or `undo` for that command.
    continued_by: str
    is_made: Callable[[Sandbox, str], bool]
    settings: Json = field(default_factory=dict)


class Crashed:
    """A state."""

    def __init__(self, write: Write, when: Literal["before", "after"]) -> None:
        self.write, self.when = write, when
        self.__name__ = f"crashed_{when}_{write.arrange.__name__}"

    def __call__(self, release: Release) -> str:
        return self.write.arrange(release, (self.write.call, self.when))


def unset_delete_on_termination(release: Release, crash: Crash) -> str:
    volume = states.set_delete_on_termination(release)
    release.sandbox.make.untag(volume, "remediator:cleanup")
    release.sandbox.clock.advance(hours=1)
    release.sweep("volumes", crash)
    return volume


def restore_from_snapshot(release: Release, crash: Crash) -> str:
    volume = states.delete_volume(release)
    release.command("undo", volume, "--yes", crash=crash)
    return volume


def restore_from_recycle_bin(release: Release, crash: Crash) -> str:
    release.sandbox.recycle_bin.set_rule(7)
    return restore_from_snapshot(release, crash)


def remove_opt_in(release: Release, crash: Crash) -> str:
    return restore_from_recycle_bin(release, crash)


def wake(release: Release, crash: Crash) -> str:
    name = states.sleep(release)
    release.sandbox.clock.set(MORNING)
    release.sweep("capacity", crash)
    return name


def nodegroup_sleep(release: Release, crash: Crash | None = None) -> str:
    release.sandbox.make.nodegroup(tags=SCHEDULE)
    release.sweep("capacity")
    release.sandbox.clock.set(NIGHT)
    release.sweep("capacity", crash)
    return "workers"


def karpenter_termination(release: Release, crash: Crash) -> str:
    box = release.sandbox
    box.make.cluster(tags={"remediator:karpenter": "terminate"})
    tags = {"karpenter.sh/nodepool": "default", "kubernetes.io/cluster/prod": "owned"}
    node = box.make.instance(tags=tags)
    nodegroup_sleep(release)
    box.clock.advance(minutes=5)
    release.sweep("capacity", crash, **KARPENTER)
    return node


def resume_processes(release: Release, crash: Crash) -> str:
    box = release.sandbox
    template = box.make.template("m3.medium", image=box.make.image(ena=False))
    name = box.make.asg(template=template, zones=["d"], tags={"remediator:launch": "repair"})
    box.autoscaling.suspend(name)
    box.clock.advance(days=3)
    release.sweep("launches", crash)
    return name


def _dies_with_instance(box: Sandbox, volume: str) -> bool:
    return bool(box.ebs.volumes[volume]["Attachments"][0]["DeleteOnTermination"])


def _is_restored(box: Sandbox, _: str) -> bool:
    keys = [[tag["Key"] for tag in each.get("Tags", [])] for each in box.ebs.volumes.values()]
    return len(keys) == 1 and "remediator:cleanup" not in keys[0]


def _is_launching(box: Sandbox, name: str) -> bool:
    return len(box.autoscaling.instances(name)) == 1


def _has_sizes(*sizes: int) -> Callable[[Sandbox, str], bool]:
    return lambda box, name: box.autoscaling.sizes(name) == sizes


SET_FLAG = "ec2:ModifyInstanceAttribute"
WRITES = [
    Write(
        states.create_snapshot,
        "ec2:CreateSnapshot",
        "volumes",
        lambda box, volume: len(box.snapshots.of(volume)) == 1,
    ),
    Write(states.delete_volume, "ec2:DeleteVolume", "volumes", lambda box, _: not box.ebs.volumes),
    Write(
        states.delete_snapshot,
        "ec2:DeleteSnapshot",
        "volumes",
        lambda box, _: not box.snapshots.all,
    ),
    Write(
        states.modify_volume,
        "ec2:ModifyVolume",
        "volumes",
        lambda box, volume: box.ebs.volumes[volume]["Size"] == 16,
    ),
    Write(states.set_delete_on_termination, SET_FLAG, "volumes", _dies_with_instance),
    Write(
        unset_delete_on_termination,
        SET_FLAG,
        "volumes",
        lambda box, volume: not _dies_with_instance(box, volume),
    ),
    Write(restore_from_snapshot, "ec2:CreateVolume", "undo", _is_restored),
    Write(restore_from_recycle_bin, "ec2:RestoreVolumeFromRecycleBin", "undo", _is_restored),
    Write(remove_opt_in, "ec2:DeleteTags", "undo", _is_restored),
    Write(states.sleep, UPDATE_ASG, "capacity", _has_sizes(0, 0, 5)),
    Write(wake, UPDATE_ASG, "capacity", _has_sizes(2, 3, 5)),
    Write(
        nodegroup_sleep,
        "eks:UpdateNodegroupConfig",
        "capacity",
        lambda box, name: box.eks.sizes("prod", name) == (0, 0, 3),
    ),
    Write(
        karpenter_termination,
        "ec2:TerminateInstances",
        "capacity",
        lambda box, node: box.ec2.get(node)["State"]["Name"] != "running",
        KARPENTER,
    ),
    Write(states.launch_repair, UPDATE_ASG, "launches", _is_launching),
    Write(resume_processes, "autoscaling:ResumeProcesses", "launches", _is_launching),
]
CRASHES = [Crashed(write, when) for write in WRITES for when in ("before", "after")]
