"""The sandbox as benchmarks use it, and the two sides that run in it."""

from dataclasses import replace
from pathlib import Path

from bench.custodian import Custodian
from bench.table import Table
from sandbox import ACCOUNT, Function, Invocation, Sandbox
from sandbox.account import Env

# The timeout that the SAM template and the Terraform module deploy.
TIMEOUT = 300.0
LATENCY = 0.020
SWEEP = {"action": "sweep"}
# Both sides find their certificates as they do by default, whatever this shell says.
NO_CERTIFICATES = dict.fromkeys(("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"))


class Rig:
    def __init__(self, sandbox: Sandbox, directory: Path) -> None:
        self.sandbox = sandbox
        self.directory = directory
        self.custodian = Custodian(directory / "custodian")

    def reset(self, *, real_time: bool = True) -> None:
        """An empty account, whose table, topic and STS are cheaper than moto's."""
        self.sandbox.clock.movable = not real_time
        self.sandbox.reset()
        self.table = Table()
        self.sandbox.home.handlers |= self.table.handlers()
        self.sandbox.home.handlers["sns:Publish"] = lambda _: {"MessageId": "sent"}
        self.sandbox.home.handlers["sts:GetCallerIdentity"] = lambda _: {"Account": ACCOUNT}

    def ours(self, job: str, env: Env | None = None, **settings: object) -> Function:
        return self.sandbox.function(job, env={**NO_CERTIFICATES, **(env or {})}, **settings)

    def theirs(self, env: Env | None = None) -> Function:
        """Custodian in the `volumes` function's place, so that the same faults apply to it."""
        return replace(self.ours("volumes", env), command=self.custodian.command)


def sound(run: Invocation) -> Invocation:
    """A run that failed measures nothing, so it stops the benchmark."""
    outcomes = run.reply.get("outcomes", []) if isinstance(run.reply, dict) else []
    if problem := run.error or [each for each in outcomes if each["status"] == "failed"][:1]:
        raise RuntimeError(f"an invocation failed: {problem}\n{run.output[-2000:]}")
    return run


def mib(run: Invocation) -> float:
    if run.peak_kib is None:
        raise RuntimeError("peak memory is read from /proc, which this system lacks")
    return run.peak_kib / 1024


def cpu(run: Invocation) -> float:
    if run.cpu_seconds is None:
        raise RuntimeError("CPU time is read from /proc, which this system lacks")
    return run.cpu_seconds
