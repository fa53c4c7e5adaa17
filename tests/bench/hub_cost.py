"""A hub's monthly cost, from measured calls, us-east-1 list prices and the assumptions below."""

from collections.abc import Mapping

from sandbox import HubRun
from sandbox.calls import Calls

ACCOUNT_REGIONS = 160
SWEEPS_PER_MONTH = {"capacity": 30 * 24 * 12, "volumes": 30 * 24, "launches": 30 * 24}
# Assumptions: loopback says nothing about AWS's latency, or about how busy an account is.
SECONDS_PER_BATCH = 3.0
SECONDS_PER_EVENT = 0.5
EVENTS_PER_MONTH = ACCOUNT_REGIONS * 30 * 100
#: Lambda's five idle pollers each ask each queue three times a minute.
IDLE_POLLS_PER_MONTH = 3 * 5 * 3 * 60 * 24 * 30

GB_SECOND, INVOCATION, SQS_REQUEST = 0.0000166667, 0.20e-6, 0.50e-6
READ, WRITE, FORWARDED_EVENT, LOG_BYTE = 0.125e-6, 0.625e-6, 1e-6, 0.50e-9
#: At most eight metrics for each function, ten alarms, the topic's key and the dashboard.
FIXED = 3 * 8 * 0.30 + 10 * 0.10 + 1 + 3


def read_units(calls: Calls) -> int:
    batches = (call.params["RequestItems"] for call in calls.named("dynamodb:BatchGetItem"))
    keys = sum(len(wanted["Keys"]) for batch in batches for wanted in batch.values())
    return keys + len(calls.named("dynamodb:GetItem", "dynamodb:Query"))


def write_units(calls: Calls) -> int:
    return len(calls.named("dynamodb:PutItem", "dynamodb:DeleteItem"))


def monthly(runs: Mapping[str, HubRun], measured_account_regions: int) -> dict[str, float]:
    """Dollars by part. The functions have 1 GB, and every item and query is one unit."""
    parts = {"Lambda": 0.0, "DynamoDB": 0.0, "SQS": IDLE_POLLS_PER_MONTH * SQS_REQUEST, "logs": 0.0}
    for job, run in runs.items():
        times = SWEEPS_PER_MONTH[job] * ACCOUNT_REGIONS / measured_account_regions
        calls, batches = run.calls, len(run.invocations)
        parts["Lambda"] += times * batches * (SECONDS_PER_BATCH * GB_SECOND + INVOCATION)
        parts["DynamoDB"] += times * (read_units(calls) * READ + write_units(calls) * WRITE)
        # Lambda receives and deletes each batch.
        parts["SQS"] += times * (len(calls.named("sqs:*")) + 2 * batches) * SQS_REQUEST
        parts["logs"] += times * sum(len(each.output) for each in run.invocations) * LOG_BYTE
    handling = SECONDS_PER_EVENT * GB_SECOND + INVOCATION + 3 * SQS_REQUEST + 4 * READ + WRITE
    return parts | {"events": EVENTS_PER_MONTH * (FORWARDED_EVENT + handling), "fixed": FIXED}
