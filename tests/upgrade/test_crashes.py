"""Today's binaries complete a write before or after which release 28a190e crashed."""

import pytest

from sandbox import Calls, Sandbox
from upgrade.helpers import history, sweep, upgrade
from upgrade.writes import CRASHES, Crashed


@pytest.mark.parametrize("crashed", CRASHES, ids=lambda crashed: crashed.__name__)
def test_the_write_is_made_once_and_its_history_entry_ends(
    sandbox: Sandbox, crashed: Crashed
) -> None:
    write, resource, calls = crashed.write, upgrade(sandbox, "28a190e", crashed), Calls()
    for _ in range(2):
        if write.continued_by == "undo":
            run = sandbox.cli("undo", resource, "--yes")
            assert run.code == 0, run.stdout + run.stderr
            calls += run.calls
        else:
            calls += sweep(sandbox, write.continued_by, **write.settings).calls
        if write.call == "ec2:ModifyVolume":
            sandbox.ebs.move_modification(resource, "completed")
        sandbox.clock.advance(minutes=6)
    assert len(calls.named(write.call)) == (crashed.when == "before")
    assert write.is_made(sandbox, resource)
    assert "started" not in [state for _, state in history(sandbox)]
