"""The sandbox runs functions as Lambda does, and breaks their calls when told to."""

import json
import sys
import threading
from pathlib import Path

import boto3
import pytest
from botocore.exceptions import ClientError

from sandbox import AwsError, Function, Sandbox, wire
from sandbox.environment import confined
from sandbox.listener import Listener

CREATE = "CreateVolume&Size=1&AvailabilityZone=us-east-1a"


@pytest.fixture(autouse=True)
def unlogged(monkeypatch: pytest.MonkeyPatch) -> None:
    """The probe is not the product, so its calls stay out of the log that the roles are held to."""
    monkeypatch.delenv("REMEDIATOR_CALL_LOG", raising=False)


def probe(sandbox: Sandbox, **settings: str) -> Function:
    function = sandbox.function("volumes", **settings)
    function.command = [sys.executable, "-S", str(Path(__file__).with_name("probe_function.py"))]
    return function


def test_a_warm_process_follows_the_clock(sandbox: Sandbox) -> None:
    with probe(sandbox).warm() as process:
        first = process.invoke({"n": 1})
        sandbox.clock.set("2031-05-01T09:00+09:00")
        second = process.invoke({"n": 2}, timeout=900)
    assert first.reply["pid"] == second.reply["pid"]
    assert second.reply["now"] == pytest.approx(1935360000, abs=60)
    assert second.reply["deadline"] == pytest.approx(1935360900, abs=60)
    assert second.reply["arn"].endswith(":123456789012:function:remediator-volumes")
    assert second.logs == [{"handled": {"n": 2}}]


def test_an_exit_at_start_is_reported_with_its_output(sandbox: Sandbox) -> None:
    run = probe(sandbox, mode="loud").sweep()
    assert (run.began, run.exit_code, run.output) == (False, 1, "REMEDIATOR_MODE is bad\n")


def test_a_failed_invocation_has_an_error_and_no_outcomes(sandbox: Sandbox) -> None:
    run = probe(sandbox).invoke({"error": {"errorMessage": "no"}})
    assert run.error == {"errorMessage": "no"}
    with pytest.raises(AssertionError, match="the invocation failed"):
        run.outcome()


def test_calls_are_attributed_to_the_function(
    sandbox: Sandbox, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("REMEDIATOR_CALL_LOG", str(tmp_path / "calls"))
    sandbox.client("ec2").describe_volumes()
    run = probe(sandbox).invoke({"calls": [CREATE]})
    assert run.calls.names == ["ec2:CreateVolume"]
    identity = sandbox.events.one("CreateVolume")["detail"]["userIdentity"]
    assert identity["arn"].endswith(":assumed-role/remediator-volumes/remediator-volumes")
    [event] = sandbox.client("cloudtrail").lookup_events()["Events"]
    assert event["Username"] == "remediator-volumes"
    line = json.loads((tmp_path / "calls").read_text())
    assert (line["caller"], line["mode"], line["action"]) == (
        "volumes",
        "enforce",
        "ec2:CreateVolume",
    )
    assert line["parameters"]["Size"] == 1


def test_a_function_is_handed_only_the_events_that_its_rules_match(sandbox: Sandbox) -> None:
    volume = sandbox.make.volume(tags={"Name": "data"})
    sandbox.make.instance(tags={"Remediator:Cleanup": "true"}, volumes={"sdf": volume})
    handed = [run.logs[0]["handled"] for run in probe(sandbox).deliver()]
    assert [event["source"] for event in handed] == ["aws.tag", "aws.ec2", "aws.ec2"]
    assert (handed[1]["detail"]["state"], handed[2]["detail"]["eventName"]) == (
        "running",
        "AttachVolume",
    )
    assert probe(sandbox).deliver() == []


def test_two_invocations_overlap(sandbox: Sandbox) -> None:
    both = threading.Barrier(2, timeout=30)
    sandbox.faults.run("*", lambda _: both.wait())
    runs = probe(sandbox).together({"calls": [CREATE]}, {"calls": ["DescribeVolumes"]})
    assert [run.calls.names for run in runs] == [["ec2:CreateVolume"], ["ec2:DescribeVolumes"]]


@pytest.mark.parametrize(("when", "made"), [("before", 1), ("after", 2)])
def test_a_process_is_killed_at_its_nth_call(sandbox: Sandbox, when: str, made: int) -> None:
    sandbox.faults.kill(nth=2, when=when)
    run = probe(sandbox).invoke({"calls": [CREATE] * 3})
    assert (run.exit_code, len(sandbox.ebs.volumes)) == (-9, made)


def test_a_hung_call_runs_into_the_deadline(sandbox: Sandbox) -> None:
    sandbox.faults.hang("DescribeVolumes")
    run = probe(sandbox).invoke({"calls": ["DescribeVolumes"]}, timeout=0.5)
    assert run.error["errorType"] == "Sandbox.Timedout"


def test_a_fault_hits_the_product_alone_and_as_often_as_told(sandbox: Sandbox) -> None:
    sandbox.faults.deny("ec2:Describe*", times=1)
    sandbox.client("ec2").describe_volumes()
    run = probe(sandbox).invoke({"calls": ["DescribeVolumes"] * 2})
    assert [call.error for call in run.calls] == ["UnauthorizedOperation", None]


def test_throttling_repeats_for_a_seed(sandbox: Sandbox) -> None:
    def statuses() -> list[int]:
        sandbox.faults.clear()
        sandbox.faults.throttle(fraction=0.3, seed=7)
        return probe(sandbox).invoke({"calls": ["DescribeVolumes"] * 20}).reply["statuses"]

    first = statuses()
    assert set(first) == {200, 503}
    assert statuses() == first


def test_a_rate_limit_lets_its_burst_through(sandbox: Sandbox) -> None:
    sandbox.faults.rate_limit("DescribeVolumes", burst=2, per_second=0)
    run = probe(sandbox).invoke({"calls": ["DescribeVolumes"] * 3})
    assert run.reply["statuses"] == [200, 200, 503]


@pytest.mark.parametrize(
    ("service", "method"),
    [
        ("ec2", "describe_volumes"),
        ("eks", "list_clusters"),
        ("sns", "list_topics"),
        ("autoscaling", "describe_tags"),
        ("dynamodb", "list_tables"),
        ("cloudtrail", "lookup_events"),
    ],
)
def test_an_error_is_in_the_protocol_of_its_service(
    sandbox: Sandbox, service: str, method: str
) -> None:
    listener = Listener(lambda _: wire.error(service, AwsError("Odd", "a < b")))
    client = boto3.client(service, endpoint_url=f"http://{listener.address}")
    with pytest.raises(ClientError, match=r"\(Odd\).*a < b"):
        getattr(client, method)()
    listener.close()


def test_a_users_account_is_out_of_a_childs_reach() -> None:
    theirs = ["AWS_PROFILE", "AWS_ENDPOINT_URL_EC2", "AWS_CONFIG_FILE", "https_proxy", "ALL_PROXY"]
    env = confined({"PATH": "/bin", **dict.fromkeys(theirs, "theirs")}, "http://127.0.0.1:1")
    assert "theirs" not in env.values()
    assert (env["PATH"], env["AWS_ENDPOINT_URL"]) == ("/bin", "http://127.0.0.1:1")
