"""The Terraform module, applied once to the sandbox: its routing, and its parity with SAM."""

import copy
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from infra import sam
from infra.hub import HUB, MemberStack
from infra.module import Module, system_of
from infra.release import lay_out_release
from infra.system import pascal
from sandbox import ACCOUNT, Json, Sandbox
from sandbox.events import woken_by
from sandbox.programs import ROOT

EVERYTHING = {
    "name": "ops",
    "capacity_mode": "enforce",
    "volumes_mode": "enforce",
    "launches_mode": "enforce",
    "grace": "90m",
    "snapshot_retention": "45d",
    "max_deletes_per_day": 1,
    "max_pending_snapshots": 4,
    "max_nodes_added": 2,
    "reserved_concurrency": 5,
    "max_gib_added_per_day": 3,
    "passable_role_arns": [f"arn:aws:iam::{ACCOUNT}:role/{name}" for name in ("a", "b")],
    "karpenter_termination": True,
    "filesystem_growth": True,
    "max_monthly_cost_added_per_day": 6,
    "architecture": "arm64",
    "email": "sre@example.com",
    "create_trail": True,
    "recycle_bin_days": 3,
    "skip_clusters": ["legacy.k8s.local", f"arn:aws:eks:{sam.HERE}:cluster/private"],
    "log_retention_days": 90,
    "permissions_boundary_arn": f"arn:aws:iam::{ACCOUNT}:policy/boundary",
}
VARIANTS = {
    "everything set": EVERYTHING,
    "the defaults": {"name": "ops"},
    "an existing topic, and no alarms or dashboard": {
        "name": "ops",
        "email": "sre@example.com",
        "existing_topic_arn": f"arn:aws:sns:{sam.HERE}:on-call",
        "create_alarms": False,
        "create_dashboard": False,
    },
    "alarms on an existing topic": {
        "name": "ops",
        "existing_topic_arn": f"arn:aws:sns:{sam.HERE}:on-call",
    },
    "private endpoints": {
        "name": "ops",
        "capacity_subnet_ids": ["subnet-0c"],
        "capacity_security_group_ids": ["sg-0c"],
        "subnet_ids": ["subnet-0a", "subnet-0b"],
        "security_group_ids": ["sg-0a"],
    },
    "mixed modes and an existing table": {
        "name": "ops",
        "capacity_mode": "off",
        "launches_mode": "enforce",
        "existing_table": "kept",
    },
}
#: SAM uploads the zips itself, and passes a stack's tags on.
ONLY_TERRAFORM = {"zip_directory", "zip_bucket", "zip_prefix", "tags"}

SAMPLES = {
    path.relative_to(ROOT / "events").as_posix(): json.loads(path.read_text())
    for path in sorted(ROOT.glob("events/*/*.json"))
}
EVENTS = {name: sample for name, sample in SAMPLES.items() if "action" not in sample}
#: For each rule, edits that each change a matching event so that no rule matches it.
NEAR_MISSES: dict[str, list[tuple[str, Any]]] = {
    "capacity-rejections": [
        ("detail.errorCode", None),
        ("detail.errorCode", "AccessDenied"),
        ("detail.errorCode", "ResourceInUseException"),
        ("detail.eventName", "UpdateNodegroupVersion"),
    ],
    "volumes-instances": [("detail.state", "pending"), ("detail.state", "stopping")],
    "volumes-attachments": [
        ("detail.eventName", "AttachNetworkInterface"),
    ],
    "volumes-tags": [
        ("detail.changed-tag-keys", ["Name", "not-remediator:cleanup"]),
        ("detail.resource-type", "subnet"),
        ("detail.service", "rds"),
    ],
    "volumes-snapshots": [("detail.event", "copySnapshot"), ("detail.event", "shareSnapshot")],
    "volumes-resizes": [("detail.event", "createVolume"), ("detail.event", "deleteVolume")],
    "volumes-commands": [
        ("detail.status", "InProgress"),
        ("detail.document-name", "AWS-RunShellScript"),
    ],
    "launches-failures": [
        ("detail-type", "EC2 Instance Launch Successful"),
        ("detail-type", "EC2 Instance Terminate Unsuccessful"),
    ],
}


@dataclass
class Deployed:
    sandbox: Sandbox
    module: Module
    queues: dict[str, str]

    def route(self, event: Json) -> list[str]:
        """Puts the event on the bus, and returns the rules that deliver it."""
        entry = {
            "Source": event["source"],
            "DetailType": event["detail-type"],
            "Resources": event.get("resources", []),
            "Detail": json.dumps(event["detail"]),
        }
        assert not self.sandbox.client("events").put_events(Entries=[entry])["FailedEntryCount"]
        sqs, reached = self.sandbox.client("sqs"), []
        for rule, queue in self.queues.items():
            for message in sqs.receive_message(QueueUrl=queue).get("Messages", []):
                sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
                reached.append(rule.removeprefix("ops-"))
        return reached


@pytest.fixture(scope="module")
def deployed(
    running_sandbox: Sandbox, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Deployed]:
    running_sandbox.reset()
    release = tmp_path_factory.mktemp("release")
    lay_out_release(release)
    module = Module(running_sandbox, release)
    # The sandbox can create neither of these, so they are only planned.
    module.configure(**EVERYTHING | {"create_trail": False, "recycle_bin_days": 0})
    module.terraform.run("apply", "-auto-approve", "-parallelism=40")

    # moto runs a function only in Docker, so each rule delivers to a queue instead.
    events, sqs = running_sandbox.client("events"), running_sandbox.client("sqs")
    queues = {}
    for rule in (each["Name"] for each in events.list_rules()["Rules"]):
        [target] = events.list_targets_by_rule(Rule=rule)["Targets"]
        assert target["Arn"].endswith(f":function:{rule.rpartition('-')[0]}")
        queues[rule] = sqs.create_queue(QueueName=rule)["QueueUrl"]
        queue = f"arn:aws:sqs:{sam.HERE}:{rule}"
        events.put_targets(Rule=rule, Targets=[{"Id": target["Id"], "Arn": queue}])
    yield Deployed(running_sandbox, module, queues)
    running_sandbox.check()


def edited(event: Json, path: str, value: Any) -> Json:
    event = holder = copy.deepcopy(event)
    *parents, key = path.split(".")
    for parent in parents:
        holder = holder[parent]
    holder[key] = value
    if value is None:
        del holder[key]
    return event


@pytest.mark.parametrize("name", EVENTS)
def test_a_sample_event_reaches_one_rule_of_its_own_function(deployed: Deployed, name: str) -> None:
    [rule] = deployed.route(EVENTS[name])
    assert rule.startswith(f"{Path(name).parent}-")
    # The sandbox has a copy of the rules, which it uses to deliver events to the functions.
    assert woken_by(EVENTS[name]) == str(Path(name).parent)


@pytest.mark.parametrize("rule", NEAR_MISSES)
def test_near_misses_reach_no_rule(deployed: Deployed, rule: str) -> None:
    matching = [event for event in EVENTS.values() if deployed.route(event) == [rule]]
    assert matching, f"events/ has no sample for {rule}"
    for path, value in [*NEAR_MISSES[rule], ("source", "my.application")]:
        assert deployed.route(edited(matching[0], path, value)) == [], (path, value)


def test_every_rule_has_near_misses(deployed: Deployed) -> None:
    assert set(deployed.queues) == {f"ops-{rule}" for rule in NEAR_MISSES}


@pytest.mark.parametrize(("call", "rules"), [("attach", ["volumes-attachments"]), ("detach", [])])
def test_a_refused_call_arrives_only_if_it_asked_for_a_volume(
    deployed: Deployed, call: str, rules: list[str]
) -> None:
    refused = edited(EVENTS[f"volumes/{call}-volume.json"], "detail.errorCode", "Client.Failed")
    assert deployed.route(refused) == rules
    assert woken_by(refused) == ("volumes" if rules else None)


@pytest.mark.parametrize(
    ("variables", "days"),
    [
        ({"volumes_mode": "enforce"}, [7]),
        ({"volumes_mode": "enforce", "recycle_bin_days": 0}, []),
        ({"volumes_mode": "observe", "recycle_bin_days": 3}, []),
        ({"volumes_mode": "off"}, []),
    ],
)
def test_recycle_bin_has_a_rule_where_volumes_enforces(variables: Json, days: list[int]) -> None:
    for stack in (sam.Stack(**variables), MemberStack("eu-west-1", **variables)):
        rules = stack.system().get("recycle bin", {}).values()
        assert [rule["retention_period_value"] for rule in rules] == days
        for rule in rules:
            assert {tuple(tag.values()) for tag in rule["resource_tags"]} == {
                ("remediator:recycle", "true"),
                ("remediator:cleanup", "with-instance"),
            }
    assert "recycle bin" not in sam.Stack(**HUB | variables).system()


def test_a_tag_is_noticed_in_any_letter_case(deployed: Deployed) -> None:
    event = next(event for event in EVENTS.values() if event["source"] == "aws.tag")
    event = edited(event, "detail.changed-tag-keys", ["Name", "Remediator:Keep"])
    assert deployed.route(event) == ["volumes-tags"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_sam_and_terraform_deploy_the_same_system(deployed: Deployed, variant: str) -> None:
    by_terraform = system_of(deployed.module.plan(**VARIANTS[variant]))
    by_sam = sam.Stack(**VARIANTS[variant]).system()
    assert {kind: set(parts) for kind, parts in by_sam.items()} == {
        kind: set(parts) for kind, parts in by_terraform.items()
    }
    for kind, parts in by_sam.items():
        for name, part in parts.items():
            assert part == by_terraform[kind][name], f"{kind} {name}"


def test_sam_and_terraform_have_the_same_inputs_and_outputs(deployed: Deployed) -> None:
    configuration = deployed.module.plan(name="ops")["configuration"]
    module = configuration["root_module"]["module_calls"]["remediator"]["module"]
    variables = {n: v for n, v in module["variables"].items() if n not in ONLY_TERRAFORM}
    parameters = sam.template()["Parameters"]
    assert set(map(pascal, variables)) == set(parameters)
    assert set(variables) == {name for variant in (*VARIANTS.values(), HUB) for name in variant}
    for name, variable in variables.items():
        default, parameter = variable.get("default"), parameters[pascal(name)]
        in_sam = "" if default in (None, []) else str(default).lower()
        assert (in_sam, variable["description"]) == (
            str(parameter["Default"]),
            parameter["Description"],
        )
    assert set(map(pascal, module["outputs"])) == set(sam.template()["Outputs"])


def test_sam_and_terraform_accept_the_same_values() -> None:
    source = (ROOT / "infra/terraform/variables.tf").read_text()
    for name, body in re.findall(r'variable "(\w+)" \{(.*?)\n\}', source, re.DOTALL):
        parameter = sam.template()["Parameters"].get(pascal(name), {})
        if pattern := re.search(r'regex\("\^(.*?)\$"', body):
            assert parameter["AllowedPattern"] in (f"^{pattern[1]}$", f"^({pattern[1]})?$"), name
        elif choices := re.search(r"contains\((\[.*?\])", body):
            assert parameter["AllowedValues"] == json.loads(choices[1]), name
        elif "= bool" in body:
            assert parameter["AllowedValues"] == ["true", "false"], name
        else:
            assert name in ONLY_TERRAFORM, f"{name} is not validated"


def test_an_alarm_fills_in_the_zeros_that_the_functions_do_not_send() -> None:
    alarms = sam.Stack(**HUB).system()["alarm"].values()
    ours = (alarm for alarm in alarms if alarm["namespace"] == "Remediator")
    assert {(it["metric_name"], it.get("expression"), it["treat_missing_data"]) for it in ours} == {
        ("Failed", "FILL(sent, 0)", "notBreaching"),
        ("Sweeps", "FILL(sent, 0)", "breaching"),
        ("StaleSweeps", None, "breaching"),
    }


def test_the_switches_remove_the_topic_its_key_the_alarms_and_the_dashboard() -> None:
    reduced = sam.Stack(**VARIANTS["an existing topic, and no alarms or dashboard"]).system()
    assert set(sam.Stack().system()) - set(reduced) == {"topic", "key", "alarm", "dashboard"}


def test_every_setting_of_the_functions_is_deployed() -> None:
    source = (ROOT / "crates/core/src/settings.rs").read_text()
    functions = sam.Stack(**EVERYTHING).system()["function"].values()
    deployed = {name for function in functions for name in function["settings"]}
    assert deployed == set(re.findall(r'= "(REMEDIATOR_\w+)",', source))


def test_the_error_for_missing_zips_says_how_to_get_them(deployed: Deployed) -> None:
    deployed.module.configure(name="ops", zip_directory="nowhere")
    run = deployed.module.terraform.run("plan", "-refresh=false", check=False)
    assert run.code == 1
    assert "nowhere/volumes.zip does not exist. Run `make build`" in run.output
