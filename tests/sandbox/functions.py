"""A deployed function: its settings, its identity, and ways to invoke it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from sandbox.calls import ACCOUNT, REGION, Caller
from sandbox.environment import for_product
from sandbox.gateway import Gateway
from sandbox.programs import binary
from sandbox.runtime import TIMEOUT, Invocation, Process


@dataclass
class Function:
    gateway: Gateway = field(repr=False)
    job: str
    env: dict[str, str | None]
    command: Sequence[str] | None = None  # in place of the job's binary
    role_path: str = "/"
    region: str = REGION

    @property
    def name(self) -> str:
        return f"remediator-{self.job}"

    @property
    def arn(self) -> str:
        return f"arn:aws:lambda:{self.region}:{ACCOUNT}:function:{self.name}"

    def warm(self) -> Process:
        """One process for several events: `with function.warm() as process:`."""
        mode = self.env.get("REMEDIATOR_MODE") or "observe"
        caller = Caller(self.job, self.name, self.name, mode=mode, path=self.role_path)
        caller.is_single = not self.env.get("REMEDIATOR_MEMBER_ROLE")
        provided = {
            "AWS_ACCESS_KEY_ID": self.gateway.issue_key(caller),
            "AWS_REGION": self.region,
            "AWS_SESSION_TOKEN": "sandbox",
            "AWS_LAMBDA_FUNCTION_NAME": self.name,
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "128",
            "AWS_LAMBDA_LOG_GROUP_NAME": f"/aws/lambda/{self.name}",
            "AWS_LAMBDA_LOG_STREAM_NAME": "sandbox",
        }
        clock = self.gateway.clock
        env = for_product({**provided, **clock.environment(), **self.env})
        return Process(self.command or [str(binary(self.job))], env, self.arn, caller, clock)

    def invoke(self, event: Any, timeout: float = TIMEOUT) -> Invocation:
        """Runs one event in a new process."""
        with self.warm() as process:
            return process.invoke(event, timeout)

    def sweep(self, timeout: float = TIMEOUT) -> Invocation:
        return self.invoke({"action": "sweep"}, timeout)

    def together(self, *events: Any) -> list[Invocation]:
        """Runs the events at once, each in its own process."""
        with ThreadPoolExecutor(len(events)) as pool:
            return list(pool.map(self.invoke, events))

    def deliver(self) -> list[Invocation]:
        """Hands over the waiting events that its rules match.

        Fails if an invocation does. Events that the invocations cause are left waiting.
        """
        invocations = []
        with self.warm() as process:
            for event in self.gateway.events.take(self.job):
                invocations.append(last := process.invoke(event))
                if last.error:
                    raise AssertionError(f"{event} failed: {last.error}\n{last.output}")
        return invocations
