use insta::assert_snapshot;
use jiff::Timestamp;
use remediator_core::kubernetes::classify::{Classification, State};
use remediator_core::outcome::Outcome;
use remediator_core::reason;
use remediator_core::scope::Job;
use remediator_core::volumes::reason::{GRACE_RUNNING, OTHER_OWNER, UNATTACHED_UNTAGGED};
use remediator_engine::{AwsError, Error, ErrorKind};

use super::report::{Cleanup, Finding, Place, Report, Volume};
use super::waste::Waste;
use super::{failures, html, terminal};

fn volume(id: &str, region: &str, owner: Option<&str>, cents: Option<u64>, cleanup: Cleanup) -> Volume {
    let (id, zone, owner) = (id.to_owned(), format!("{region}a"), owner.map(str::to_owned));
    Volume {
        id,
        account: None,
        region: region.to_owned(),
        zone,
        owner,
        volume_type: "gp3".to_owned(),
        gib: 50,
        cents,
        cleanup,
        kubernetes: None,
        name: Some("data".to_owned()),
        created_at: Some(Timestamp::constant(1_790_000_000, 0)),
        usage: Default::default(),
        has_operator: false,
        tags: [("Name", "data"), ("env", "dev")].into_iter().collect(),
        arn: String::new(),
        spec: Default::default(),
    }
}

fn of_cluster(id: &str, cluster: Option<&str>, state: State) -> Volume {
    let (cluster, namespace, claim) = (cluster.map(str::to_owned), Some("shop".to_owned()), None);
    let kubernetes = Some(Classification { cluster, namespace, claim, state });
    Volume { kubernetes, ..volume(id, "us-east-1", Some("Kubernetes"), Some(100), Cleanup::Never) }
}

fn report() -> Report {
    let finding = |region: &str, resource: &str, reason, fix| {
        let outcome =
            Outcome::new(Job::Volumes, format!("arn:aws:ec2:{region}:1:{resource}"), reason, "What was found.");
        Finding::new(outcome.with_fix(fix), Place::of_region(region))
    };
    let mut report = Report {
        findings: vec![
            finding("us-east-1", "volume/vol-1", GRACE_RUNNING, "A fix\nof two lines"),
            finding("us-east-1", "volume/vol-2", UNATTACHED_UNTAGGED, "Tag <it>"),
            finding("eu-west-1", "volume/vol-3", reason::ACCESS_DENIED, "Allow it"),
            finding("eu-west-1", "volume/vol-3", reason::ACCESS_DENIED, "Allow it"),
        ],
        volumes: vec![
            volume("vol-1", "us-east-1", Some("<b>data</b>"), Some(400), Cleanup::Allowed),
            volume("vol-2", "us-east-1", None, Some(123_456), Cleanup::NeedsTag),
            volume("vol-3", "eu-west-1", None, Some(50_000), Cleanup::NeedsTag),
            volume("vol-4", "eu-west-1", Some("etcd"), None, Cleanup::Never),
            of_cluster("vol-5", Some("<old>"), State::Referenced),
            of_cluster("vol-6", Some("<old>"), State::Referenced),
            of_cluster("vol-7", None, State::Unknown),
        ],
        scheduled: Vec::new(),
        waste: Waste::default(),
        account: "123456789012".to_owned(),
        accounts: Vec::new(),
        regions: vec!["eu-west-1".to_owned(), "us-east-1".to_owned()],
        scanned_at: Timestamp::constant(1_800_000_000, 0),
        price_basis: "Costs are estimates.".to_owned(),
    };
    report.sort();
    report
}

#[test]
fn the_terminal_gets_a_summary_then_findings_and_then_tables() {
    assert_snapshot!("text", anstream::adapter::strip_str(&terminal::page(&report(), false)).to_string());
}

#[test]
fn json_has_the_outcomes_with_their_regions_and_the_volumes() {
    assert_snapshot!("json", serde_json::to_string_pretty(&report()).expect("JSON"));
}

#[test]
fn the_page_has_totals_charts_and_findings() {
    assert_snapshot!("html", html::page(&report()).replace(crate::page::STYLE, "").replace("><", ">\n<"));
}

#[test]
fn many_owners_share_the_last_bar() {
    let owned = |n| volume("vol-1", "us-east-1", Some(&format!("team-{n}")), Some(100), Cleanup::NeedsTag);
    let page = html::page(&Report { volumes: (0..30).map(owned).collect(), ..report() });
    let (_, last) = page.rsplit_once("all other owners").expect("a bar for the rest");
    assert!(last.split("</figure>").next().is_some_and(|bar| bar.contains("$19.00")));
}

#[test]
fn the_text_stays_under_a_hundred_lines_however_much_is_found() {
    let finding = |n: usize| {
        let reason = [GRACE_RUNNING, UNATTACHED_UNTAGGED, reason::ACCESS_DENIED][n % 3];
        let outcome = Outcome::new(Job::Volumes, format!("vol-{n}"), reason, format!("Finding {n}."));
        Finding::new(outcome.with_fix("A long fix\n".repeat(n % 30)), Place::of_region("us-east-1"))
    };
    let in_cluster = |n| of_cluster(&format!("vol-{n}"), Some(&format!("cluster-{n}")), State::Unknown);
    for count in [5, 20, 3_000] {
        let (findings, volumes) = ((0..count).map(finding).collect(), (0..count).map(in_cluster).collect());
        let report = Report { findings, volumes, ..report() };
        assert!(terminal::page(&report, false).lines().count() < 100, "{count}");
        assert_eq!(terminal::page(&report, true).matches("  Finding ").count(), count);
    }
}

#[test]
fn a_chart_with_one_bar_is_left_out() {
    let charts = |owners: [&str; 2]| {
        let volumes = owners.map(|owner| volume("vol-1", "us-east-1", Some(owner), Some(100), Cleanup::NeedsTag));
        html::page(&Report { volumes: volumes.into(), ..report() }).matches("<figure>").count()
    };
    assert_eq!([charts(["data", "data"]), charts(["data", "web"])], [0, 1]);
}

#[test]
fn the_command_for_a_released_volume_does_not_stand_above_volumes_in_use() {
    let mut report = Report { findings: Vec::new(), volumes: Vec::new(), ..report() };
    for n in 0..8 {
        let (id, state) = (format!("vol-{n}"), if n < 4 { State::Released } else { State::Referenced });
        report.findings.push(Finding::new(Outcome::new(Job::Volumes, &id, OTHER_OWNER, ""), Place::of_region("r")));
        report.volumes.push(Volume { arn: id.clone(), ..of_cluster(&id, Some("prod"), state) });
    }
    report.add_kubernetes_states();
    let kinds = Vec::from_iter(report.groups().iter().map(|group| (group[0].kind(), group.len())));
    assert_eq!(kinds, [("other-owner, referenced".to_owned(), 4), ("other-owner, released".to_owned(), 4)]);
}

#[test]
fn failures_are_merged_across_accounts_only_if_the_same_calls_failed() {
    let denied = |account: &str, operation| {
        let (subject, code, message) = ("it".to_owned(), "AccessDenied".to_owned(), "no".to_owned());
        let error = AwsError { operation, subject, kind: ErrorKind::AccessDenied, code, message };
        let place = Place { account: Some(account.to_owned()), region: "us-east-1".to_owned() };
        Finding::new(Error::from(error).outcome(Job::Volumes, account), place)
    };
    let findings = vec![denied("1", "eks:ListClusters"), denied("2", "eks:ListClusters"), denied("3", "ec2:Describe")];
    let mut report = Report { findings, ..report() };
    failures::merge(&mut report);
    assert_eq!(Vec::from_iter(report.findings.iter().map(|it| it.all_places().len())), [1, 2]);
    let merged = &report.findings[1].outcome;
    assert!(merged.message.starts_with("AWS denied eks:ListClusters in 1 region (us-east-1) of 2 accounts (1 and 2)."));
    assert!(merged.fix_text().is_some_and(|fix| fix.starts_with("Allow eks:ListClusters")));
}
