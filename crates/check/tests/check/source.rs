//! Source that the parser rejects in part.

use crate::{MODULES, Plan, assert_has};

const LOCAL: &str = "aws_instance.local";

fn with_local(text: &str) -> Plan {
    Plan::with_source(MODULES, "modules").edited("", "locals {", &format!("locals {{\n{text}"))
}

#[test]
fn an_expression_that_cannot_be_parsed_is_the_only_loss() {
    let expected = with_local("").findings(LOCAL);
    assert_has(&expected, "asks for 20 GiB");
    for text in ["a = { b = 1, b = \"}\" } # {", "a = [\n1 1, <<E\n]\nE\n]", "a = \"${ é ** 2 }\"\r", "a = /* \n */ ?"]
    {
        assert_eq!(with_local(text).findings(LOCAL), expected, "{text}");
    }
}

#[test]
fn what_depends_on_a_lost_expression_or_file_is_cannot_tell_and_never_a_guess() {
    let lost = with_local("").edited("", "var.gib * 2", "{ a = 1, a = 2 }.a");
    assert_has(&lost.findings(LOCAL), "size of /dev/sdf: an expression in the source cannot be parsed");

    let server = "module.server.aws_instance.this[0]";
    for (key, old) in [("server", "resource "), ("", "resource ")] {
        let findings = Plan::with_source(MODULES, "modules").edited(key, old, "} resource ").findings(server);
        assert!(findings.starts_with("cannot-tell") && !findings.contains("guess"), "{findings}");
    }
}
