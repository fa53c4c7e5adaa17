//! Files as people save them, and files that are something else.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use serde_json::json;

use crate::{EKSCTL, INCIDENTS, KOPS, Plan, assert_has, check, remediator, scratch};

#[track_caller]
fn refusal(input: impl AsRef<[u8]>) -> String {
    let ran = check(input, "json");
    assert_eq!((ran.code, &*ran.stdout), (2, ""));
    ran.stderr
}

#[test]
fn a_byte_order_mark_utf_16_and_crlf_change_nothing() {
    let indented = serde_json::to_string_pretty(&Plan::new(INCIDENTS).0).expect("JSON");
    for text in [&indented, KOPS, EKSCTL] {
        let (expected, windows) = (check(text, "json"), format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(check(&windows, "json"), expected);
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(check(windows.encode_utf16().flat_map(order).collect::<Vec<_>>(), "json"), expected);
        }
    }
}

#[test]
fn empty_documents_and_other_kinds_are_skipped() {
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
fn a_binary_plan_on_standard_input_gets_the_commands_that_read_it() {
    assert_has(&refusal(b"PK\x03\x04\x14\0\x08\0"), "remediator check tfplan");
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
        assert_has(&error, "terraform plan -out=tfplan && remediator check tfplan");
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

#[test]
fn a_plan_is_found_between_log_lines() {
    let (plan, expected) = (INCIDENTS.trim(), check(INCIDENTS, "json"));
    let indented = plan.replacen('{', "{\n  ", 1);
    for wrapped in [
        format!(
            "[command]/opt/terraform-bin show -json tfplan\n{plan}\n::debug::stdout: {plan}%0A\n::debug::exitcode: 0\n"
        ),
        format!("09:00:00.000 INFO   Downloading {{x}}\n09:00:01.000 STDOUT terraform: {plan}\n"),
        format!("{{\"level\":\"info\",\"msg\":\"init\"}}\n{plan}\n{{\"level\":\"info\"}}\n"),
        format!("\u{1b}[0mtime=now level=info\r\n{indented}\r\nReleasing state lock.\r\n"),
    ] {
        assert_eq!(check(wrapped, "json"), expected);
    }
    assert_has(&refusal(format!("[a] {plan}\n[b] {plan}\n")), "more than one plan");
    assert_has(&refusal("one\ntwo {\"format_version\": x"), "line 2, column 24");
}

#[test]
fn a_file_of_another_tool_is_named_with_what_to_pass_instead() {
    let template = "apiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nmetadata:\n  name: NAME\n";
    for (input, what, instead) in [
        ("Resources:\n  A:\n    Type: AWS::EC2::Volume\n    Size: !Ref Size\n", "CloudFormation", "remediator scan"),
        (r#"{"AWSTemplateFormatVersion":"2010-09-09","Resources":{}}"#, "CloudFormation", "Terraform plan"),
        (r#"{"plan_format_version":"1.2","resource_changes":[]}"#, "redacted", "json-output"),
        (&template.replace("NAME", "{{ .name }}"), "kops template", "kops toolbox template"),
        (&template.replace("NAME", "nodes-{{ .zone }}"), "kops template", "kops toolbox template"),
        (&format!("{{{{ range .groups }}}}\n{template}{{{{ end }}}}\n"), "kops template", "kops toolbox template"),
    ] {
        assert_has(&refusal(input), what);
        assert_has(&refusal(input), instead);
    }
}

#[test]
fn a_plan_that_lists_resources_but_no_changes_is_refused() {
    let mut plan = Plan::new(INCIDENTS);
    for changes in [json!([]), json!(null)] {
        plan.0["resource_changes"] = changes;
        assert_has(&refusal(plan.0.to_string()), "has no resource_changes");
    }
}

#[test]
fn a_misspelt_kind_is_refused_even_beside_valid_groups() {
    for kind in ["kind: InstanceGruop", "kind: instancegroup", "kind: Nodes", "Kind: InstanceGroup"] {
        let error = refusal(format!("{KOPS}---\n{kind}\nmetadata: {{name: a}}\nspec: {{machineType: m5.large}}\n"));
        assert_has(&error, "object 3 is missing or misspelt: it must be exactly `InstanceGroup`");
    }
}

#[test]
fn a_kops_file_of_1100_documents_is_read_and_a_far_larger_one_is_refused() {
    assert_has(&check(format!("{KOPS}---\n").repeat(550), "text").stdout, "Checked 1100 resources");
    assert_has(&refusal("a: 1\n---\n".repeat(20_001)), "over a limit");
}

/// The result of checking a zip archive with these files, with no Terraform on the PATH.
fn check_zip(test: &str, files: &[(&str, usize)], edit: impl Fn(&mut Vec<u8>)) -> String {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, size) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).expect("an entry");
        zip.write_all(&vec![0; *size]).expect("its content");
    }
    let (mut bytes, path) = (zip.finish().expect("an archive").into_inner(), scratch(test).join("tfplan"));
    edit(&mut bytes);
    std::fs::write(&path, bytes).expect("a file");
    let ran = remediator(&["check", "--offline", &path.to_string_lossy()], b"");
    assert_eq!((ran.code, &*ran.stdout), (2, ""));
    ran.stderr
}

#[test]
fn a_zip_archive_that_is_not_a_usable_plan_is_refused_with_the_cause() {
    assert_has(&check_zip("other", &[("a.txt", 1)], |_| {}), "not a Terraform plan");
    assert_has(&check_zip("damaged", &[("tfplan", 1)], |bytes| bytes.truncate(20)), "damaged zip archive");
    assert_has(&check_zip("no-tool", &[("tfplan", 1)], |_| {}), "neither `terraform` nor `tofu` is on the PATH");
    let claim_2_gib = |bytes: &mut Vec<u8>| {
        let entry = bytes.windows(4).position(|window| window == b"PK\x01\x02").expect("the central directory");
        bytes[entry + 24..entry + 28].copy_from_slice(&(1_u32 << 31).to_le_bytes());
    };
    assert_has(&check_zip("bomb", &[("tfplan", 1000)], claim_2_gib), "expands to more than the limit of 256 MiB");
}
