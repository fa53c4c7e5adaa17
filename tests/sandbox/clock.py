"""The one clock of the sandbox and of the binaries that run in it."""

import heapq
import itertools
import os
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

# A Wednesday, noon in Tokyo, and far enough from midnight UTC that no daily cap rolls over.
START = datetime(2027, 1, 13, 3, 0, tzinfo=UTC)


def iso(moment: datetime, timespec: str = "seconds") -> str:
    """The time as AWS writes it."""
    return moment.astimezone(UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


class Clock:
    """Real time plus an offset, and the work that AWS has put off until later."""

    def __init__(self, file: Path, *, movable: bool) -> None:
        self.lock = threading.RLock()  # guards all of the sandbox's state
        self._file = file
        self.movable = movable  # a change needs a `reset`
        self._offset = timedelta(0)
        self._timers: list[tuple[datetime, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self._settling = False

    def now(self) -> datetime:
        return datetime.now(UTC) + self._offset

    def set(self, moment: datetime | str) -> None:
        """Jumps to a time with a zone, such as `2027-01-13T19:00+09:00`, and runs on from it."""
        moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        self.advance(moment - self.now())

    def advance(self, by: timedelta = timedelta(0), **units: float) -> None:
        """Takes a `timedelta` or its arguments: `advance(days=7, minutes=1)`."""
        if not self.movable:
            raise RuntimeError("this sandbox runs in real time, so its clock cannot move")
        with self.lock:
            self._offset += by + timedelta(**units)
            draft = self._file.with_suffix(".new")
            draft.write_text(f"{self._offset.total_seconds():+.6f}\n")
            draft.replace(self._file)
            self.settle()

    def later(self, work: Callable[[], object], delay: timedelta = timedelta(0)) -> None:
        """Runs `work` once the current call has its answer and `delay` has passed."""
        due = self.now() + delay if delay else datetime.min.replace(tzinfo=UTC)
        heapq.heappush(self._timers, (due, next(self._order), work))

    def settle(self) -> None:
        """Does the work that is due."""
        with self.lock:
            if self._settling:
                return
            self._settling = True
            try:
                while self._timers and self._timers[0][0] <= self.now():
                    heapq.heappop(self._timers)[2]()
            finally:
                self._settling = False

    def reset(self) -> None:
        self._timers.clear()
        self._offset = timedelta(0)
        if self.movable:
            self.set(START)

    def environment(self) -> dict[str, str]:
        """Variables that make a child follow this clock, even when it moves later."""
        if not self.movable:
            return {}
        library = os.environ.get("REMEDIATOR_LIBFAKETIME", "")
        if not Path(library).is_file():
            raise RuntimeError("REMEDIATOR_LIBFAKETIME names no file: use scripts/with-tools")
        return {
            "LD_PRELOAD": library,
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "NO_FAKE_STAT": "1",
        }
