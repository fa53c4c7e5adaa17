"""What the tests that continue from a recording have in common."""

from typing import Any

from sandbox import HubRun, Invocation, Sandbox
from upgrade.release import Replay, State, recording_path, run_sweep

DONE = "done"


def upgrade(sandbox: Sandbox, commit: str, state: State) -> str:
    """Leaves the account as the release did, after its leases have expired."""
    release = Replay(sandbox, recording_path(commit, state))
    resource = state(release)
    release.load_items()
    sandbox.clock.advance(minutes=6)
    return resource


def sweep(sandbox: Sandbox, job: str = "volumes", **settings: Any) -> Invocation | HubRun:
    run = run_sweep(sandbox, job, **settings)
    assert "failed" not in [status for status, _ in run.verdicts], run.outcomes
    assert "unreadable-record" not in run.reasons
    return run


def history(sandbox: Sandbox) -> list[tuple[str, str]]:
    changes = sorted(sandbox.stored("change"), key=lambda change: change["at"])
    return [(change["action"], change["state"]) for change in changes]


def undo(sandbox: Sandbox) -> None:
    [change] = sandbox.stored("change")
    assert change["id"] in sandbox.cli("history", change["resource"]).stdout
    run = sandbox.cli("undo", change["id"], "--yes")
    assert run.code == 0, run.stdout + run.stderr
