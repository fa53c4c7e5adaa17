//! The Systems Manager calls that grow a file system.

use aws_sdk_ssm::types::CommandInvocationStatus as Status;
use remediator_core::volumes::filesystem::{CommandStatus, DELIVERY_TIMEOUT, RunDocument, SentCommand};
use remediator_engine::volumes::CommandApi;
use remediator_engine::{AwsError, Permit};

use crate::Aws;
use crate::convert::required;

/// A new script gets a new document name, so a later version is somebody else's edit.
const DOCUMENT_VERSION: &str = "1";
const COMMENT: &str = "remediator: grow the file system on";

impl CommandApi for Aws {
    async fn run_document(&self, permit: Permit, run: &RunDocument) -> Result<String, AwsError> {
        const OPERATION: &str = "ssm:SendCommand";
        let instance = run.growth.instance.as_str();
        let request = (self.ssm().send_command())
            .document_name(&run.document)
            .document_version(DOCUMENT_VERSION)
            .instance_ids(instance)
            .parameters("VolumeId", vec![run.volume.to_string()])
            .set_timeout_seconds(DELIVERY_TIMEOUT.as_secs().try_into().ok())
            .comment(format!("{COMMENT} {}", run.volume));
        let sent = self.write(permit, OPERATION, instance, request.send()).await?;
        required(sent.command.and_then(|command| command.command_id), OPERATION, "CommandId")
    }

    async fn command_status(&self, command: &SentCommand) -> Result<CommandStatus, AwsError> {
        let (instance, step) = (command.instance.as_str(), if command.windows { "Windows" } else { "Linux" });
        let request =
            self.ssm().get_command_invocation().command_id(&command.id).instance_id(instance).plugin_name(step);
        let invocation = match self.call("ssm:GetCommandInvocation", instance, || request.clone().send()).await {
            // Systems Manager can take a moment to show a command that it has accepted.
            Err(error) if error.code == "InvocationDoesNotExist" => return Ok(CommandStatus::Running),
            other => other?,
        };
        // A hub's team can edit the stored id, and must not learn the output of other commands that way.
        if !invocation.comment.is_some_and(|comment| comment.starts_with(COMMENT)) {
            return Ok(CommandStatus::TimedOut);
        }
        let status = invocation.status_details.unwrap_or_default();
        Ok(match invocation.status {
            Some(Status::TimedOut) => CommandStatus::TimedOut,
            Some(Status::Failed) if status == "Undeliverable" => CommandStatus::TimedOut,
            Some(Status::Success | Status::Failed | Status::Cancelled) => CommandStatus::Ended {
                status,
                stdout: invocation.standard_output_content.unwrap_or_default(),
                stderr: invocation.standard_error_content.unwrap_or_default(),
            },
            _ => CommandStatus::Running,
        })
    }
}
