"""`remediator:filesystem=grow`, from the size tag to the notice."""

import pytest

from e2e.helpers.hub import join
from e2e.helpers.resizes import SIZE, Disk, deliver, emails, history, sweep
from sandbox import REGION, Sandbox
from sandbox.machine import GIB, MOUNT_POINT, Machine
from sandbox.ssm import DOCUMENT, MEMBER_DOCUMENT, reports

GROW = {"remediator:filesystem": "grow"}
ENABLED = {"filesystem_document": DOCUMENT}
GROWN = ("done", "filesystem-grown")
XFS_ON_A_PARTITION = 'partition "label: gpt\\n,\\n"\n\nmkfs.xfs -q ${DISK}p1'


def resized(sandbox: Sandbox, tags: dict[str, str], device: str = "sdf", **options: object) -> Disk:
    """A volume whose growth from 1 to 2 GiB has completed. That event is waiting."""
    tags = {f"remediator:size:{device}": "2", **tags}
    disk = Disk.make(sandbox, tags, device=f"/dev/{device}", size=1, **options)
    sandbox.clock.advance(hours=1)
    sweep(sandbox, **ENABLED)
    disk.move_modification("completed")
    sandbox.notices()
    return disk


def pasted(sandbox: Sandbox) -> str:
    """The command as the email has it, with its indentation. The shell is root already."""
    email = emails(sandbox)
    start = email.index("sudo sh")
    return 'sudo() { "$@"; }\n' + email[start : email.index("\n", email.index("' sh vol-"))]


def test_the_document_grows_a_real_file_system_and_the_notice_has_its_size(
    sandbox: Sandbox, machine: Machine
) -> None:
    disk = resized(sandbox, GROW)
    image = machine.add_disk(disk.volume, 1, XFS_ON_A_PARTITION)
    image.mounted, sandbox.ssm.agents[disk.instance] = "p1", machine.run
    image.resize(disk.size)

    [sent] = deliver(sandbox, **ENABLED).calls.writes
    assert (sent.params["DocumentVersion"], sent.params["Parameters"]) == (
        "1",
        {"VolumeId": [disk.volume]},
    )
    assert sweep(sandbox, **ENABLED).verdicts == [("waiting", "filesystem-growing")]
    sandbox.ssm.run_commands()
    assert GROWN in deliver(sandbox, **ENABLED).verdicts
    assert int(machine.output(f"df -B1 --output=size '{MOUNT_POINT}'").split()[-1]) > 1.9 * GIB
    notice = emails(sandbox)
    assert ("The file system now has 2.0 GiB" in notice, "sudo" in notice) == (True, False)
    assert history(sandbox) == [("grow-volume", "done"), ("grow-filesystem", "done")]
    assert sandbox.stored("resize") == []
    assert "grow-filesystem" not in sandbox.cli("undo", disk.volume).stdout


def test_a_size_tag_alone_runs_nothing_and_the_emailed_script_works(
    sandbox: Sandbox, machine: Machine
) -> None:
    disk = resized(sandbox, {})
    sandbox.ssm.agents[disk.instance] = machine.run
    machine.add_disk(disk.volume, 1, "mkfs.ext4 -q $DISK").resize(disk.size)
    run = deliver(sandbox, **ENABLED)
    assert (run.verdicts[-1], run.calls.writes) == (("needs-person", "filesystem-not-grown"), [])
    assert machine.output(pasted(sandbox)).startswith(
        f"grown: type=ext4 filesystem_bytes={2 * GIB}"
    )


@pytest.mark.parametrize(("device", "name"), [("sdf", "xvdf"), ("sda1", "xvda")])
def test_on_xen_only_the_emailed_script_can_find_the_disk(
    sandbox: Sandbox, machine: Machine, device: str, name: str
) -> None:
    disk = resized(sandbox, GROW, device)
    image = machine.add_disk(disk.volume, 1, "mkfs.ext4 -q $DISK")
    image.serial, sandbox.ssm.agents[disk.instance] = "", machine.run
    image.resize(disk.size)
    deliver(sandbox, **ENABLED)
    sandbox.ssm.run_commands()
    assert deliver(sandbox, **ENABLED).reasons[-1] == "filesystem-failed"
    # No loop device has a Xen name, so the listing of disks is imitated.
    xen = f"""ln -s $DISK /dev/{name}; mkdir /run/bin; PATH=/run/bin:$PATH
        printf '#!/bin/sh\\n%s "$@" | sed s,$DISK,/dev/{name},\\n' $(command -v lsblk) >/run/bin/new
        chmod +x /run/bin/new; mv /run/bin/new /run/bin/lsblk; hash -r
    """
    assert machine.output(xen + pasted(sandbox)).startswith("grown: type=ext4")


@pytest.mark.parametrize(
    "reason", ["no-ssm-agent", "no-instance-profile", "instance-stopped", "filesystem-timeout"]
)
def test_an_instance_that_cannot_be_reached_has_its_own_outcome_with_the_script(
    sandbox: Sandbox, reason: str
) -> None:
    disk = resized(sandbox, GROW)
    instance = sandbox.ec2.instances[disk.instance]
    if reason == "no-ssm-agent":
        instance["IamInstanceProfile"] = {"Id": "profile"}
    elif reason == "instance-stopped":
        instance["State"] = {"Name": "stopped"}
    elif reason == "filesystem-timeout":
        sandbox.ssm.agents[disk.instance] = reports(2)
        sweep(sandbox, **ENABLED)
        sandbox.ssm.time_out_commands()
    outcome = sweep(sandbox, **ENABLED).outcomes[-1]
    assert (outcome["status"], outcome["reason"]) == ("needs-person", reason)
    assert outcome["fix"].endswith(f"' sh {disk.volume} f")
    for command in (["explain", disk.volume], ["scan"]):
        assert reason in sandbox.cli(*command, "--format", "json").reasons


def test_a_hub_runs_the_members_document_on_windows_unless_it_is_paused(sandbox: Sandbox) -> None:
    unit = sandbox.organization.add_unit()
    hub = sandbox.hub("volumes", accounts=unit, filesystem_document=MEMBER_DOCUMENT)
    member = join(sandbox, hub, unit)
    make, region = sandbox.make_in(REGION, member.id), sandbox.region(REGION, member.id)
    image = make.image(Platform="windows")
    instance = make.instance(tags={SIZE: "16", **GROW}, volumes={"/dev/sdf": 8}, image=image)
    region.ssm.agents[instance] = reports(16)
    sandbox.events.drop()
    hub.sweep()
    region.ebs.move_modification(region.ec2.volumes_of(instance)["/dev/sdf"])
    assert sandbox.cli("pause").code == 0
    hub.deliver()
    assert sandbox.calls.named("SendCommand") == []
    sandbox.cli("resume")
    hub.sweep()
    region.ssm.run_commands()
    hub.deliver()
    assert history(sandbox) == [("grow-volume", "done"), ("grow-filesystem", "done")]
    assert [call.caller.account for call in sandbox.calls.named("SendCommand")] == [member.id]
