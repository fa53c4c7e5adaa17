"""The script of action.yml, against a release that is served on loopback."""

import hashlib
import os
import re
import shutil
import subprocess
import tarfile
import threading
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from plans import FIXTURES, HERE
from sandbox.programs import ROOT, binary

ARCHIVE = "remediator-linux-x86_64.tar.gz"
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
RELEASE = f"example/remediator/releases/download/v{VERSION}"
SERVER = "module.platform.module.server.aws_instance.this"


@dataclass
class Runner:
    directory: Path
    url: str

    @property
    def release(self) -> Path:
        return self.directory / "served" / RELEASE

    @property
    def workspace(self) -> Path:
        return self.directory / "workspace"

    def written(self, name: str) -> str:
        path = self.directory / name
        return path.read_text() if path.exists() else ""

    def run(self, system: str = "Linux", **inputs: str) -> "subprocess.CompletedProcess[str]":
        """With only the variables that action.yml and a runner set."""
        action = (ROOT / "action.yml").read_text()
        names = re.findall(r"(INPUT_\w+): \$\{\{ inputs\.([\w-]+) \}\}", action)
        inputs = {"files": "plan.json", "offline": "true"} | inputs
        env = {variable: inputs.pop(name.replace("-", "_"), "") for variable, name in names}
        assert not inputs
        env |= {
            "PATH": os.environ["PATH"],
            "AWS_EC2_METADATA_DISABLED": "true",
            "ACTION_REPOSITORY": "example/remediator",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_WORKSPACE": str(self.workspace),
            "GITHUB_OUTPUT": str(self.directory / "output"),
            "GITHUB_STEP_SUMMARY": str(self.directory / "summary"),
            "RUNNER_OS": system,
            "RUNNER_ARCH": "X64",
            "RUNNER_TEMP": str(self.directory),
        }
        script = ROOT / "scripts/check-action"
        return subprocess.run(
            script, env=env, cwd=self.workspace, capture_output=True, text=True, check=False
        )


@pytest.fixture
def runner(tmp_path: Path) -> Iterator[Runner]:
    handler = partial(SimpleHTTPRequestHandler, directory=str(tmp_path / "served"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        runner = Runner(tmp_path, f"http://127.0.0.1:{server.server_port}")
        runner.release.mkdir(parents=True)
        runner.workspace.mkdir()
        shutil.copy(FIXTURES / "incidents.plan.json", runner.workspace / "plan.json")
        # A debug build is too large to pack for each test.
        launcher = tmp_path / "launcher"
        launcher.write_text(f'#!/bin/sh\nexec "{binary("remediator")}" "$@"\n')
        launcher.chmod(0o755)
        with tarfile.open(runner.release / ARCHIVE, "w:gz") as archive:
            archive.add(launcher, "dist/remediator")
        digest = hashlib.sha256((runner.release / ARCHIVE).read_bytes()).hexdigest()
        sums = f"{'0' * 64}  remediator-linux-arm64.tar.gz\n{digest}  {ARCHIVE}\n"
        (runner.release / "SHA256SUMS").write_text(sums)
        yield runner
        server.shutdown()


def test_a_finding_fails_the_step_with_an_annotation_and_a_summary(runner: Runner) -> None:
    run = runner.run()
    assert run.returncode == 1, run.stderr
    assert f"::error title={SERVER} (size-ignored)::" in run.stdout
    assert runner.written("summary").startswith("## `remediator check` failed")
    report = Path(runner.written("output").removeprefix("report=").strip())
    assert report.read_text() == runner.written("summary")


def test_inputs_stay_text_and_may_have_several_lines(runner: Runner) -> None:
    name = "-a $(touch made) *.json"
    shutil.copy(runner.workspace / "plan.json", runner.workspace / name)
    inputs = {
        "files": f"plan.json\r\n\n {name}\n",
        "ignore": "module.platform\naws_eks_node_group.workers",
    }
    run = runner.run(**inputs)
    assert (run.returncode, (runner.workspace / "made").exists()) == (0, False)
    assert "Checked 10 resources" in run.stdout
    assert runner.run(**inputs, strict="true").returncode == 1


def test_an_archive_that_cannot_be_verified_is_not_run(runner: Runner) -> None:
    def refusal(**inputs: str) -> str:
        run = runner.run(**inputs)
        assert (run.returncode, runner.written("summary")) == (2, "")
        return run.stdout

    assert "does not have the expected checksum" in refusal(sha256="0" * 64)
    with (runner.release / ARCHIVE).open("ab") as archive:
        archive.write(b"\0")
    assert "does not have the expected checksum" in refusal()
    (runner.release / "SHA256SUMS").write_text("")
    assert f"does not list {ARCHIVE}" in refusal()
    (runner.release / "SHA256SUMS").unlink()
    assert "Cannot download SHA256SUMS" in refusal()
    assert "must be true or false" in refusal(strict="yes")
    assert "no release for Windows" in refusal(system="Windows")


def test_a_mirror_needs_no_list_of_checksums_if_the_checksum_is_given(runner: Runner) -> None:
    mirror = runner.release.rename(runner.directory / "served/mirror")
    (mirror / "SHA256SUMS").unlink()
    digest = hashlib.sha256((mirror / ARCHIVE).read_bytes()).hexdigest()
    assert runner.run(download_url=f"{runner.url}/mirror/", sha256=digest.upper()).returncode == 1


def test_the_revision_of_changed_only_is_fetched_into_a_shallow_clone(runner: Runner) -> None:
    origin = runner.directory / "origin"
    shutil.copytree(HERE / "incidents", origin)
    commit = "git -c user.name=a -c user.email=a@example.com commit -q"
    setup = f"""
        git init -q -b main && git add . && {commit} -m base
        git checkout -q -b work && {commit} --allow-empty -m work
        git clone -q --depth=1 file://{origin} {runner.workspace}/clone
    """
    subprocess.run(["bash", "-ec", setup], cwd=origin, check=True)
    run = runner.run(source="clone", changed_only="origin/main")
    assert "update-will-be-rejected" in run.stdout, run.stderr
    assert SERVER not in run.stdout
    assert "Cannot fetch the revision" in runner.run(source="clone", changed_only="absent").stdout
