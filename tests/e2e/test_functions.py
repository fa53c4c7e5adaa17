"""What the three functions share: their start, their TLS, their logs and their metrics."""

from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from bench import tls
from bench.rig import NO_CERTIFICATES
from e2e.backlog import MAKERS
from sandbox import Sandbox
from sandbox.calls import JOBS

every_job = pytest.mark.parametrize("job", JOBS)
NOT_X509 = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


@every_job
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("REMEDIATOR_MODE", "enforced"),
        ("REMEDIATOR_TABLE", None),
        ("REMEDIATOR_TOPIC_ARN", "alerts"),
        ("REMEDIATOR_GRACE", "7"),
        ("REMEDIATOR_SNAPSHOT_RETENTION", "-1d"),
        ("REMEDIATOR_MAX_DELETES_PER_DAY", "-1"),
        ("REMEDIATOR_MAX_NODES_ADDED", "many"),
        ("REMEDIATOR_MAX_GIB_ADDED_PER_DAY", "1TiB"),
        ("AWS_CA_BUNDLE", "/no/such/bundle.pem"),
    ],
)
def test_a_bad_setting_stops_the_function_at_start_and_names_itself(
    sandbox: Sandbox, job: str, name: str, value: str | None
) -> None:
    run = sandbox.function(job, env={name: value}).sweep()
    assert (run.began, run.exit_code, run.calls) == (False, 1, [])
    (line,) = run.logs
    assert line["level"] == "ERROR"
    assert name in line["message"]
    assert (value or "") in line["message"]


@every_job
def test_each_outcome_is_one_json_log_line_and_is_counted_in_the_metrics(
    sandbox: Sandbox, job: str
) -> None:
    backlog = MAKERS[job](sandbox, 3)
    sandbox.faults.deny(backlog.write, nth=1)
    run = backlog.sweep()
    assert len(run.logs) == len(run.output.splitlines())

    logged = [line for line in run.logs if "reason" in line]
    for line, outcome in zip(logged, run.outcomes, strict=True):
        assert outcome.items() <= line.items()
        assert line["span"]["requestId"]
    # A launch repair also asks a person for an edit.
    warnings = {"WARN"} if job == "launches" else set()
    assert {line["level"] for line in logged} == {"INFO", "ERROR", *warnings}

    (metrics,) = run.metrics
    (declared,) = metrics["_aws"]["CloudWatchMetrics"]
    assert (declared["Namespace"], declared["Dimensions"]) == ("Remediator", [["Function"]])
    assert metrics["Function"] == f"remediator-{job}"
    counts = Counter(each["status"].title().replace("-", "") for each in run.outcomes)
    expected = dict(counts) | {"Sweeps": 1}
    assert {each["Name"]: metrics[each["Name"]] for each in declared["Metrics"]} == expected


@every_job
def test_an_invocation_that_fails_still_has_its_metrics(sandbox: Sandbox, job: str) -> None:
    run = sandbox.function(job).invoke({"action": "dance"})
    assert run.error["errorType"] == "malformed-event"
    assert [(line["Failed"], "Sweeps" in line) for line in run.metrics] == [(1, False)]


@every_job
def test_a_sweep_with_no_outcome_sends_one_metric(sandbox: Sandbox, job: str) -> None:
    (metrics,) = sandbox.function(job).sweep().metrics
    assert set(metrics) == {"_aws", "Function", "Sweeps"}


@pytest.mark.parametrize(
    ("text", "cause"), [("hello", "holds no certificate"), (NOT_X509, "certificate 1 is not valid")]
)
def test_a_ca_bundle_that_cannot_be_used_is_named(
    sandbox: Sandbox, tmp_path: Path, text: str, cause: str
) -> None:
    (bundle := tmp_path / "bundle.pem").write_text(text)
    run = sandbox.function("volumes", env={"AWS_CA_BUNDLE": str(bundle)}).sweep()
    assert (run.began, run.exit_code) == (False, 1)
    assert cause in run.logs[0]["message"]


@pytest.mark.parametrize(
    ("variable", "extra", "trusted"),
    [
        ("AWS_CA_BUNDLE", "", True),
        ("SSL_CERT_FILE", "", True),
        ("SSL_CERT_FILE", NOT_X509, True),
        ("NO_BUNDLE_IS_NAMED", "", False),
    ],
)
def test_a_server_is_called_only_if_its_certificate_is_trusted(
    sandbox: Sandbox, tmp_path: Path, variable: str, extra: str, trusted: bool
) -> None:
    context, bundle = tls.make(tmp_path)
    bundle.write_text(bundle.read_text() + extra)
    function = sandbox.function("volumes", env={**NO_CERTIFICATES, variable: str(bundle)})
    with closing(function.gateway.listen(context)) as listener:
        function.env["AWS_ENDPOINT_URL"] = f"https://{listener.address}"
        run = function.sweep()
    assert (run.error is None, bool(run.calls)) == (trusted, trusted)
    assert trusted or "certificate" in run.error["errorMessage"]
