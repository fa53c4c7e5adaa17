//! Arguments that are refused before any call to AWS.

use crate::{assert_has, remediator};

#[test]
fn a_command_that_needs_a_table_refuses_an_empty_name() {
    for command in ["pause", "resume", "history", "doctor", "explain vol-1", "replay - --yes"] {
        let args: Vec<_> = command.split(' ').chain(["--table", ""]).collect();
        let ran = remediator(&args, b"");
        assert_eq!((ran.code, &*ran.stdout), (2, ""), "{command}");
        assert_has(&ran.stderr, "--table");
    }
}
