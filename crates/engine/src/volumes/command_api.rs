//! The Systems Manager calls that grow a file system.

use remediator_core::volumes::filesystem::{CommandStatus, RunDocument, SentCommand};

use crate::{AwsError, Permit};

pub trait CommandApi {
    /// Returns the command's id.
    async fn run_document(&self, permit: Permit, run: &RunDocument) -> Result<String, AwsError>;
    async fn command_status(&self, command: &SentCommand) -> Result<CommandStatus, AwsError>;
}
