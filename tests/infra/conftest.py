import pytest


@pytest.fixture(autouse=True)
def unlogged(monkeypatch: pytest.MonkeyPatch) -> None:
    """These tests use other roles and tables, so their calls stay out of the end-to-end log."""
    monkeypatch.delenv("REMEDIATOR_CALL_LOG", raising=False)
