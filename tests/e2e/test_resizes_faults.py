"""Size tags under the daily limit, AWS's refusals, races and crashes."""

import pytest

from e2e.helpers.resizes import (
    KEEP,
    SIZE,
    STARTED,
    Disk,
    crashes,
    deliver,
    emails,
    gib_reserved,
    history,
    sweep,
)
from sandbox import Sandbox

OVER_LIMIT = ("waiting", "growth-cap-reached")


def test_the_limit_applies_across_invocations_and_resets_the_next_day(sandbox: Sandbox) -> None:
    function = sandbox.function("volumes", max_gib_added_per_day=20)
    for disk in [Disk.make(sandbox) for _ in range(4)]:
        disk.request_size(16)
    runs = function.together(*sandbox.events.take("volumes"))
    assert (
        sorted(verdict for run in runs for verdict in run.verdicts)
        == [STARTED] * 2 + [OVER_LIMIT] * 2
    )
    function.sweep()  # publishes the digest of the events
    again = function.sweep()
    assert (again.verdicts.count(OVER_LIMIT), len(again.calls.named("PutItem"))) == (2, 1)
    sandbox.clock.advance(days=1)
    assert function.sweep().verdicts.count(STARTED) == 2


def test_the_same_event_several_times_at_once_makes_one_modification(sandbox: Sandbox) -> None:
    Disk.make(sandbox).request_size(16)
    sandbox.function("volumes").together(*[sandbox.events.one("volumes")] * 4)
    assert sandbox.calls.by("volumes").writes.names == ["ec2:ModifyVolume"]
    assert (gib_reserved(sandbox), history(sandbox)) == (8, [("grow-volume", "started")])


def test_a_refusal_for_rate_waits_uses_none_of_the_limit_and_is_one_change(
    sandbox: Sandbox,
) -> None:
    disk = Disk.make(sandbox, {SIZE: "16"})
    for iops in range(3001, 3005):
        sandbox.call("ec2:ModifyVolume", VolumeId=disk.volume, Iops=iops)
        disk.move_modification("completed")
    for _ in range(3):
        run = sweep(sandbox)
        assert run.verdicts == [("waiting", "volume-busy")]
        assert [call.error for call in run.calls.writes] == ["VolumeModificationRateExceeded"]
        sandbox.clock.advance(hours=8)
    assert (gib_reserved(sandbox), len(sandbox.notices())) == (0, 1)
    assert sweep(sandbox).verdicts == [STARTED]
    assert history(sandbox) == [("grow-volume", "started")]


@pytest.mark.parametrize("code", ["VolumeLimitExceeded", "UnauthorizedOperation"])
def test_a_refused_volume_leaves_the_limit_to_the_others(sandbox: Sandbox, code: str) -> None:
    disks = [Disk.make(sandbox, {SIZE: "16"}) for _ in range(2)]
    refusal = sandbox.faults.fail("ModifyVolume", code, times=1)
    run = sweep(sandbox, max_gib_added_per_day=8)
    assert (refusal.fired, run.verdicts.count(STARTED), gib_reserved(sandbox)) == (1, 1, 8)
    assert sorted(state for _, state in history(sandbox)) == ["failed", "started"]
    assert len({run.outcome(disk.volume)["status"] for disk in disks}) == 2


def test_a_refused_size_is_requested_again_at_an_event_or_after_a_day(sandbox: Sandbox) -> None:
    disk = Disk.make(sandbox, {SIZE: "16"})
    refusal = sandbox.faults.fail("ModifyVolume", "VolumeLimitExceeded", "Over your quota.")
    for _ in range(2):
        outcome = sweep(sandbox).outcome()
        assert (outcome["reason"], refusal.fired) == ("resize-refused", 1)
        assert "Over your quota" in outcome["message"]
    disk.request_size("16GiB")
    deliver(sandbox)
    assert (refusal.fired, gib_reserved(sandbox), len(sandbox.notices())) == (2, 0, 1)
    refusal.remove()
    sandbox.clock.advance(days=1, minutes=1)
    assert sweep(sandbox).verdicts == [STARTED]


def test_a_failed_modification_is_not_tried_again_for_a_day(sandbox: Sandbox) -> None:
    disk, function = Disk.make(sandbox, {SIZE: "16"}), sandbox.function("volumes")
    function.sweep()
    disk.move_modification("failed")
    event = sandbox.events.one("volumes")
    for run in (function.invoke(event), function.invoke(event), function.sweep()):
        assert (run.verdicts, run.calls.writes) == ([("needs-person", "resize-failed")], [])
    assert emails(sandbox).count("resize-failed") == 1
    sandbox.clock.advance(days=1, minutes=1)
    assert function.sweep().verdicts == [STARTED]
    assert history(sandbox) == [("grow-volume", "failed"), ("grow-volume", "started")]


@pytest.mark.parametrize("change", ["keep", "untag", "retag"])
def test_a_tag_that_changes_at_the_last_moment_stops_it(sandbox: Sandbox, change: str) -> None:
    disk = Disk.make(sandbox, {SIZE: "16"})
    edit = {
        "keep": lambda _: sandbox.make.tag(disk.instance, KEEP),
        "untag": lambda _: sandbox.make.untag(disk.instance, SIZE),
        "retag": lambda _: disk.request_size(12),
    }[change]
    sandbox.faults.run(
        "PutItem", edit, where=lambda call: call.params["Item"]["pk"]["S"].endswith("#change")
    )
    run = sweep(sandbox)
    assert (run.verdicts, run.calls.writes) == ([("waiting", "recheck-differed")], [])
    assert gib_reserved(sandbox) == 0


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_call_whose_reply_is_lost_is_made_only_once(sandbox: Sandbox, when: str) -> None:
    disk, function = Disk.make(sandbox), sandbox.function("volumes")
    disk.request_size(16)
    event = sandbox.events.one("volumes")
    sandbox.faults.fail("ModifyVolume", when=when, times=1)
    assert function.invoke(event).error
    retry = function.invoke(event)
    assert (retry.verdicts, len(retry.calls.writes)) == ([STARTED], int(when == "before"))
    assert (gib_reserved(sandbox), history(sandbox)) == (8, [("grow-volume", "started")])


def test_a_failed_read_of_modifications_grows_nothing(sandbox: Sandbox) -> None:
    Disk.make(sandbox, {SIZE: "16"})
    sandbox.faults.deny("DescribeVolumesModifications")
    run = sweep(sandbox)
    assert (run.verdicts, run.calls.writes) == ([("failed", "access-denied")], [])


@pytest.mark.parametrize("step", ["start", "end"])
def test_a_crash_at_any_call_ends_as_a_clean_run_does(sandbox: Sandbox, step: str) -> None:
    def arrange() -> Disk:
        disk = Disk.make(sandbox)
        disk.request_size(16)
        if step == "end":
            deliver(sandbox)
            disk.move_modification("completed")
        return disk

    for disk in crashes(sandbox, arrange):
        sweep(sandbox)
        if step == "start":
            disk.move_modification("completed")
            sweep(sandbox)
        assert sandbox.calls.by("volumes").writes.names == ["ec2:ModifyVolume"]
        assert (disk.size, gib_reserved(sandbox), sandbox.stored("resize")) == (16, 8, [])
        assert history(sandbox) == [("grow-volume", "done")]
        assert "resize2fs" in emails(sandbox)
