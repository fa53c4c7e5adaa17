"""One line of the results."""

from dataclasses import dataclass
from typing import ClassVar

COLUMNS = "  {:<46}{:>12}{:>12}  {}"


@dataclass(frozen=True)
class Figure:
    HEADING: ClassVar[str] = COLUMNS.format("", "remediator", "Custodian", "target")

    name: str
    unit: str
    ours: float | None
    theirs: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    under: float | None = None

    def _targets(self) -> list[tuple[str, bool]]:
        if self.ours is None:
            return []
        targets = []
        if self.at_least is not None:
            targets.append((f"at least {self._show(self.at_least)}", self.ours >= self.at_least))
        if self.at_most is not None:
            targets.append((f"at most {self._show(self.at_most)}", self.ours <= self.at_most))
        if self.under is not None:
            targets.append((f"under {self._show(self.under)}", self.ours < self.under))
        return targets

    @property
    def ratio(self) -> float:
        if self.ours is None or self.theirs is None:
            raise ValueError(f"{self.name} was measured on one side only")
        return self.theirs / self.ours

    @property
    def is_missed(self) -> bool:
        return not all(met for _, met in self._targets())

    def _show(self, value: float | None) -> str:
        if value is None:
            return ""
        digits = 0 if isinstance(value, int) or value >= 100 else 1 if value >= 10 else 2
        return f"{value:,.{digits}f} {self.unit}".strip()

    def __str__(self) -> str:
        verdicts = ", ".join(f"{text}: {'met' if ok else 'MISSED'}" for text, ok in self._targets())
        shown = self._show(self.ours), self._show(self.theirs)
        return COLUMNS.format(self.name, *shown, verdicts).rstrip()
