"""Things that go wrong with the product's calls. A test's own calls are never affected."""

import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypedDict, Unpack

from sandbox import wire
from sandbox.calls import AwsError, Call

When = Literal["before", "after"]


class Dropped(Exception):
    """The caller gets no answer."""


class Match(TypedDict, total=False):
    """Which of the calls that fit a hook's pattern set it off."""

    when: When  # "before" (the default) the call takes effect, or "after" it has
    nth: int  # only the Nth, counted from 1
    times: int  # only the first so many
    caller: str  # a job or "cli"
    where: Callable[[Call], bool]


@dataclass(eq=False)
class Hook:
    pattern: str
    effect: Callable[[Call], object]
    match: Match
    seen: int = 0
    fired: int = 0  # assert on this, to be sure that the fault happened
    active: bool = True

    def remove(self) -> None:
        self.active = False

    def claims(self, call: Call, when: When) -> bool:
        match = self.match
        if not (self.active and match.get("when", "before") == when and call.matches(self.pattern)):
            return False
        if match.get("caller", call.caller.name) != call.caller.name:
            return False
        if "where" in match and not match["where"](call):
            return False
        self.seen += 1
        if match.get("nth", self.seen) != self.seen or self.seen > match.get("times", self.seen):
            return False
        self.fired += 1
        return True


class Faults:
    """Each method takes a pattern (see `Call.matches`) and the options of `Match`."""

    def __init__(self) -> None:
        self._hooks: list[Hook] = []
        self._lock = threading.RLock()
        self._cleared = threading.Event()

    def run(self, pattern: str, effect: Callable[[Call], object], **match: Unpack[Match]) -> Hook:
        """Runs `effect` while the caller waits. It may use the sandbox, and raise `AwsError`."""
        hook = Hook(pattern, effect, match)
        self._hooks.append(hook)
        return hook

    def fail(
        self,
        pattern: str,
        code: str = "InternalError",
        message: str = "The sandbox was told to fail this call.",
        status: int | None = None,
        **match: Unpack[Match],
    ) -> Hook:
        """The SDK retries a status of 500, which is the default only for `Internal...` codes."""

        def effect(_: Call) -> None:
            raise AwsError(code, message, status or (500 if code.startswith("Internal") else 400))

        return self.run(pattern, effect, **match)

    def deny(self, pattern: str, **match: Unpack[Match]) -> Hook:
        """Answers as the service does when IAM refuses."""

        def effect(call: Call) -> None:
            code = "AccessDenied" if wire.is_query(call.service) else "AccessDeniedException"
            code = "UnauthorizedOperation" if call.service == "ec2" else code
            message = f"User: {call.caller.arn} is not authorized to perform: {call.name}"
            raise AwsError(code, message, 403)

        return self.run(pattern, effect, **match)

    def throttle(
        self, pattern: str = "*", fraction: float = 1.0, seed: int = 0, **match: Unpack[Match]
    ) -> Hook:
        dice, where = random.Random(seed), match.get("where", lambda _: True)
        match["where"] = lambda call: where(call) and dice.random() < fraction
        return self.run(pattern, _throttle, **match)

    def rate_limit(self, pattern: str, burst: int, per_second: float) -> Hook:
        """Throttles what exceeds one token bucket, which refills in real time."""
        tokens, filled = float(burst), time.monotonic()

        def is_over(_: Call) -> bool:
            nonlocal tokens, filled
            now = time.monotonic()
            tokens, filled = min(burst, tokens + (now - filled) * per_second), now
            if tokens < 1:
                return True
            tokens -= 1
            return False

        return self.run(pattern, _throttle, where=is_over)

    def delay(self, pattern: str, seconds: float, **match: Unpack[Match]) -> Hook:
        return self.run(pattern, lambda _: time.sleep(seconds), **match)

    def hang(self, pattern: str, **match: Unpack[Match]) -> Hook:
        """Keeps the connection open and silent until `clear`."""
        cleared = self._cleared

        def effect(_: Call) -> None:
            cleared.wait()
            raise Dropped

        return self.run(pattern, effect, **match)

    def kill(self, pattern: str = "*", **match: Unpack[Match]) -> Hook:
        """Kills the calling process: `kill(nth=3, when="after")`."""

        def effect(call: Call) -> None:
            if call.caller.kill:
                call.caller.kill()
            raise Dropped

        return self.run(pattern, effect, **match)

    def clear(self) -> None:
        self._hooks = []
        self._cleared.set()
        self._cleared = threading.Event()

    def apply(self, call: Call, when: When) -> None:
        if not call.caller.is_product:
            return
        for hook in list(self._hooks):
            with self._lock:
                claimed = hook.claims(call, when)
            if claimed:
                hook.effect(call)


def _throttle(call: Call) -> None:
    if call.service == "ec2":
        raise AwsError("RequestLimitExceeded", "Request limit exceeded.", 503)
    if call.service == "eks":
        raise AwsError("TooManyRequestsException", "Too Many Requests", 429)
    code = "Throttling" if wire.is_query(call.service) else "ThrottlingException"
    raise AwsError(code, "Rate exceeded")
