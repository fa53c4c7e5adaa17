"""The recordings are complete."""

import json

import pytest

from upgrade.catalogue import RELEASES
from upgrade.release import ITEMS, recording_path

#: `tag-batch` is left out, because the commands that use it have no table.
KINDS_OF_28A190E = """
    budget change change-name cluster-access cursor group heartbeat instance karpenter lease member
    notice pause pause-change pending-snapshots published repair resize snapshot survey volume
    with-instance
"""


@pytest.mark.parametrize("commit", RELEASES)
def test_every_state_has_a_recording_and_every_recording_a_state(commit: str) -> None:
    expected = {recording_path(commit, state) for state in RELEASES[commit]}
    assert set((ITEMS / commit).iterdir()) == expected


def test_every_kind_of_record_that_28a190e_writes_is_recorded() -> None:
    recordings = (json.loads(path.read_text()) for path in (ITEMS / "28a190e").iterdir())
    kinds = {item["pk"]["S"].rpartition("#")[2] for each in recordings for item in each["items"]}
    assert kinds == set(KINDS_OF_28A190E.split())
