//! Files as people save them, and files that are something else.

use std::fs::File;
use std::path::Path;

use serde_json::json;

use crate::{INCIDENTS, KOPS, Plan, assert_has, check, remediator};

#[track_caller]
fn refusal(input: impl AsRef<[u8]>) -> String {
    let ran = check(input, "json");
    assert_eq!((ran.code, &*ran.stdout), (2, ""));
    ran.stderr
}

#[test]
fn a_byte_order_mark_utf_16_and_crlf_change_nothing() {
    let indented = serde_json::to_string_pretty(&Plan::new(INCIDENTS).0).expect("JSON");
    for text in [&indented, KOPS] {
        let (expected, windows) = (check(text, "json"), format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(check(&windows, "json"), expected);
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(check(windows.encode_utf16().flat_map(order).collect::<Vec<_>>(), "json"), expected);
        }
    }
}

#[test]
fn empty_documents_and_other_kinds_are_passed_over() {
    assert_eq!(check(format!("---\n# none\n---\nkind: SSHCredential\n---\n{KOPS}---\n"), "text"), check(KOPS, "text"));
}

#[test]
fn kops_json_is_read_as_one_group_or_a_list() {
    let group = json!({"kind": "InstanceGroup", "metadata": {"name": "a"}, "spec": {"machineType": "m5.large", "subnets": ["eu-west-1a"]}});
    assert_has(&check(group.to_string(), "text").stdout, "Checked 1 resource:");
    assert_has(&check(json!([group, group]).to_string(), "text").stdout, "Checked 2 resources:");
}

#[test]
fn a_subnet_that_is_not_named_for_its_zone_needs_the_cluster() {
    let groups = KOPS.replace("- us-east-1a", "- private");
    assert_has(&check(&groups, "text").stdout, "kops get all -o yaml");
    let cluster =
        "kind: Cluster\nmetadata: {name: study.k8s.local}\nspec:\n  subnets: [{name: private, zone: us-east-1a}]\n";
    assert_eq!(check(format!("{groups}---\n{cluster}"), "text"), check(KOPS, "text"));
}

#[test]
fn a_binary_plan_gets_the_command_that_shows_it() {
    assert_has(&refusal(b"PK\x03\x04\x14\0\x08\0"), "terraform show -json tfplan | remediator check -");
}

#[test]
fn a_state_a_log_or_a_printed_plan_gets_the_command_that_writes_a_plan() {
    for (input, what) in [
        (Plan::new(INCIDENTS).0["prior_state"].to_string().as_str(), "state"),
        (r#"{"format_version":"1.0"}"#, "state"),
        (r#"{"version":4,"serial":1,"lineage":"x","resources":[]}"#, "state"),
        ("{\"@level\":\"info\"}\n{\"@level\":\"info\"}\n", "log"),
        (r#"{"meta":{},"encrypted_data":"AA=="}"#, "encrypted"),
        ("Terraform will perform the following actions:\n\n  # aws_instance.a will be created\n", "neither"),
        ("kind: Cluster\n", "InstanceGroup"),
    ] {
        let error = refusal(input);
        assert_has(&error, what);
        assert_has(&error, "terraform plan -out=tfplan && terraform show -json tfplan");
    }
}

#[test]
fn a_file_that_cannot_be_trusted_never_passes_the_gate() {
    assert_has(&refusal(" \n"), "empty");
    assert_has(&refusal(&INCIDENTS[..INCIDENTS.len() / 2]), "cut short");
    assert_has(&refusal(INCIDENTS.repeat(2)), "one plan at a time");
    assert_has(&refusal(INCIDENTS.replace(r#""errored":false"#, r#""errored":true"#)), "planning failed");
    assert_has(&refusal(INCIDENTS.replace(r#""format_version":"1.2""#, r#""format_version":"2.0""#)), "format_version");
}

#[test]
fn no_error_quotes_the_file() {
    for input in [
        r#"{"format_version":"1.2","resource_changes":"hunter2"}"#,
        r#"{"format_version":"1.2","variables":{"password":"hunter2"}}"#,
        r#"{"format_version":"hunter2"}"#,
        r#"{"password": hunter2}"#,
        &INCIDENTS.replace(r#""actions":["update"]"#, r#""actions":"hunter2""#),
        "password: [hunter2\nkind: InstanceGroup\n",
        "hunter2: 1\nhunter2: 2\n",
    ] {
        let error = refusal(input);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_file_over_the_limit_is_refused_by_its_size() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sparse.json");
    File::create(&path).and_then(|file| file.set_len(1 << 36)).expect("a sparse file");
    let ran = remediator(&["check", "--offline", &path.to_string_lossy()], b"");
    std::fs::remove_file(path).expect("the file is ours");
    assert_eq!(ran.code, 2);
    assert_has(&ran.stderr, "over the limit of 256 MiB");
}

#[test]
fn a_missing_file_is_named() {
    assert_has(
        &remediator(&["check", "--offline", "absent.json"], b"").stderr,
        "cannot check absent.json: No such file",
    );
}

#[test]
fn a_plan_with_no_resources_passes() {
    let ran = check(
        r#"{"format_version":"1.2","planned_values":{"root_module":{}},"configuration":{"root_module":{}}}"#,
        "text",
    );
    assert_eq!(
        (ran.code, &*ran.stdout),
        (0, "Checked 0 resources: no findings. Instance types were not checked (--offline).\n")
    );
}
