"""The Linux script, with real tools on disk images."""

import hashlib
import re

import pytest

from definitions import LINUX_SCRIPT
from sandbox.machine import EXTENT, GIB, MOUNT_POINT, Image, Machine

VOLUME, OTHER = "vol-0123456789abcdef0", "vol-0123456789abcdef1"
GPT = 'partition "label: gpt\\n,8M\\n,\\n"\n\n'
MBR = 'partition "label: dos\\n,\\n"\n\n'
XFS, EXT4 = "mkfs.xfs -q", "mkfs.ext4 -q"
GROUP = f"pvcreate --dataalignment {EXTENT}b $DISK\nvgcreate data $DISK\n"
NEW_VOLUME = "lvcreate --activate n --zero n data"


def grow(machine: Machine, *arguments: str) -> tuple[int, str]:
    """The exit status and the last line."""
    done = machine.run(f"set -- {' '.join(arguments or [VOLUME])}\n{LINUX_SCRIPT}")
    return done.returncode, (done.stdout or done.stderr).splitlines()[-1]


def grown_gib(machine: Machine) -> float:
    code, line = grow(machine)
    found = re.fullmatch(rf"grown: type=\w+ filesystem_bytes=(\d+) disk_bytes={2 * GIB}", line)
    assert (code, bool(found)) == (0, True), line
    return int(found[1]) / GIB


def digest(image: Image) -> str:
    """Of the start of the disk, which has every table and label that these tests write."""
    with image.path.open("rb") as disk:
        return hashlib.sha256(disk.read(16 * 2**20)).hexdigest()


def mounted_gib(machine: Machine) -> float:
    return int(machine.output(f"df -B1 --output=size '{MOUNT_POINT}'").split()[-1]) / GIB


def with_logical_volume(machine: Machine) -> Image:
    image = machine.add_disk(VOLUME, 1, f"{GROUP}{NEW_VOLUME} --name lv --extents 100%FREE")
    image.logical_volume = True
    machine.output(f"{XFS} /dev/data/lv")
    image.mounted = "lv"
    return image


@pytest.mark.parametrize(
    ("setup", "node"),
    [
        (f"{XFS} $DISK", ""),
        (f"{GPT}{XFS} ${{DISK}}p2", "p2"),
        (f"{MBR}{XFS} ${{DISK}}p1", "p1"),
        # As on Amazon Linux and Ubuntu, the last partition does not have the highest number.
        (f'partition "label: gpt\\n32M,\\n1M,8M\\n"\n\n{XFS} ${{DISK}}p1', "p1"),
    ],
)
def test_a_mounted_xfs_grows_and_keeps_its_files_and_a_second_run_changes_nothing(
    machine: Machine, setup: str, node: str
) -> None:
    image = machine.add_disk(VOLUME, 1, setup)
    image.mounted = node
    machine.output(f"echo kept >'{MOUNT_POINT}/file'")
    image.resize(2)
    assert mounted_gib(machine) < 1
    assert 1.96 < grown_gib(machine) == grown_gib(machine) <= 2
    assert mounted_gib(machine) > 1.9
    assert machine.output(f"cat '{MOUNT_POINT}/file'") == "kept"


@pytest.mark.parametrize(("table", "node"), [("", "$DISK"), (GPT, "${DISK}p2")])
def test_an_ext4_grows_and_is_consistent(machine: Machine, table: str, node: str) -> None:
    """It is not mounted, because growing a mounted one needs a capability that containers lack."""
    machine.add_disk(VOLUME, 1, f"{table}{EXT4} {node}").resize(2)
    assert 1.98 < grown_gib(machine) == grown_gib(machine) <= 2
    machine.output(f"e2fsck -fn {node}")


def test_a_partition_grows_when_the_root_file_system_is_full(machine: Machine) -> None:
    image = machine.add_disk(VOLUME, 1, f"{GPT}{XFS} ${{DISK}}p2")
    image.mounted, machine.is_root_full = "p2", True
    image.resize(2)
    assert machine.run("growpart $DISK 2").returncode == 2
    assert grown_gib(machine) > 1.98


@pytest.mark.parametrize("is_root_full", [False, True])
def test_the_only_logical_volume_grows(machine: Machine, is_root_full: bool) -> None:
    with_logical_volume(machine).resize(2)
    machine.is_root_full = is_root_full
    assert grown_gib(machine) == grown_gib(machine) == 2 - EXTENT / GIB
    size = machine.output("lvs --noheadings --nosuffix --units b -o lv_size data")
    assert int(size) == 2 * GIB - EXTENT


@pytest.mark.parametrize(
    ("setup", "gib", "cause"),
    [
        ("", 2, "holds no file system, not ext4 or xfs"),
        (f"{GPT}{EXT4} ${{DISK}}p1\nmkswap ${{DISK}}p2", 2, "p2 holds swap, not ext4 or xfs"),
        (f"{MBR}mkfs.ext2 -q ${{DISK}}p1", 2, "p1 holds ext2"),
        (f"{GPT}{XFS} ${{DISK}}p2", 2, "p2 is not mounted"),
        (f"{MBR}{EXT4} ${{DISK}}p1", 2049, "uses MBR. Convert it to GPT"),
        ('partition "label: dos\\n,,E\\n,\\n"', 2, "p5 is a logical partition"),
        ("pvcreate $DISK", 2, "is in no volume group"),
        (f"{GROUP}{NEW_VOLUME} -l 9\n{NEW_VOLUME} -l 9", 2, "data has 2 logical volumes"),
        (f"{GROUP}{NEW_VOLUME} -l 9 --name lv", 2, "/dev/data/lv is not active"),
    ],
)
def test_anything_else_is_named_and_not_changed(
    machine: Machine, setup: str, gib: int, cause: str
) -> None:
    image = machine.add_disk(VOLUME, 1, setup)
    image.resize(gib)
    before = digest(image)
    code, line = grow(machine)
    assert (code, line.partition(":")[0], digest(image)) == (1, "unchanged", before)
    assert cause in line


def test_only_the_disk_with_the_volumes_serial_number_is_changed(machine: Machine) -> None:
    images = [machine.add_disk(volume, 1, f"{EXT4} $DISK") for volume in (VOLUME, OTHER)]
    for image in images:
        image.resize(2)
    before = digest(images[1])
    # An old id has eight digits.
    for arguments in (["vol-01234567"], ["vol-01234567", "f"]):
        assert grow(machine, *arguments)[1].startswith("unchanged: no disk has the serial number")
    assert (grown_gib(machine), digest(images[1])) == (2, before)


def test_a_tool_that_fails_is_quoted_and_its_status_asks_for_no_reboot(machine: Machine) -> None:
    machine.add_disk(VOLUME, 1, f"{EXT4} $DISK")
    failing = "resize2fs() { echo no space >&2; return 194; }"
    done = machine.run(f"{failing}\nset -- {VOLUME}\n{LINUX_SCRIPT}")
    assert (done.returncode, done.stdout) == (1, "failed: resize2fs: no space \n")


def test_a_command_sees_only_the_images_and_cannot_write_to_this_machine(machine: Machine) -> None:
    machine.add_disk(VOLUME, 1)
    devices = "find /dev -exec test -b {} ';' -print"
    disk, *seen = machine.output(f"echo $DISK; lsblk -npro NAME; {devices}").split()
    assert seen == [disk, disk]
    assert machine.output("findmnt -no OPTIONS /").startswith("ro,")
