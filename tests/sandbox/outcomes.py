"""The outcomes that a function's reply and the CLI's JSON have in common."""

import json
from abc import ABC, abstractmethod

from sandbox.calls import Json


class HasOutcomes(ABC):
    @property
    @abstractmethod
    def outcomes(self) -> list[Json]:
        """Fails, showing why, if the run gave none."""

    def outcome(self, resource: str = "") -> Json:
        """The only outcome, or the only one whose resource contains this text."""
        found = [each for each in self.outcomes if resource in each["resource"]]
        if len(found) != 1:
            shown = json.dumps(self.outcomes, indent=2)
            raise AssertionError(f"expected one outcome for {resource or 'anything'}, got {shown}")
        return found[0]

    @property
    def reasons(self) -> list[str]:
        return [each["reason"] for each in self.outcomes]

    @property
    def verdicts(self) -> list[tuple[str, str]]:
        """Each outcome's status and reason."""
        return [(each["status"], each["reason"]) for each in self.outcomes]
