"""`remediator check` on a very large plan."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from bench.figure import Figure
from bench.rig import Rig
from sandbox import Json
from sandbox.programs import ROOT

SAMPLE = ROOT / "crates/check/tests/fixtures/incidents.plan.json"
PLAN_BYTES = 50 * 1024 * 1024
RUNS = 5


def large_plan(rig: Rig) -> Iterator[Figure]:
    """`remediator check --offline` on a 50 MB plan."""

    def check(path: Path) -> tuple[float, int]:
        began = time.monotonic()
        run = rig.sandbox.cli("check", path, "--offline", "--format", "json")
        seconds = time.monotonic() - began
        return seconds, sum(each["status"] != "skipped" for each in run.outcomes)

    sample, path = json.loads(SAMPLE.read_text()), rig.directory / "plan.json"
    each = len(_repeated(sample, 2)) - len(_repeated(sample, 1))
    copies = PLAN_BYTES // each + 1
    path.write_text(_repeated(sample, copies))
    times, findings = zip(*(check(path) for _ in range(RUNS)), strict=True)
    yield Figure("size", "MB", path.stat().st_size / 1e6, at_least=50)
    yield Figure("findings", "", min(findings), at_least=copies * check(SAMPLE)[1])
    yield Figure(f"wall time, median of {RUNS}", "s", median(times), under=2)


def _repeated(plan: Json, copies: int) -> str:
    """The plan that Terraform would write if the root module were called with this `count`."""
    modules = [f"module.stack[{n}]" for n in range(copies)]

    def values(root: Json) -> Json:
        children = [{**_moved(root["root_module"], name), "address": name} for name in modules]
        return {"root_module": {"child_modules": children}}

    def changes(key: str) -> list[Json]:
        moved = ((name, _moved(each, name)) for name in modules for each in plan.get(key, []))
        return [{"module_address": name, **each} for name, each in moved]

    inputs = {name: {"references": [f"var.{name}"]} for name in plan["variables"]}
    stack = {
        "source": "./stack",
        "count_expression": {"constant_value": copies},
        "expressions": inputs,
        "module": plan["configuration"]["root_module"],
    }
    whole = plan | {
        "planned_values": values(plan["planned_values"]),
        "prior_state": plan["prior_state"] | {"values": values(plan["prior_state"]["values"])},
        "resource_changes": changes("resource_changes"),
        "resource_drift": changes("resource_drift"),
        "configuration": plan["configuration"]
        | {"root_module": {"module_calls": {"stack": stack}}},
    }
    return json.dumps(whole, separators=(",", ":"))


def _moved(node: Json, module: str) -> Json:
    def move(key: str, value: Any) -> Any:
        if key in ("address", "module_address"):
            return f"{module}.{value}"
        if key in ("resources", "child_modules"):
            return [_moved(each, module) for each in value]
        return value

    return {key: move(key, value) for key, value in node.items()}
