//! The scripts of the Systems Manager document: how a notice prints them, and what their output means.

use super::state::Growth;
use crate::ids::VolumeId;
use crate::text::truncate;
use crate::volumes::device::Device;

const LINUX: &str = include_str!("../../../../../infra/terraform/definitions/grow-filesystem.sh");
const WINDOWS: &str = include_str!("../../../../../infra/terraform/definitions/grow-filesystem.ps1");
/// The output comes from the instance, so only this much of it is quoted.
const MAX_CAUSE_BYTES: usize = 400;

/// What Systems Manager says about a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommandStatus {
    /// Also a command that it does not show yet.
    Running,
    /// The agent did not take the command in time, or the script did not end.
    TimedOut,
    Ended {
        status: String,
        stdout: String,
        stderr: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum ScriptResult {
    Grown { kind: String, filesystem_bytes: u64, disk_bytes: u64 },
    Unchanged(String),
    Failed(String),
}

impl ScriptResult {
    /// Only the script's own last line counts as success.
    pub fn read(status: &str, stdout: &str, stderr: &str) -> Self {
        let last_line = |text: &str| text.lines().rfind(|line| !line.trim().is_empty()).map(|it| it.trim().to_owned());
        let cause = |text: &str| truncate(text.trim_end_matches('.'), MAX_CAUSE_BYTES).into_owned();
        let line = last_line(stdout).unwrap_or_default();
        let read = match line.split_once(": ") {
            Some(("grown", fields)) => Self::grown(fields),
            Some(("unchanged", why)) => Some(Self::Unchanged(cause(why))),
            Some(("failed", why)) => Some(Self::Failed(cause(why))),
            _ => None,
        };
        read.unwrap_or_else(|| {
            let detail = last_line(stderr).map(|error| format!(": {error}")).unwrap_or_default();
            Self::Failed(cause(&format!("the command ended as {status} with no result{detail}")))
        })
    }

    fn grown(fields: &str) -> Option<Self> {
        let field = |name: &str| fields.split(' ').find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
        let bytes = |name| field(name)?.parse().ok().filter(|bytes| *bytes > 0);
        let kind = truncate(field("type")?, 16).into_owned();
        Some(Self::Grown { kind, filesystem_bytes: bytes("filesystem_bytes")?, disk_bytes: bytes("disk_bytes")? })
    }
}

/// The script as one command to paste, without its comments. A part of it is no valid command, so it runs whole or not
/// at all.
pub(super) fn pasteable(volume: &VolumeId, growth: &Growth) -> String {
    let code = |script: &str| {
        let lines = script.lines().filter(|line| !line.is_empty() && !line.trim_start().starts_with('#'));
        lines.collect::<Vec<_>>().join("\n")
    };
    let id: String = volume.as_str().chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect();
    match growth.windows {
        true => format!("& {{\n$VolumeId = \"{id}\"\n{}\n}}", code(WINDOWS)),
        false => format!("sudo sh -c '\n{}\n' sh {id}{}", code(LINUX), xen_names(&growth.device)),
    }
}

/// The script's second argument, after a space. On Xen a root device `sda1` is the disk `xvda`, or on old images `xvda1`.
fn xen_names(device: &str) -> String {
    let device = Device::new(device);
    let Some(name) = device.letters().filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric())) else {
        return String::new();
    };
    match name.trim_end_matches(|c: char| c.is_ascii_digit()) {
        letters if letters == name => format!(" {name}"),
        letters => format!(" '{letters}|{name}'"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A quote would end the pasted command, chat alters the next three, and Systems Manager replaces the last.
    #[test]
    fn the_scripts_have_no_text_that_is_altered_on_the_way() {
        for text in ["'", "<", "@", "`", "{{"] {
            assert!(!LINUX.contains(text) && !WINDOWS.contains(text), "{text}");
        }
    }

    #[test]
    fn only_a_whole_result_counts_as_success() {
        let grown = ScriptResult::Grown { kind: "NTFS".into(), filesystem_bytes: 7, disk_bytes: 8 };
        let no_result = |detail| ScriptResult::Failed(format!("the command ended as Success with no result{detail}"));
        for (stdout, stderr, expected) in [
            ("noise\r\ngrown: type=NTFS filesystem_bytes=7 disk_bytes=8\r\n", "", grown),
            ("grown: type=xfs filesystem_bytes=0 disk_bytes=8", "", no_result("")),
            ("unchanged: it holds swap\n", "", ScriptResult::Unchanged("it holds swap".into())),
            ("", "No space left on device.\n", no_result(": No space left on device")),
        ] {
            assert_eq!(ScriptResult::read("Success", stdout, stderr), expected);
        }
    }
}
