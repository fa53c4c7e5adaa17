"""`remediator:size:<device>`: which volumes grow, and what is reported."""

import pytest

from e2e.helpers.resizes import (
    KEEP,
    SIZE,
    STARTED,
    Disk,
    deliver,
    emails,
    gib_reserved,
    history,
    sweep,
)
from sandbox import Sandbox

GROWN = ("done", "volume-grown")
SCRIPT = ("needs-person", "filesystem-not-grown")


@pytest.mark.parametrize("device", ["/dev/sdf", "/dev/xvdf", "xvdf"])
def test_a_tag_makes_one_modification_and_a_repeat_makes_none(
    sandbox: Sandbox, device: str
) -> None:
    disk, function = Disk.make(sandbox, device=device), sandbox.function("volumes")
    disk.request_size(16)
    event = sandbox.events.one("volumes")
    run = function.invoke(event)
    assert run.verdicts == [STARTED]
    assert [call.params for call in run.calls.writes] == [{"VolumeId": disk.volume, "Size": 16}]
    assert "aws_ebs_volume or a root device shows as drift" in run.outcome()["message"]
    assert function.invoke(event).verdicts == [("waiting", "resize-modifying")]
    disk.move_modification("completed")
    function.sweep()
    assert function.invoke(event).verdicts == [("skipped", "at-tagged-size")]
    assert (disk.size, len(sandbox.calls.by("volumes").writes)) == (16, 1)


def test_a_modification_is_followed_to_its_end_and_the_script_is_sent_once(
    sandbox: Sandbox,
) -> None:
    disk = Disk.make(sandbox, {SIZE: "16 GB"})
    assert sweep(sandbox).verdicts == [STARTED]
    assert sweep(sandbox).verdicts == [("waiting", "resize-modifying")]
    assert "resize2fs" not in emails(sandbox)
    assert history(sandbox) == [("grow-volume", "started")]

    disk.move_modification("optimizing")
    assert deliver(sandbox).verdicts == [("waiting", "resize-optimizing"), SCRIPT]
    assert sweep(sandbox).verdicts == [("waiting", "resize-optimizing")]
    assert emails(sandbox).count("sudo sh") == 1

    disk.move_modification("completed")
    assert deliver(sandbox).verdicts == [GROWN]
    assert (sweep(sandbox).verdicts, sandbox.stored("resize")) == ([], [])
    notice = emails(sandbox)
    assert (notice.count("volume-grown"), notice.count("sudo sh")) == (1, 0)
    [listed] = sandbox.cli("history", disk.volume, "--format", "json").outcomes
    assert listed["reason"] == "change-made"
    assert "from 8 GiB to 16 GiB" in listed["message"]

    undo = sandbox.cli("undo", listed["change_id"], "--format", "json")
    assert (undo.code, undo.outcomes[0]["reason"], undo.calls.writes) == (1, "cannot-shrink", [])


def test_a_windows_instance_gets_powershell_and_a_large_disk_a_warning_about_mbr(
    sandbox: Sandbox,
) -> None:
    sandbox.ebs.hold_modifications = False
    Disk.make(sandbox, {SIZE: "3TiB"}, size=2500, image=sandbox.make.image(Platform="windows"))
    assert "MBR" in sweep(sandbox).outcome()["message"]
    fix = deliver(sandbox).outcomes[-1]["fix"]
    assert fix.index("MBR") < fix.index("Resize-Partition")
    assert "resize2fs" not in fix


@pytest.mark.parametrize(
    ("tags", "reason", "advice"),
    [
        ({SIZE: "4"}, "cannot-shrink", '"remediator:size:sdf" = "8"'),
        ({"remediator:size:sdg": "16"}, "no-such-device", '"remediator:size:sdf"'),
        ({SIZE: "1033"}, "size-over-cap", "REMEDIATOR_MAX_GIB_ADDED_PER_DAY to 1025"),
        ({SIZE: "17TiB"}, "size-over-type-limit", '"16384"'),
        ({SIZE: "big"}, "bad-tag", '"16GiB"'),
        ({SIZE: "16", "remediator:size:xvdf": "32"}, "bad-tag", '"16GiB"'),
    ],
)
def test_a_tag_that_cannot_be_applied_needs_a_person_and_sends_one_notice(
    sandbox: Sandbox, tags: dict[str, str], reason: str, advice: str
) -> None:
    disk = Disk.make(sandbox, VolumeType="gp2")
    sandbox.make.tag(disk.instance, tags)
    for run in (deliver(sandbox), sweep(sandbox)):
        assert (run.verdicts, run.calls.writes) == ([("needs-person", reason)], [])
        assert advice in run.outcome()["fix"]
    assert len(sandbox.notices()) == 1


def test_a_size_tag_with_no_device_is_also_a_misspelt_key(sandbox: Sandbox) -> None:
    sandbox.make.tag(Disk.make(sandbox).instance, {"remediator:size:": "16"})
    for run in (deliver(sandbox), sweep(sandbox)):
        assert (run.reasons, run.calls.writes) == (["no-such-device", "misspelt-tag"], [])
        assert '"remediator:size:sdf"' in run.outcomes[0]["fix"]
    assert len(sandbox.notices()) == 1


def test_a_name_that_fits_two_devices_grows_neither(sandbox: Sandbox) -> None:
    sandbox.make.instance(tags={SIZE: "16"}, volumes={"/dev/sdf": 8, "/dev/xvdf": 8})
    run = sweep(sandbox)
    assert (run.verdicts, run.calls.writes) == ([("needs-person", "ambiguous-device")], [])


def test_a_bad_tag_does_not_block_the_instances_other_devices(sandbox: Sandbox) -> None:
    Disk.make(sandbox, {SIZE: "16", "remediator:size:sdg": "big"})
    assert sorted(sweep(sandbox).verdicts) == [STARTED, ("needs-person", "bad-tag")]


def test_a_pending_instance_is_given_time_to_show_its_devices(sandbox: Sandbox) -> None:
    disk = Disk.make(sandbox)
    sandbox.ec2.instances[disk.instance]["State"]["Name"] = "pending"
    sandbox.make.tag(disk.instance, {"remediator:size:sdg": "16"})
    assert (deliver(sandbox).verdicts, sandbox.notices()) == (
        [("waiting", "instance-starting")],
        [],
    )


def test_an_instance_that_is_pending_for_a_day_gets_one_notice(sandbox: Sandbox) -> None:
    disk = Disk.make(sandbox, {SIZE: "8", "remediator:size:sdg": "16"})
    sandbox.ec2.instances[disk.instance]["State"]["Name"] = "pending"
    sandbox.clock.advance(hours=25)
    assert sweep(sandbox).verdicts == [
        ("waiting", "instance-starting"),
        ("needs-person", "wait-overdue"),
    ]
    sweep(sandbox)
    assert len(sandbox.notices()) == 1


def test_a_volume_attached_after_the_tag_is_grown_at_its_event(sandbox: Sandbox) -> None:
    instance, volume = sandbox.make.instance(tags={SIZE: "16"}), sandbox.make.volume()
    sandbox.events.drop()
    sandbox.make.attach(volume, instance)
    assert deliver(sandbox).verdicts == [STARTED]


@pytest.mark.parametrize(
    ("instance", "volume", "reason"),
    [
        (KEEP, {}, "kept"),
        ({}, {"tags": KEEP}, "kept"),
        ({}, {"tags": {"ebs.csi.aws.com/cluster": "true"}}, "other-owner"),
        ({}, {"tags": {"aws:cloudformation:stack-name": "app"}}, "other-owner"),
        ({}, {"Operator": {"Managed": True}}, "other-owner"),
    ],
)
def test_keep_and_other_owners_forbid_it(
    sandbox: Sandbox, instance: dict[str, str], volume: dict[str, object], reason: str
) -> None:
    disk = Disk.make(sandbox, instance, **volume)
    disk.request_size(16)
    for run in (deliver(sandbox), sweep(sandbox)):
        assert (run.outcome(disk.volume)["reason"], run.calls.writes) == (reason, [])


def test_observe_mode_and_a_pause_change_nothing_and_use_none_of_the_limit(
    sandbox: Sandbox,
) -> None:
    Disk.make(sandbox, {SIZE: "16"})
    for _ in range(2):
        assert sweep(sandbox, mode="observe").verdicts == [("planned", "resize-started")]
    assert len(sandbox.notices()) == 1
    assert sandbox.cli("pause").code == 0
    assert sweep(sandbox).verdicts == [("waiting", "paused")]
    assert (sandbox.calls.by("volumes").writes, gib_reserved(sandbox), history(sandbox)) == (
        [],
        0,
        [],
    )
    sandbox.cli("resume")
    assert sweep(sandbox).verdicts == [STARTED]


@pytest.mark.parametrize("state", ["modifying", "optimizing"])
def test_somebody_elses_modification_is_waited_for_with_no_cool_down_after_it(
    sandbox: Sandbox, state: str
) -> None:
    disk = Disk.make(sandbox, {SIZE: "16"})
    sandbox.call("ec2:ModifyVolume", VolumeId=disk.volume, Iops=4000)
    if state == "optimizing":
        disk.move_modification(state)
    run = sweep(sandbox)
    assert (run.verdicts, run.calls.writes) == ([("waiting", "volume-busy")], [])
    sandbox.events.drop()
    disk.move_modification("completed")
    assert deliver(sandbox).verdicts == [STARTED]


def test_a_tag_raised_during_a_modification_is_applied_as_soon_as_it_completes(
    sandbox: Sandbox,
) -> None:
    disk = Disk.make(sandbox, {SIZE: "16"})
    sweep(sandbox)
    disk.request_size(32)
    assert deliver(sandbox).calls.writes == []
    disk.move_modification("completed")
    assert deliver(sandbox).verdicts == [GROWN, STARTED, SCRIPT]
    assert gib_reserved(sandbox) == 24


@pytest.mark.parametrize("change", ["untag", "keep", "detach", "terminate"])
def test_a_modification_is_followed_whatever_happens_to_its_tag(
    sandbox: Sandbox, change: str
) -> None:
    disk, make = Disk.make(sandbox, {SIZE: "16"}), sandbox.make
    sweep(sandbox)
    {
        "untag": lambda: make.untag(disk.instance, SIZE),
        "keep": lambda: make.tag(disk.instance, KEEP),
        "detach": lambda: make.detach(disk.volume),
        "terminate": lambda: make.terminate(disk.instance),
    }[change]()
    sandbox.function("volumes").deliver()
    disk.move_modification("completed")
    assert GROWN in deliver(sandbox).verdicts
    assert (history(sandbox), sandbox.stored("resize")) == ([("grow-volume", "done")], [])


def test_a_volume_deleted_during_its_modification_leaves_no_record(sandbox: Sandbox) -> None:
    instance = sandbox.make.instance(tags={SIZE: "16"}, volumes={"/dev/sdf": 8})
    sweep(sandbox)
    sandbox.make.terminate(instance)
    sweep(sandbox)
    assert (history(sandbox), sandbox.stored("resize")) == ([("grow-volume", "failed")], [])


def test_explain_and_scan_say_what_would_happen_and_record_nothing(sandbox: Sandbox) -> None:
    sweep(sandbox)
    disk, before = Disk.make(sandbox, {SIZE: "16"}), sandbox.records()
    for command in (["explain", disk.volume], ["explain", disk.instance], ["scan"]):
        run = sandbox.cli(*command, "--format", "json")
        assert ("planned", "resize-started") in run.verdicts
        assert (run.code, run.calls.writes, sandbox.records()) == (1, [], before)


def test_the_calls_of_a_sweep_with_nothing_new_do_not_grow_with_the_volumes(
    sandbox: Sandbox,
) -> None:
    counts = []
    for _ in range(2):
        for size in ("8", "4", "2000", "16"):
            Disk.make(sandbox, {SIZE: size}, tags={"remediator:cleanup": "with-instance"})
        sweep(sandbox)
        counts.append(sorted(sweep(sandbox).calls.names))
    assert counts[0] == counts[1]


def test_an_event_about_a_volume_that_is_not_opted_in_takes_three_calls(sandbox: Sandbox) -> None:
    root = sandbox.ec2.volumes_of(sandbox.make.instance())["/dev/xvda"]
    sandbox.make.tag(root, {"remediator:cleanup": "false"})
    sandbox.call("ec2:ModifyVolume", VolumeId=root, Size=16)
    sandbox.ebs.move_modification(root)
    assert [len(run.calls) for run in sandbox.function("volumes").deliver()] == [3, 3, 3]
