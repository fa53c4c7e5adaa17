"""A release's files for tests, and the commands of its manual."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import archive
import package

MANUAL = archive.ROOT / "docs/deploying.md"


def fake_binary(name: str, glibc: str = "2.30") -> bytes:
    """For tests that deploy a function and never run it."""
    return f"{name}\0GLIBC_2.2.5\0GLIBC_{glibc}\0".encode()


def lay_out_release(root: Path, glibc: str = "2.30", arch: str = "x86_64") -> None:
    """Writes what an unpacked archive holds, with fake binaries."""
    for name in (*package.FUNCTIONS, "remediator"):
        (root / "built" / name).mkdir(parents=True)
        (root / "built" / name / "bootstrap").write_bytes(fake_binary(name, glibc))
    package.main(root / "built", root / "built/dist", arch)
    archive.copy_release(root / "built/dist", arch, root)
    shutil.rmtree(root / "built")


def code_blocks(page: Path, heading: str, language: str = "sh") -> list[str]:
    """The code blocks between this second-level heading and the next."""
    [section] = (s for s in page.read_text().split("\n## ") if s.startswith(f"{heading}\n"))
    return re.findall(f"```{language}\n(.*?)```", section, re.DOTALL)


def shell(directory: Path, script: str, stdin: str = "") -> "subprocess.CompletedProcess[str]":
    """Runs commands with the unpacked CLI on PATH, and with no Rust toolchain."""
    others = (entry for entry in os.get_exec_path() if not Path(entry, "cargo").exists())
    env = {
        "PATH": os.pathsep.join([f"{directory}/remediator/dist", *others]),
        "TF_CLI_ARGS": "-no-color",
        "TF_CLI_ARGS_apply": "-parallelism=40",
        "TF_CLI_ARGS_destroy": "-parallelism=40",
        "__SAM_CLI_APP_DIR": str(directory),
    }
    # SAM would otherwise look on the network for a newer version of itself.
    (directory / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))
    return subprocess.run(
        ["bash", "-e", "-c", script],
        cwd=directory,
        env=os.environ | env,
        input=stdin,
        capture_output=True,
        text=True,
        check=False,
    )


def succeed(directory: Path, script: str, stdin: str = "") -> str:
    run = shell(directory, script, stdin)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout
