"""The demo's narrator shows outcomes as they are."""

import io

import pytest

from demo.narrator import Narrator

OUTCOME = {
    "resource": "arn:aws:eks:us-east-1:123456789012:nodegroup/prod/workers/1234",
    "status": "needs-person",
    "reason": "would-shrink",
    "message": "A name with \x1b[2J in it.",
    "fix": "tags = {\n  a = 1\n}",
}


class Terminal(io.StringIO):
    def isatty(self) -> bool:
        return True


def test_an_outcome_is_plain_text_in_a_pipe() -> None:
    out = io.StringIO()
    Narrator(out).outcome(OUTCOME)
    assert out.getvalue().splitlines() == [
        "    needs-person  would-shrink  prod/workers",
        "      A name with ?[2J in it.",
        "      | tags = {",
        "      |   a = 1",
        "      | }",
    ]


def test_a_status_has_its_colour_on_a_terminal(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("NO_COLOR", raising=False)
    out = Terminal()
    Narrator(out).outcome(OUTCOME)
    assert "\x1b[1;33mneeds-person\x1b[0m" in out.getvalue()


def test_a_false_claim_stops_the_demo() -> None:
    with pytest.raises(SystemExit, match="the volume is back"):
        Narrator(io.StringIO()).check(False, "the volume is back")
