"""The CLI, installed from the last commit and run away from the checkout."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from plans import FIXTURES
from sandbox.programs import ROOT, TARGET


def borrow_dependencies(built: Path, scratch: Path) -> None:
    """Spares the install the SDK's long build.

    Our own crates are left out: cargo would take them as fresh, or else write over them.
    """
    ours = shutil.ignore_patterns("*remediator*")
    for name, copy in (("deps", os.link), ("build", os.link), (".fingerprint", shutil.copy2)):
        shutil.copytree(built / name, scratch / name, copy_function=copy, ignore=ours)


def test_the_cli_runs_anywhere_after_cargo_install_from_git(tmp_path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=TARGET) as scratch:
        borrow_dependencies(TARGET / "debug", Path(scratch, "debug"))
        source = ["--locked", "--git", ROOT.as_uri(), "remediator"]
        places = ["--debug", "--target-dir", scratch, "--root", tmp_path]
        subprocess.run(["cargo", "install", *source, *places], cwd=tmp_path, check=True)

    shutil.copy(FIXTURES / "incidents.plan.json", tmp_path)
    command = [tmp_path / "bin/remediator", "check", "--offline", "incidents.plan.json"]
    run = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True, check=False)
    assert run.returncode == 1
    assert "update-will-be-rejected" in run.stdout
