"""How the demo talks. Everything that it shows of the product is the product's own output."""

import os
import re
import shlex
import shutil
import textwrap
from pathlib import Path
from typing import TextIO

from sandbox import CliRun, Invocation, Json, Sandbox

BOLD, DIM, RED, GREEN, YELLOW, BLUE, CYAN = "1", "2", "31", "32", "33", "34", "36"
STATUS_COLOURS = {
    "done": GREEN,
    "planned": CYAN,
    "waiting": BLUE,
    "skipped": DIM,
    "needs-person": YELLOW,
    "failed": RED,
}
INDENT = " " * 4
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Narrator:
    def __init__(self, out: TextIO) -> None:
        self._out = out
        self._colour = out.isatty() and not os.environ.get("NO_COLOR")
        self._width = min(shutil.get_terminal_size((100, 24)).columns, 100)

    def heading(self, text: str) -> None:
        self._print(f"\n{self._paint(text, BOLD)}\n{self._paint('=' * len(text), DIM)}")

    def step(self, text: str) -> None:
        """What happens next in the story."""
        self._print("\n" + self._paint(self._wrap(text, "  ", first="> "), BOLD))

    def note(self, text: str) -> None:
        self._print(self._paint(self._wrap(text, INDENT), DIM))

    def fact(self, label: str, value: object) -> None:
        """Something read from the account. Sizes are shown as min/desired/max."""
        shown = "/".join(map(str, value)) if isinstance(value, tuple) else str(value)
        self._print(f"{INDENT}{label}: {self._paint(shown, CYAN)}")

    def error(self, text: str) -> None:
        """An error that AWS or Terraform gave."""
        self._print(self._paint(self._wrap(text, INDENT), RED))

    def quote(self, text: str, indent: str = INDENT) -> None:
        """Text whose lines must stay as they are: code, a notice, a command's output."""
        for line in text.rstrip().splitlines():
            self._print(f"{indent}{self._paint('|', DIM)} {self._paint(line)}".rstrip())

    def outcomes(self, *runs: Invocation, hide: tuple[str, ...] = ()) -> None:
        """The replies of these invocations, less the statuses in `hide`, and what they changed."""
        for run in runs:
            for outcome in run.outcomes:
                if outcome["status"] not in hide:
                    self.outcome(outcome)
        if not any(run.outcomes for run in runs):
            self.note("Nothing to report.")
        if writes := [name for run in runs for name in run.calls.writes.names]:
            self.note(f"Called {', '.join(writes)}")

    def outcome(self, outcome: Json) -> None:
        status = self._paint(outcome["status"], BOLD, STATUS_COLOURS[outcome["status"]])
        reason, resource = self._paint(outcome["reason"]), _short(outcome["resource"])
        self._print(f"{INDENT}{status}  {reason}  {self._paint(resource, DIM)}")
        self._print(self._paint(self._wrap(outcome["message"], INDENT + "  ")))
        if fix := outcome.get("fix"):
            self.quote(fix, INDENT + "  ")

    def cli(self, sandbox: Sandbox, *args: str | Path) -> CliRun:
        """Runs the CLI, and shows the command and its output."""
        words = [arg.name if isinstance(arg, Path) else arg for arg in args]
        self._print(INDENT + self._paint(f"$ remediator {shlex.join(words)}", CYAN))
        run = sandbox.cli(*args)
        self.quote(run.stderr + run.stdout)
        return run

    def check(self, holds: object, claim: str) -> None:
        """States a result, and stops the demo if it is not so."""
        if not holds:
            raise SystemExit(f"The demo stopped, because this was not so: {claim}")
        self._print(self._paint(self._wrap(claim, INDENT + "   ", first=INDENT + "ok "), GREEN))

    def _wrap(self, text: str, indent: str, first: str | None = None) -> str:
        return textwrap.fill(
            text,
            self._width,
            initial_indent=first or indent,
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )

    def _paint(self, text: str, *codes: str) -> str:
        text = CONTROL.sub("?", text)
        return f"\x1b[{';'.join(codes)}m{text}\x1b[0m" if self._colour and codes else text

    def _print(self, text: str) -> None:
        print(text, file=self._out, flush=True)


def excerpt(pattern: str, output: str) -> str:
    """The part of Terraform's output that matters. Stops the demo if it is missing."""
    if found := re.search(pattern, output):
        return found[0]
    raise SystemExit(f"The demo stopped, because Terraform did not say {pattern!r}:\n{output}")


def _short(arn: str) -> str:
    """The part of an ARN that a person would call the resource by."""
    if found := re.search(r":nodegroup/([^/]+/[^/]+)|:autoScalingGroupName/(.+)", arn):
        return found[1] or found[2]
    return arn.rpartition("/")[2] if arn.startswith("arn:") else arn
