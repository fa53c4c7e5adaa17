"""The generated templates, and the rule that their statements and patterns are written once."""

import re

import templates
from templates import INFRA


def test_the_generated_templates_are_up_to_date() -> None:
    stale = [str(path) for path, text in templates.render().items() if path.read_text() != text]
    assert stale == [], "run `make templates`"


def test_no_statement_or_pattern_is_written_outside_the_definitions() -> None:
    patterns = ("cloudformation/*.yaml", "terraform/*.tf", "terraform/modules/*/*.tf")
    sources = [path for pattern in patterns for path in INFRA.glob(pattern)]
    assert sources
    written = re.compile(r"\b(Effect|detail-type) *[:=]")
    assert [path for path in sources if written.search(path.read_text())] == []
