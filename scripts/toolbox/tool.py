"""What every tool shares: the cache, one installer at a time, and copies that are already here."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "remediator"


@dataclass(frozen=True)
class Program:
    """A program, and the oldest version of it that will do."""

    name: str
    oldest: tuple[int, ...]

    def on_path(self) -> Path | None:
        outside = [entry for entry in os.get_exec_path() if not Path(entry).is_relative_to(CACHE)]
        found = shutil.which(self.name, path=os.pathsep.join(outside))
        if found is None:
            return None
        reply = subprocess.run([found, "--version"], capture_output=True, text=True, check=False)
        version = re.search(r"(\d+)\.(\d+)", reply.stdout)
        if reply.returncode or not version or tuple(map(int, version.groups())) < self.oldest:
            return None
        return Path(found).absolute()


@dataclass(frozen=True, kw_only=True)
class Tool(ABC):
    """Something that is installed into a directory of its own, unless the machine has it."""

    name: str
    programs: tuple[Program, ...] = ()
    #: Where the tool appears in the cache, and the place in its directory that this links to.
    #: A link that dangles, as a venv's Python does after an upgrade, has it installed again.
    links: dict[str, str] = field(default_factory=dict)

    @property
    def home(self) -> Path:
        return CACHE / self.name

    @abstractmethod
    def pins(self) -> str:
        """Text that changes when the tool must be installed again."""

    @abstractmethod
    def install(self) -> None:
        """Fills `home`, which does not exist yet."""

    def already_here(self) -> dict[str, Path]:
        """Links to a copy that the machine has, or nothing."""
        found = {
            f"bin/{program.name}": path for program in self.programs if (path := program.on_path())
        }
        return found if len(found) == len(self.programs) else {}


def say(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


def run(*command: str | Path) -> None:
    """Runs an installer. Its progress goes to stderr, since stdout belongs to the caller."""
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)


def ensure(tool: Tool) -> None:
    """The stamp is written last, so an interrupted installation starts again."""
    stamp = CACHE / "stamps" / tool.name

    def ready() -> bool:
        linked = all((CACHE / link).exists() for link in tool.links)
        return linked and stamp.exists() and stamp.read_text() == tool.pins()

    if ready():
        return
    stamp.parent.mkdir(parents=True, exist_ok=True)
    with stamp.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another process that is installing {tool.name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not ready():
            stamp.unlink(missing_ok=True)
            _provide(tool)
            stamp.write_text(tool.pins())


def _provide(tool: Tool) -> None:
    links = tool.already_here()
    if links:
        say(f"Using {', '.join(map(str, links.values()))}")
    else:
        say(f"Installing {tool.name} into {tool.home} (once)")
        shutil.rmtree(tool.home, ignore_errors=True)
        tool.install()
        links = {link: tool.home / place for link, place in tool.links.items()}
    for link, target in links.items():
        path = CACHE / link
        path.parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(target)
