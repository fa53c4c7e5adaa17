"""The inside of a Linux instance: disk images, and a shell that can reach nothing else.

For each command the images become loop devices. The command runs under bubblewrap, whose /dev and
/sys/block have only those devices. This machine's files are read-only there, and there is no
network. The mounts and the loop devices end with the command, even if this process is killed.
"""

import os
import shlex
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

GIB = 2**30
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
MOUNT_POINT = "/mnt/my dätä"
#: There is no device mapper, so LVM only writes its metadata. See `Image.logical_volume`.
LVM_CONFIG = "global {activation=0} devices {obtain_device_list_from_udev=0 use_devicesfile=0}"
EXTENT = 4 * 2**20


def _tools() -> Path:
    return Path(os.environ.get("REMEDIATOR_TOOLS", ""), "lib/disk-tools").resolve()


@contextmanager
def _loop_device(image: Path, *options: str) -> Iterator[list[Path]]:
    """The device, and then its partitions."""
    losetup, partx = (shutil.which(name, path=SYSTEM_PATH) or name for name in ("losetup", "partx"))
    attach = [losetup, "--find", "--show", *options, str(image)]
    device = Path(subprocess.check_output(attach, text=True, stderr=subprocess.PIPE).strip())
    with ExitStack() as held:
        held.enter_context(device.open("rb"))
        # The kernel detaches a device that is open when it is closed.
        subprocess.run([losetup, "--detach", device], check=True)
        if "--partscan" in options:
            # Some kernels read no partition tables. This fails on a disk that has none.
            subprocess.run([partx, "--update", device], capture_output=True, check=False)
        names = Path("/sys/block", device.name).glob(f"{device.name}p*")
        partitions = [device.with_name(each.name) for each in names]
        # An open partition keeps its device number when the table is written, like a mounted one.
        for partition in partitions:
            held.enter_context(partition.open("rb"))
        yield [device, *partitions]


@cache
def why_unavailable() -> str | None:
    """Why this machine cannot run commands on disk images, if it cannot."""
    if os.geteuid() != 0:
        return "only root can attach a disk image to a loop device"
    if not shutil.which("apt-get"):
        return "the disk tools come from the packages of Debian or Ubuntu"
    if "\txfs\n" not in Path("/proc/filesystems").read_text():
        return "the kernel has not loaded xfs: run `modprobe xfs`"
    try:
        with NamedTemporaryFile() as image:
            image.truncate(2**20)
            with _loop_device(Path(image.name)):
                return None
    except (OSError, subprocess.CalledProcessError) as error:
        return f"no loop device can be attached: {getattr(error, 'stderr', error)}"


@dataclass
class Image:
    path: Path
    serial: str
    #: What is mounted during each command: "" for the whole disk, "p1", or "lv".
    mounted: str | None = None
    #: Whether a second loop device, from the first extent to the end, stands in for /dev/data/lv.
    logical_volume: bool = False

    def resize(self, gib: float) -> None:
        os.truncate(self.path, int(gib * GIB))


@dataclass
class Machine:
    directory: Path
    images: dict[str, Image] = field(default_factory=dict)  # by volume id
    is_root_full: bool = False

    def add_disk(self, volume: str, gib: float, setup: str = "") -> Image:
        """`setup` has scripts, separated by empty lines. `partition TABLE` partitions $DISK."""
        image = self.images[volume] = Image(self.directory / volume, volume.replace("-", ""))
        image.path.touch()
        image.resize(gib)
        for step in filter(None, setup.split("\n\n")):
            self.output(f'set -e\npartition() {{ printf "$1" | sfdisk -q "$DISK"; }}\n{step}')
        return image

    def output(self, script: str) -> str:
        done = self.run(script)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def run(self, script: str) -> "subprocess.CompletedProcess[str]":
        """Runs the script with `sh`, as root. $DISK is the disk that was added last."""
        tools = _tools()
        assert (tools / "usr/bin/bwrap").exists(), "use `scripts/with-tools --need disk-tools`"
        libraries = f"lib/{sysconfig.get_config_var('MULTIARCH')}"
        env = {
            "PATH": ":".join([*(f"{tools}{each}" for each in SYSTEM_PATH.split(":")), SYSTEM_PATH]),
            "LD_LIBRARY_PATH": f"{tools}/{libraries}:{tools}/usr/{libraries}",
            "LVM_SYSTEM_DIR": "/tmp/lvm",
        }
        command = [f"{tools}/usr/bin/bwrap", "--die-with-parent", "--ro-bind", "/", "/"]
        command += ["--unshare-pid", "--unshare-net", "--unshare-ipc", "--proc", "/proc"]
        command += ["--dev", "/dev", "--cap-drop", "ALL", "--cap-add", "CAP_SYS_ADMIN"]
        command += ["--tmpfs", "/run", "--tmpfs", "/mnt", "--tmpfs", "/sys/block"]
        command += ["--size", str(2**20), "--tmpfs", "/tmp", "--ro-bind", str(tools), str(tools)]
        boot = ["mkdir -p /run/udev/data /tmp/lvm", f"echo '{LVM_CONFIG}' >/tmp/lvm/lvm.conf"]
        with ExitStack() as attached:
            for image in self.images.values():
                arguments, lines, env["DISK"] = _attach(image, attached)
                command, boot = command + arguments, boot + lines
            if self.is_root_full:
                boot.append("! cat /dev/zero >/tmp/full 2>/dev/null")
            command += ["sh", "-ec", "\n".join([*boot, 'exec sh -c "$0"']), script]
            return subprocess.run(
                command, env=env, capture_output=True, text=True, timeout=120, check=False
            )


def _attach(image: Image, attached: ExitStack) -> tuple[list[str], list[str], str]:
    """bubblewrap's arguments for the image, the lines to run first, and the disk's name."""
    nodes = attached.enter_context(_loop_device(image.path, "--partscan"))
    disk, number = nodes[0], nodes[0].stat().st_rdev
    arguments = [word for node in map(str, nodes) for word in ("--dev-bind", node, node)]
    entry = Path("/sys/block", disk.name)
    arguments += ["--symlink", str(entry.readlink()), str(entry)]
    # lsblk reads the serial number from udev's database.
    record = f"/run/udev/data/b{os.major(number)}:{os.minor(number)}"
    lines = [f"echo E:ID_SERIAL_SHORT={shlex.quote(image.serial)} >{record}"]
    if image.logical_volume:
        [stand_in] = attached.enter_context(_loop_device(image.path, f"--offset={EXTENT}"))
        arguments += ["--dev-bind", str(stand_in), "/dev/data/lv"]
    if image.mounted is not None:
        source = "/dev/data/lv" if image.mounted == "lv" else f"{disk}{image.mounted}"
        lines.append(f"mount -o X-mount.mkdir {source} '{MOUNT_POINT}'")
    return arguments, lines, str(disk)
