"""One sandbox for the whole run, emptied before each test that asks for it."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import pytest

from sandbox import Sandbox
from sandbox.machine import Machine, why_unavailable


@pytest.fixture(scope="session")
def running_sandbox() -> Iterator[Sandbox]:
    with Sandbox() as running:
        yield running


@pytest.fixture
def sandbox(running_sandbox: Sandbox) -> Iterator[Sandbox]:
    running_sandbox.reset()
    yield running_sandbox
    running_sandbox.faults.clear()
    running_sandbox.check()


@pytest.fixture
def machine(tmp_path: Path) -> Iterator[Machine]:
    if why := why_unavailable():
        message = f"NOT TESTED: the script that grows a file system, because {why}"
        warnings.warn(message, stacklevel=1)
        pytest.skip(message)
    made = Machine(tmp_path)
    yield made
    for image in made.images.values():
        image.path.unlink()
