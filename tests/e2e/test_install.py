"""The CLI, installed as the README says and run away from the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

from plans import FIXTURES
from sandbox.programs import ROOT


def test_the_cli_runs_anywhere_after_cargo_install_from_git(tmp_path: Path) -> None:
    # This directory has the SDK compiled. Installing puts the last commit's binary in it.
    target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
    built, saved = target / "debug/remediator", target / "debug/remediator.saved"
    shutil.copy2(built, saved)
    source = ["--locked", "--git", ROOT.as_uri(), "remediator"]
    places = ["--debug", "--target-dir", target, "--root", tmp_path]
    try:
        subprocess.run(["cargo", "install", *source, *places], cwd=tmp_path, check=True)
    finally:
        saved.replace(built)

    shutil.copy(FIXTURES / "incidents.plan.json", tmp_path)
    command = [tmp_path / "bin/remediator", "check", "--offline", "incidents.plan.json"]
    run = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True, check=False)
    assert run.returncode == 1
    assert "update-will-be-rejected" in run.stdout
