use jiff::Timestamp;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::plan::{Env, Next, Trigger};
use crate::record::Lease;
use crate::scope::Scope;
use crate::settings::Settings;
use crate::tags::Tags;

fn live() -> impl Strategy<Value = Sizes> {
    (0..6u32, 0..6u32, 0..6u32).prop_map(|(min, desired, max)| Sizes::around(min, desired * desired, max * max))
}

fn request() -> impl Strategy<Value = PartialSizes> {
    let size = || option::weighted(0.7, prop_oneof![6 => 0..6u32, 3 => 0..40u32, 1 => any::<u32>()]);
    (size(), size(), size()).prop_map(|(min, desired, max)| PartialSizes { min, desired, max })
}

/// Plans with no stored state, so that only the sizes can make a second plan empty.
fn planned(sizes: Sizes, tags: &Tags, request: &ScaleRequest) -> Option<Sizes> {
    let nodegroup = Nodegroup {
        arn: "arn".to_owned(),
        tags: tags.clone(),
        sizes,
        status: GroupStatus::Ready,
        health_issues: Vec::new(),
        asg: None,
        modified_at: None,
        max_unavailable: None,
    };
    let group = Group::from_nodegroup(GroupId::nodegroup("c", "n").expect("a valid name"), nodegroup, &Tags::default());
    let observed = Observed { updates: Some((request.at, Vec::new())), ..Observed::new(group, Freshness::Fresh) };
    let scope = Scope { partition: "aws".into(), account: "1".into(), region: "eu-west-1".into() };
    let (settings, state) = (Settings::default(), GroupState::default());
    let env = Env { scope: &scope, settings: &settings, trigger: Trigger::Event, is_dry_run: false, now: request.at };
    let plan = Step::Request(request).plan(&PlanInput::new(&observed, &state, env)).expect("nothing more to read");
    assert_eq!(plan.next == Next::Stop, !plan.reports.is_empty(), "a plan acts, or says why not");
    if let Next::Execute(action) = plan.next { Some(action.resize.after) } else { None }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_plan_is_in_order_has_a_max_shrinks_only_with_opt_in_and_is_empty_the_second_time(
        live in live(),
        request in request(),
        opt_in in prop::sample::select(&["false", "repair", "repair-and-shrink"]),
        start in option::of(0..30u32),
        source in prop::sample::select(&[RequestSource::Rejection, RequestSource::Action]),
    ) {
        let start = start.map(|start| ("remediator:desired", start.to_string()));
        let tags: Tags = [("remediator:capacity", opt_in.to_owned())].into_iter().chain(start).collect();
        let scale_request = ScaleRequest { id: String::new(), source, at: Timestamp::UNIX_EPOCH, sizes: request, cause: String::new(), sizes_seen: None, sizes_seen_at: None, is_untimed: false };
        if let Some(after) = planned(live, &tags, &scale_request) {
            prop_assert!(opt_in != "false");
            prop_assert!(after.min() <= after.desired() && after.desired() <= after.max() && after.max() > 0);
            prop_assert!(after.desired() >= live.desired() || opt_in == "repair-and-shrink");
            prop_assert!(after.desired() <= live.desired() + Settings::default().max_nodes_added);
            prop_assert!(request.min.is_none_or(|min| min == after.min()) && request.max.is_none_or(|max| max == after.max()));
            prop_assert_eq!(planned(after, &tags, &scale_request), None);
        }
    }

    #[test]
    fn any_request_that_is_in_order_by_itself_is_met_exactly(live in live(), request in request(), start in option::of(0..30u32)) {
        let given = [request.min, request.desired, request.max];
        let is_valid = given.iter().flatten().is_sorted() && request.max != Some(0);
        let ordered = order(live, request, start);
        prop_assert_eq!(ordered.is_ok(), is_valid);
        if let Ok(after) = ordered {
            let set = [after.min(), after.desired(), after.max()];
            prop_assert!(given.iter().zip(set).all(|(given, set)| given.is_none_or(|given| given == set)));
            prop_assert!(PartialSizes::from(after).is_accepted(live));
        }
    }
}

#[test]
fn a_waiting_request_adopts_the_sizes_of_an_own_resize_only_if_nobody_changed_the_group_before_it() {
    let (at, seen, changed, after) =
        (Timestamp::UNIX_EPOCH, Sizes::around(0, 0, 4), Sizes::around(0, 1, 4), Sizes::around(2, 3, 4));
    let sizes_seen_after_a_wake_from = |before| {
        let request = ScaleRequest {
            sizes_seen_at: None,
            id: "request".to_owned(),
            source: RequestSource::Action,
            at,
            sizes: Sizes::around(0, 2, 4).into(),
            cause: String::new(),
            sizes_seen: Some(seen),
            is_untimed: false,
        };
        let resize = Resize {
            kind: ResizeKind::Wake { checkpoint: None, restores: true },
            at,
            before,
            after,
            summary: String::new(),
            cause: String::new(),
            fix: None,
            decided_at: Some(at),
            first_attempt_at: None,
            hold: None,
        };
        let pending = Some(PendingResize { resize, lease: Lease { until: at }, update_id: None });
        let state = GroupState { scale_request: Some(request), pending, ..GroupState::default() };
        state.after_update(None, at).scale_request.and_then(|request| request.sizes_seen)
    };
    assert_eq!(sizes_seen_after_a_wake_from(seen), Some(after));
    assert_eq!(sizes_seen_after_a_wake_from(changed), Some(seen));
}

#[test]
fn stored_sizes_that_are_out_of_order_cannot_be_read() {
    assert!(serde_json::from_str::<Sizes>(r#"{"min": 2, "desired": 1, "max": 3}"#).is_err());
}

#[test]
fn a_group_is_named_by_its_arn_or_its_short_name() {
    let (nodegroup, asg) = (GroupId::nodegroup("dev", "web"), |name: &str| Some(GroupId::Asg(name.into())));
    for (text, id) in [
        ("dev/web", nodegroup.clone()),
        ("arn:aws:eks:us-east-1:1:nodegroup/dev/web/0a1b", nodegroup),
        ("arn:aws:autoscaling:us-east-1:1:autoScalingGroup:0a:autoScalingGroupName/dev/web", asg("dev/web")),
        ("nodes.example.com", asg("nodes.example.com")),
        ("arn:aws:ec2:us-east-1:1:volume/vol-1", None),
        (&"é".repeat(255), asg(&"é".repeat(255))),
        ("", None),
    ] {
        assert_eq!(GroupId::parse(text), id, "{text}");
    }
}

#[test]
fn a_name_in_a_fix_stays_one_word() {
    let command = fix::scale("eu-west-1", None, &GroupId::Asg("a b; $(reboot)".into()), Sizes::around(0, 1, 2));
    assert!(
        shlex::split(&command.render(crate::fix::Reader::Single))
            .is_some_and(|words| words[3] == "--auto-scaling-group-name=a b; $(reboot)")
    );
}
