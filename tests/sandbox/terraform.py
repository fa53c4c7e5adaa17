"""Real Terraform with the real AWS provider, pointed at the sandbox by the environment."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from sandbox.calls import Json

PROVIDER = """
terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.0" }
  }
}

provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  max_retries                 = 1
}
"""
LOCK = ".terraform.lock.hcl"


@dataclass
class Run:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        """Both streams on one line, since Terraform wraps its messages."""
        return " ".join((self.stdout + self.stderr).split())


class Terraform:
    """One working directory. Keyword arguments are Terraform variables."""

    def __init__(self, directory: Path, initialised: Path) -> None:
        self.directory = directory
        if not (initialised / LOCK).exists():
            initialised.mkdir(exist_ok=True)
            (initialised / "provider.tf").write_text(PROVIDER)
            _run(initialised, ["init", "-input=false"], {}, check=True)
        shutil.copytree(initialised, directory, symlinks=True, dirs_exist_ok=True)

    def write(self, source: str, name: str = "main.tf") -> None:
        """Writes or replaces a file. Write a module's files before the file that calls it."""
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        if 'module "' in source and path.parent == self.directory:
            self.run("get")

    def run(self, command: str, *args: str, check: bool = True, **variables: object) -> Run:
        return _run(self.directory, [command, *args], variables, check=check)

    def apply(self, *, check: bool = True, **variables: object) -> Run:
        """Raises if it fails, unless `check` is false."""
        return self.run("apply", "-auto-approve", check=check, **variables)

    def plan(self, **variables: object) -> Run:
        """Saves the plan as `saved.plan`. The code is 0 for no changes, and 2 for some."""
        run = self.run("plan", "-detailed-exitcode", "-out=saved.plan", check=False, **variables)
        if run.code not in (0, 2):
            raise AssertionError(f"terraform plan failed:\n{run.stdout}{run.stderr}")
        return run

    def show(self) -> Path:
        """Writes the last plan as JSON, and returns the file."""
        path = self.directory / "plan.json"
        path.write_text(self.run("show", "-json", "saved.plan").stdout)
        return path

    def outputs(self) -> Json:
        state = json.loads((self.directory / "terraform.tfstate").read_text())
        return {name: output["value"] for name, output in state["outputs"].items()}


def _run(directory: Path, args: list[str], variables: Json, *, check: bool) -> Run:
    env = {**os.environ, "TF_IN_AUTOMATION": "1", "TF_INPUT": "0"}
    for name, value in variables.items():
        env[f"TF_VAR_{name}"] = value if isinstance(value, str) else json.dumps(value)
    command = ["terraform", args[0], "-no-color", *args[1:]]
    done = subprocess.run(
        command, cwd=directory, env=env, capture_output=True, text=True, timeout=600, check=False
    )
    if check and done.returncode:
        raise AssertionError(f"terraform {args[0]} failed:\n{done.stdout}{done.stderr}")
    return Run(done.returncode, done.stdout, done.stderr)
