"""The places that tools come from: PyPI, conda-forge, npm and the distribution's own packages."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from toolbox.tool import Tool, ensure, run

HERE = Path(__file__).parent
REQUIREMENTS = HERE.parent / "requirements"


@dataclass(frozen=True, kw_only=True)
class Venv(Tool):
    """A virtual environment with the pins of one file in scripts/requirements."""

    requirements: str

    @property
    def file(self) -> Path:
        return REQUIREMENTS / self.requirements

    def pins(self) -> str:
        return self.file.read_text()

    def install(self) -> None:
        run(sys.executable, "-m", "venv", self.home)
        run(self.home / "bin/pip", "install", "--disable-pip-version-check", "-r", self.file)


RATTLER = Venv(name="rattler", requirements="rattler.txt", links={"lib/rattler": "bin/python"})


@dataclass(frozen=True, kw_only=True)
class Conda(Tool):
    """A conda-forge package, installed by micromamba if it is here and by py-rattler if not."""

    spec: str

    def pins(self) -> str:
        return self.spec

    def install(self) -> None:
        if shutil.which("micromamba"):
            channel = ("--override-channels", "--channel", "conda-forge")
            run("micromamba", "create", "--yes", "--prefix", self.home, *channel, self.spec)
        else:
            ensure(RATTLER)
            run(RATTLER.home / "bin/python", HERE / "rattler_install.py", self.home, self.spec)


@dataclass(frozen=True, kw_only=True)
class Debs(Tool):
    """Packages of Debian or Ubuntu, and the dependencies that the machine lacks.

    They are only unpacked, so no maintainer script runs and no service starts.
    """

    packages: tuple[str, ...]

    def pins(self) -> str:
        return " ".join(self.packages)

    def install(self) -> None:
        apt = self.home / "apt"
        for directory in ("lists", "archives"):
            (apt / directory / "partial").mkdir(parents=True)
        own = (f"Dir::State::Lists={apt}/lists", f"Dir::Cache={apt}", "Debug::NoLocking=true")
        command = ("apt-get", "--yes", *(f"--option={each}" for each in own))
        run(*command, "update")
        only = ("--download-only", "--reinstall", "--no-install-recommends")
        run(*command, "install", *only, *self.packages)
        for package in (apt / "archives").glob("*.deb"):
            run("dpkg-deb", "--extract", package, self.home)
        shutil.rmtree(apt)


@dataclass(frozen=True, kw_only=True)
class Npm(Tool):
    """The packages that scripts/requirements/NAME/package-lock.json pins."""

    def pins(self) -> str:
        return (REQUIREMENTS / self.name / "package-lock.json").read_text()

    def install(self) -> None:
        shutil.copytree(REQUIREMENTS / self.name, self.home)
        run("npm", "ci", "--prefix", self.home, "--ignore-scripts", "--no-audit", "--no-fund")
