"""Systems Manager's Run Command. An agent gets the real document's script, when a test says so."""

import re
from collections.abc import Callable
from subprocess import CompletedProcess
from typing import TYPE_CHECKING

from definitions import VALUES, read, translate
from sandbox.calls import AwsError, Json
from sandbox.clock import iso
from sandbox.service import Service, api, control

if TYPE_CHECKING:
    from sandbox.region import Region

#: Runs a script, as `Machine.run` does.
Agent = Callable[[str], "CompletedProcess[str]"]

DOCUMENT, MEMBER_DOCUMENT = (
    translate(read(f"filesystem.{key}"), VALUES | {"name": "remediator"})
    for key in ("name", "member_name")
)
EVENT = "EC2 Command Invocation Status-change Notification"
REBOOTS = (194, 3010)


class SystemsManager(Service):
    """A region starts with the documents of a single deployment and of a member."""

    prefix = "ssm"

    def __init__(self, region: "Region") -> None:
        super().__init__(region)
        content = translate(read("filesystem.document"), VALUES)
        self.documents: dict[str, Json] = {DOCUMENT: content, MEMBER_DOCUMENT: content}
        self.agents: dict[str, Agent] = {}  # by instance
        self._commands: dict[str, Json] = {}

    @control
    def run_commands(self) -> None:
        """Each agent runs what was sent to it."""
        for command in self._pending():
            done = self.agents[command["InstanceId"]](command["Script"])
            assert done.returncode not in REBOOTS, "the script asked for a reboot"
            command["StandardOutputContent"] = done.stdout[:24_000]
            command["StandardErrorContent"] = done.stderr[:8_000]
            self._end(command, "Failed" if done.returncode else "Success")

    @control
    def time_out_commands(self) -> None:
        """No agent takes its command. AWS may send no event for that."""
        for command in self._pending():
            command |= {"Status": "TimedOut", "StatusDetails": "DeliveryTimedOut"}

    def _pending(self) -> list[Json]:
        return [each for each in self._commands.values() if each["Status"] == "Pending"]

    def _end(self, command: Json, status: str) -> None:
        command |= {"Status": status, "StatusDetails": status}
        detail = {
            "command-id": command["CommandId"],
            "document-name": command["DocumentName"],
            "instance-id": command["InstanceId"],
            "requested-date-time": iso(self.clock.now()),
            "status": status,
        }
        arn = self.region.arn("ec2", f"instance/{command['InstanceId']}")
        self.region.emit("aws.ssm", EVENT, [arn], detail)

    @api
    def send_command(self, params: Json) -> Json:
        document = self.documents.get(params["DocumentName"])
        if not document:
            raise AwsError("InvalidDocument", "The specified SSM document doesn't exist.")
        if params.get("DocumentVersion", "1") not in ("1", "$DEFAULT", "$LATEST"):
            raise AwsError("InvalidDocumentVersion", "The document version isn't valid.")
        [instance_id], values = params["InstanceIds"], params.get("Parameters", {})
        for name, declared in document["parameters"].items():
            if not re.search(declared["allowedPattern"], values.get(name, [""])[0]):
                raise AwsError("InvalidParameters", f"{name} does not match its pattern.")
        instance = self.region.ec2.instances.get(instance_id, {})
        if instance_id not in self.agents or instance["State"]["Name"] != "running":
            raise AwsError("InvalidInstanceId", "Instances not in a valid state for account")

        platform = {"StringEquals": ["platformType", instance.get("Platform", "linux").title()]}
        [step] = (each for each in document["mainSteps"] if each["precondition"] == platform)
        script = "\n".join(step["inputs"]["runCommand"])
        command_id = self.region.new_uuid()
        self._commands[command_id] = {
            "CommandId": command_id,
            "InstanceId": instance_id,
            "DocumentName": params["DocumentName"],
            "Comment": params.get("Comment", ""),
            "PluginName": step["name"],
            "Status": "Pending",
            "Script": re.sub(r"\{\{ *(\w+) *\}\}", lambda name: values[name[1]][0], script),
        }
        return {"Command": {"CommandId": command_id, "Status": "Pending"}}

    @api
    def get_command_invocation(self, params: Json) -> Json:
        """It does not show a command until that has left `Pending`, as AWS may not."""
        command = self._commands.get(params["CommandId"], {"Status": "Pending"})
        if command["Status"] == "Pending" or command["InstanceId"] != params["InstanceId"]:
            raise AwsError("InvocationDoesNotExist", "The invocation does not exist.")
        if params.get("PluginName") != command["PluginName"]:
            raise AwsError("InvalidPluginName", "A document with several steps needs a name.")
        return {key: value for key, value in command.items() if key != "Script"}


def reports(gib: int) -> Agent:
    """An agent that only answers with a size, for a test that is not about the script."""
    line = f"grown: type=xfs filesystem_bytes={gib << 30} disk_bytes={gib << 30}\n"
    return lambda script: CompletedProcess(script, 0, line, "")
