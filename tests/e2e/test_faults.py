"""The three real binaries in a large, throttled or broken account."""

import json
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bench.table import Table
from e2e.backlog import MAKERS, TIMEOUT
from e2e.helpers.orphans import TAG_AND_SNAPSHOT
from sandbox import ACCOUNT, REGION, Call, Sandbox
from sandbox.calls import JOBS

every_job = pytest.mark.parametrize("job", JOBS)
CONCURRENCY = 16
MANY = 40
KIB = 1024
LISTINGS = {
    "capacity": "eks:ListClusters",
    "volumes": "ec2:DescribeVolumes",
    "launches": "autoscaling:DescribeAutoScalingGroups",
}


@every_job
def test_with_a_third_of_calls_throttled_or_failing_sweeps_converge(
    sandbox: Sandbox, job: str
) -> None:
    backlog, dice = MAKERS[job](sandbox, 12), random.Random(1)
    hooks = [
        sandbox.faults.throttle(where=lambda _: dice.random() < 1 / 9),
        sandbox.faults.fail("*", where=lambda _: dice.random() < 1 / 8),
        # These take effect, and the caller cannot know it.
        sandbox.faults.fail("*", when="after", where=lambda _: dice.random() < 1 / 7),
    ]
    runs = backlog.work_off(most_sweeps=14)
    assert backlog.left == []
    assert all(hook.fired for hook in hooks)
    assert [run.exit_code for run in runs] == [None] * len(runs)


@every_job
def test_work_runs_side_by_side_within_its_bound(sandbox: Sandbox, job: str) -> None:
    backlog, crowd = MAKERS[job](sandbox, MANY), threading.Condition()
    waiting = most = 0

    def linger(_: Call) -> None:
        nonlocal waiting, most
        with crowd:
            waiting += 1
            most = max(most, waiting)
            crowd.wait(1)
            waiting -= 1

    hook = sandbox.faults.run(backlog.write, linger)
    backlog.sweep()
    assert hook.fired == MANY
    assert 1 < most <= CONCURRENCY


@every_job
def test_a_sweep_stops_before_its_deadline_and_the_next_begins_at_the_tail(
    sandbox: Sandbox, job: str
) -> None:
    backlog = MAKERS[job](sandbox, MANY)

    def cut_short() -> set[str]:
        """The first change takes all but 30 s of the invocation. Gives who was changed."""
        late = sandbox.faults.run(
            backlog.write, lambda _: sandbox.clock.advance(seconds=TIMEOUT - 30), nth=1
        )
        run = backlog.sweep()
        late.remove()
        assert ("waiting", "out-of-time") in run.verdicts
        assert [each for each in run.outcomes if each["status"] == "failed"] == []
        written = str([call.params for call in run.calls.writes])
        return {name for name in backlog.names if name in written}

    head = cut_short()
    (cursor,) = (item for item in sandbox.records() if item["pk"]["S"].endswith("#cursor"))
    (stopped_at,) = (name for name in backlog.names if name in cursor["data"]["S"])
    assert head
    assert stopped_at not in head
    sandbox.snapshots.complete()
    resumed = cut_short()
    if job == "capacity":
        # The delay outlasts the 2-minute leases of the concurrent resizes, which cancels them.
        assert min(resumed) >= stopped_at
    else:
        assert stopped_at in resumed
    backlog.work_off(most_sweeps=3)
    assert backlog.left == []


@every_job
def test_a_resource_that_aws_refuses_stops_no_other(sandbox: Sandbox, job: str) -> None:
    backlog = MAKERS[job](sandbox, 4)
    bad = backlog.names[0]
    sandbox.faults.deny(backlog.write, where=lambda call: bad in str(call.params))
    first, *_ = backlog.work_off(most_sweeps=2)
    assert backlog.left == [bad]
    assert first.outcome(bad)["reason"] == "access-denied"


@every_job
@pytest.mark.parametrize(("version", "data"), [("1", "{not json"), ("999", "{}")])
def test_an_unreadable_record_is_left_alone_and_stops_no_other(
    sandbox: Sandbox, job: str, version: str, data: str
) -> None:
    backlog = MAKERS[job](sandbox, 4)
    bad, (kind, key) = backlog.names[0], backlog.record
    item = {
        "pk": {"S": f"{job}#{ACCOUNT}#{REGION}#{kind}"},
        "sk": {"S": key},
        "version": {"N": version},
        "revision": {"S": "1"},
        "data": {"S": data},
    }
    sandbox.client("dynamodb").put_item(TableName=sandbox.table, Item=item)
    first, *_ = backlog.work_off(most_sweeps=2)
    assert backlog.left == [bad]
    assert first.outcome(bad)["reason"] == "unreadable-record"
    assert item in sandbox.records()


def test_a_hung_connection_times_out_and_the_call_is_made_again(sandbox: Sandbox) -> None:
    """The three run at once, since each waits out the real timeout."""
    backlogs = [MAKERS[job](sandbox, 1) for job in ("volumes", "capacity", "launches")]
    hooks = [sandbox.faults.hang(call, caller=job, nth=1) for job, call in LISTINGS.items()]
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda backlog: backlog.function.sweep(), backlogs))
    assert [hook.fired for hook in hooks] == [1, 1, 1]
    for backlog, run in zip(backlogs, runs, strict=True):
        writes = TAG_AND_SNAPSHOT if backlog.function.job == "volumes" else [backlog.write]
        assert (run.error, run.calls.writes.names) == (None, writes)


@every_job
def test_a_service_that_never_answers_is_named_before_the_deadline(
    sandbox: Sandbox, job: str
) -> None:
    sandbox.faults.hang(LISTINGS[job])
    error = sandbox.function(job).sweep(timeout=3).error
    assert error["errorType"] == "aws-unavailable"
    assert LISTINGS[job] in error["errorMessage"]


@every_job
def test_a_flood_stays_within_aws_limits_and_what_is_left_out_is_counted(
    sandbox: Sandbox, job: str
) -> None:
    sandbox.home.handlers |= Table().handlers()
    flood, junk, template = 900, '"\\\N{SNOWMAN}<' * 64, sandbox.make.template()
    for n in range(flood):
        if job == "volumes":
            sandbox.make.volume(tags={"remediator:cleanup": junk})
        else:
            tags = {"remediator:schedule" if job == "capacity" else "remediator:launch": junk}
            sandbox.make.asg(f"{n:0255}", (0, 0, 1), template=template, tags=tags)
    run = sandbox.function(job).sweep()

    omitted = run.reply["omitted"]["needs-person"]
    assert len(run.outcomes) + omitted == run.metrics[0]["NeedsPerson"] == flood
    assert len(json.dumps(run.reply)) < 6 * KIB * KIB
    assert max(len(line.encode()) for line in run.output.split("\n")) < 256 * KIB
    for call in run.calls.named("PutItem"):
        assert len(json.dumps(call.params["Item"])) < 400 * KIB
        assert len(call.params["Item"]["sk"]["S"].encode()) <= KIB
    (notice,) = sandbox.notices()
    assert len(notice.message.encode()) + len(json.dumps(notice.attributes)) < 256 * KIB
    assert len(notice.subject) < 100
    names = re.findall(r"^\S+: needs-person \(|^    \S+$", notice.email, re.MULTILINE)
    assert f"{flood - len(names)} more notices" in notice.email
