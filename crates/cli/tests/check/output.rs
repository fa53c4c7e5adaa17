//! What is printed.

use insta::assert_snapshot;
use serde_json::json;

use crate::{EXPRESSIONS, FIRST_APPLY, INCIDENTS, KOPS, MODULES_SOURCE, Plan, assert_has, check, remediator};

#[test]
fn the_incidents_fail_the_gate_in_every_format() {
    for format in ["text", "json", "github", "markdown"] {
        let ran = check(INCIDENTS, format);
        assert_eq!((ran.code, &*ran.stderr), (1, ""));
        assert_snapshot!(format!("incidents_{format}"), ran.stdout);
    }
}

#[test]
fn an_untagged_attachment_alone_passes_the_gate() {
    let ran = check(FIRST_APPLY, "text");
    assert_eq!(ran.code, 0);
    assert_snapshot!("first_apply", ran.stdout);
}

#[test]
fn sizes_are_followed_as_far_as_the_plan_allows() {
    assert_snapshot!("expressions", check(EXPRESSIONS, "text").stdout);
}

#[test]
fn offline_lists_the_unchecked_groups_of_a_kops_file() {
    let ran = check(KOPS, "text");
    assert_eq!(ran.code, 0);
    assert_snapshot!("kops", ran.stdout);
}

#[test]
fn sensitive_values_are_in_no_format() {
    for secret in ["hunter2", "4141", "4242", "77", "m3.medium"] {
        assert_has(EXPRESSIONS, secret);
        for format in ["text", "json", "github", "markdown", "sarif"] {
            for source in [&[][..], &["--source", &format!("{MODULES_SOURCE}/../expressions")]] {
                let ran = Plan::new(EXPRESSIONS).run(&[&["--format", format], source].concat());
                let printed = (ran.stdout + &ran.stderr).replace(env!("CARGO_MANIFEST_DIR"), "");
                // Volume ids are random, and may contain the digits.
                let mut words = printed.split_whitespace().filter(|word| !word.starts_with("vol-"));
                assert!(ran.code == 1 && !words.any(|word| word.contains(secret)), "{secret} is in {printed}");
            }
        }
    }
}

#[test]
fn an_address_cannot_start_a_workflow_command_or_move_the_cursor() {
    let mut plan = Plan::new(INCIDENTS);
    let changes = plan.0["resource_changes"].as_array_mut().expect("changes");
    let group = changes.iter_mut().find(|change| change["type"] == "aws_eks_node_group").expect("a node group");
    group["address"] = json!("g[\"a,b::c%\n::stop-commands::x\u{1b}[2J\"]");
    for format in ["text", "github"] {
        let stdout = check(plan.0.to_string(), format).stdout;
        assert!(!stdout.contains("\n::stop-commands") && !stdout.contains('\u{1b}'), "{stdout}");
    }
    assert_has(&check(plan.0.to_string(), "github").stdout, "::error title=g[\"a%2Cb%3A%3Ac%25\\n%3A%3Astop");
}

#[test]
fn a_name_cannot_add_markup_or_a_mention_to_markdown() {
    let mut plan = Plan::new(INCIDENTS);
    let changes = plan.0["resource_changes"].as_array_mut().expect("changes");
    let volume = changes.iter_mut().find(|change| change["type"] == "aws_ebs_volume").expect("a volume");
    volume["address"] = json!("v[\"``` @team <img> #1\n# a\"]");
    volume["change"]["after"]["tags"] = json!({"remediator:lanch": "repair"});
    let markdown = check(plan.0.to_string(), "markdown").stdout;
    assert_has(&markdown, "### Error: ```` v[\"``` @team <img> #1\\n# a\"] ````\n");
    assert_has(&markdown, " `@team` `<img>` `#1\\n#` ");
    assert_has(&markdown, "\n````text\nAdd one of these tags to v[");
}

#[test]
fn markdown_fits_in_a_comment_and_says_what_it_left_out() {
    let groups = format!("{}---\n", KOPS.replace("- us-east-1a", "- private")).repeat(400);
    let markdown = check(groups, "markdown").stdout;
    assert!(markdown.len() < 65_536);
    assert_has(&markdown, "more findings did not fit");
}

#[test]
fn help_has_examples() {
    for command in ["check", "scan", "completions"] {
        assert_snapshot!(format!("help_{command}"), remediator(&[command, "--help"], b"").stdout);
    }
}

#[test]
fn each_shell_completes_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = remediator(&["completions", shell], b"").stdout;
        assert_has(&script, "check");
        assert_has(&script, "all-regions");
    }
}
