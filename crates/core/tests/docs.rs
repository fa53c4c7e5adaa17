//! Holds the manual's reference pages to the code.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;

use remediator_core::reason::Reason;
use remediator_core::settings::Settings;
use remediator_core::verify::assumptions::{self, Impact};
use remediator_core::verify::delivery::FILTER;
use remediator_core::volumes::model::Gib;
use remediator_core::volumes::spec::{MultiAz, VolumeSpec};
use remediator_core::{capacity, check, deployment, kubernetes, launches, reason, tags, volumes};

const SECTIONS: &[(&str, &[Reason])] = &[
    ("Any job", reason::ALL),
    ("Capacity and schedules", capacity::reason::ALL),
    ("Volumes", volumes::reason::ALL),
    ("Kubernetes volumes", kubernetes::reason::ALL),
    ("Launches", launches::reason::ALL),
    ("`check`", check::reason::ALL),
    ("`doctor`, `pause` and `resume`", deployment::reason::ALL),
    ("Organizations", remediator_core::organization::reason::ALL),
];

fn path(page: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../docs", page].iter().collect()
}

fn read(page: &str) -> String {
    std::fs::read_to_string(path(page)).expect("the page exists")
}

#[test]
fn the_page_of_reasons_is_made_from_the_code() {
    let mut page = "# Reason codes\n\nEvery outcome has one. A change that is not applied, in observe mode or \
                    a preview, keeps its reason and has the\nstatus `planned`.\n"
        .to_owned();
    for (title, reasons) in SECTIONS {
        write!(page, "\n## {title}\n\n| Reason | Status | Meaning |\n|---|---|---|\n").expect("a string grows");
        for Reason { code, status, meaning, .. } in *reasons {
            writeln!(page, "| `{code}` | `{status}` | {meaning} |").expect("a string grows");
        }
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path("reasons.md"), &page).expect("the page can be written");
    }
    assert!(read("reasons.md") == page, "docs/reasons.md is out of date: run this test with UPDATE_DOCS=1");
}

#[test]
fn the_tables_of_assumptions_are_made_from_the_code() {
    const FIRST_HEADING: &str = "\n## Assumptions that `verify` checks\n";
    let old = read("unverified.md");
    let mut page = old.split(FIRST_HEADING).next().unwrap_or_default().to_owned();
    for (heading, is_observed) in [(FIRST_HEADING, true), ("\n## Assumptions that it cannot observe\n", false)] {
        page += heading;
        page += "\n| Id | Safety | Assumption | If that is wrong |\n|---|---|---|---|\n";
        for it in assumptions::ALL.iter().filter(|it| it.part.is_some() == is_observed) {
            let safety = if it.impact == Impact::Safety { "yes" } else { "" };
            writeln!(page, "| `{}` | {safety} | {} | {} |", it.id, it.statement, it.consequence)
                .expect("a string grows");
        }
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path("unverified.md"), &page).expect("the page can be written");
    }
    assert!(read("unverified.md") == page, "docs/unverified.md is out of date: run this test with UPDATE_DOCS=1");
    assert_eq!(BTreeSet::from_iter(assumptions::ALL.iter().map(|it| it.id)).len(), assumptions::ALL.len());
}

#[test]
fn verify_uses_the_documented_filter() {
    assert!(read("operating.md").contains(&format!("'{FILTER}'")));
}

#[test]
fn every_table_of_reasons_is_on_that_page() {
    let (mut folders, mut tables) = (vec![PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("src")], 0);
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().expect("a folder").map(|entry| entry.expect("an entry").path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                tables += std::fs::read_to_string(path).expect("text").matches("reasons! {").count();
            }
        }
    }
    assert_eq!(tables, SECTIONS.len());
}

#[test]
fn no_two_reasons_share_a_code() {
    let mut seen = BTreeSet::new();
    for reason in SECTIONS.iter().flat_map(|(_, reasons)| *reasons) {
        assert!(seen.insert(reason.code), "{} is declared twice", reason.code);
    }
}

#[test]
fn the_reference_has_every_tag_and_every_setting_with_its_default() {
    let page = read("reference.md");
    let tags = tags::ALL.map(|tag| format!("\n| `{}", tag.key));
    let settings = Settings::default().variables().into_iter().map(|(name, default)| match default.as_str() {
        "" => format!("\n| `{name}` | none |"),
        _ => format!("\n| `{name}` | `{default}` |"),
    });
    let rows: Vec<_> = tags.into_iter().chain(settings).collect();
    for row in &rows {
        assert!(page.contains(row), "docs/reference.md lacks {row}");
    }
    assert_eq!(page.to_lowercase().matches("\n| `remediator").count(), rows.len());
}

#[test]
fn the_page_on_undo_has_every_snapshot_tag() {
    let text = || "x".to_owned();
    let shape = VolumeSpec {
        zone: text(),
        volume_type: text(),
        size: Gib(1),
        iops: Some(1),
        throughput: Some(1),
        kms_key: Some(text()),
        multi_attach: true,
        outpost: Some(text()),
        multi_az: Some(MultiAz { configuration_type: text(), standby_zones: vec![text()] }),
        trim_on_attach: Some(text()),
    };
    let page = read("undo.md");
    for (key, _) in shape.snapshot_tags(&"vol-1".into(), "token").iter() {
        assert!(page.contains(&format!("`{key}`")), "docs/undo.md lacks {key}");
    }
}
