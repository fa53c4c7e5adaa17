//! One opted-in group in zone `d`, which wants an instance and has none, and helpers that act on it.

use std::cell::RefMut;

use futures_executor::block_on;
use jiff::{SignedDuration, Timestamp};
use remediator_core::change::Change;
use remediator_core::fix::Fix;
use remediator_core::launches::reason::{FALLBACKS_ADDED, TYPE_REPLACED};
use remediator_core::launches::{
    ActivityStatus, AsgInstance, Distribution, LaunchGroup, LaunchSource, LaunchTemplateData, MixedInstancesPolicy,
    Override, ScalingActivity, Suspension,
};
use remediator_core::outcome::Outcome;
use remediator_core::reason::Status;
use remediator_core::scope::Job;
use remediator_core::settings::Settings;
use remediator_engine::{Caller, Context, Error, InvocationResult, launches};
use serde_json::{Value, json};

use crate::cloud::{Cloud, UPDATE, template};
use crate::support::{FakeAws, FakeClient, scope, settings};
use crate::types::image;

pub const NOT_OFFERED: &str = "Your requested instance type is not supported in your requested Availability Zone (d).";
pub const SHORT: &str = "We currently do not have sufficient capacity in the Availability Zone you requested (d).";
pub const MARKETPLACE: &str = "The instance configuration for this AWS Marketplace product is not supported.";
pub const FORBIDDEN: &str = "You are not authorized to perform this operation.";

pub struct Fixture {
    pub aws: FakeAws<Cloud>,
    pub settings: Settings,
}

pub fn group(name: &str) -> LaunchGroup {
    LaunchGroup {
        name: name.into(),
        arn: scope().arn("autoscaling", format!("autoScalingGroup:1:autoScalingGroupName/{name}")),
        tags: [("remediator:launch", "repair")].into_iter().collect(),
        zones: vec!["d".into()],
        min: 0,
        desired: 1,
        max: 9,
        instances: vec![],
        source: Some(LaunchSource::Template(template())),
        suspensions: vec![],
        warm_pool: false,
        operator: None,
    }
}

pub fn mixed(types: &[&str]) -> MixedInstancesPolicy {
    let overrides = types.iter().map(|name| Override { instance_type: Some((*name).into()), ..Override::default() });
    MixedInstancesPolicy { template: template(), overrides: overrides.collect(), distribution: Distribution::default() }
}

pub fn failure_event(group: &str, activity: &str, message: &str, at: Timestamp) -> Value {
    json!({
        "source": "aws.autoscaling", "detail-type": "EC2 Instance Launch Unsuccessful",
        "account": scope().account, "region": scope().region, "time": at,
        "detail": {"AutoScalingGroupName": group, "ActivityId": activity, "StatusMessage": message, "Details": {}},
    })
}

/// Adds to CloudTrail's history the call that removes `remediator:keep`.
pub fn record_keep_removal(aws: &FakeAws<Cloud>, group: &str, agent: &str) {
    let call = json!({
        "eventName": "DeleteTags", "eventTime": aws.clock.get(), "userAgent": agent,
        "requestParameters": {"tags": [{"resourceId": group, "key": "remediator:keep"}]},
    });
    aws.trail.borrow_mut().push((aws.clock.get(), serde_json::from_value(call).expect("a CloudTrail record")));
}

/// The one outcome. A repair must be followed by the request for its edit, which is joined to it as in a notice.
#[track_caller]
pub fn only(mut outcomes: Vec<Outcome>) -> Outcome {
    let is_repair = |it: &Outcome| it.status == Status::Done && [TYPE_REPLACED, FALLBACKS_ADDED].contains(&it.reason);
    if outcomes.first().is_some_and(is_repair) {
        let (edit, repair) = (outcomes.remove(1), &mut outcomes[0]);
        expect(&edit, "needs-person launch-edit-needed", &[]);
        repair.message += &format!(" {}", edit.message);
        repair.fix = Some(Fix::lines(edit.fix.into_iter().chain(repair.fix.take())));
        repair.details = edit.details;
    }
    assert_eq!(outcomes.len(), 1, "{outcomes:#?}");
    outcomes.remove(0)
}

/// Checks the status and reason, as in `done type-replaced`, and that what `explain` prints contains each text.
#[track_caller]
pub fn expect(outcome: &Outcome, verdict: &str, texts: &[&str]) {
    assert_eq!(format!("{} {}", outcome.status, outcome.reason.code), verdict, "{outcome:#?}");
    let mut outcome = outcome.clone();
    outcome.show_details();
    let said = format!("{}\n{}", outcome.message, outcome.fix_text().unwrap_or_default());
    for text in texts {
        assert!(said.contains(text), "{text:?} is not in:\n{said}");
    }
}

impl Fixture {
    /// The zone offers the type.
    pub fn offering(instance_type: &str) -> Self {
        let cloud = Cloud {
            groups: vec![group("web")],
            template: LaunchTemplateData {
                instance_type: Some(instance_type.into()),
                image: Some("ami-1".into()),
                ..LaunchTemplateData::default()
            },
            image: Some(image(true)),
            lacking: ["m3.medium", "c3.large"].into(),
            ..Cloud::default()
        };
        Self { aws: FakeAws::new(cloud, "2027-01-13T03:00:00Z".parse().expect("a time")), settings: settings() }
    }

    pub fn lacking(instance_type: &'static str) -> Self {
        let fixture = Self::offering(instance_type);
        fixture.cloud().lacking.insert(instance_type);
        fixture
    }

    pub fn cloud(&self) -> RefMut<'_, Cloud> {
        self.aws.cloud.borrow_mut()
    }

    pub fn group(&self) -> RefMut<'_, LaunchGroup> {
        RefMut::map(self.cloud(), |cloud| &mut cloud.groups[0])
    }

    pub fn tag(&self, key: &str, value: &str) {
        let mut group = self.group();
        group.tags = group.tags.iter().chain([(key, value)]).collect();
    }

    pub fn untag(&self) {
        self.group().tags = Default::default();
    }

    pub fn suspend(&self, process: &str, reason: &str) {
        self.group().suspensions.push(Suspension { process: process.into(), reason: reason.into() });
    }

    /// What `kops update` does.
    pub fn revert(&self) {
        self.group().source = Some(LaunchSource::Template(template()));
    }

    pub fn minutes(&self, minutes: i64) {
        self.aws.advance(SignedDuration::from_mins(minutes));
    }

    pub fn activity(&self, status: ActivityStatus, message: &str) -> String {
        let mut cloud = self.cloud();
        let activities = cloud.activities.entry("web".into()).or_default();
        let id = format!("attempt-{}", activities.len());
        let (at, description) = (self.aws.clock.get(), "Launching a new EC2 instance: i-1".to_owned());
        let (message, zone) = (message.to_owned(), Some("d".into()));
        activities.insert(
            0,
            ScalingActivity { id: id.clone(), at, status, description, message, zone, cause: String::new() },
        );
        id
    }

    /// Records a failed launch, and gives its event.
    pub fn failure(&self, message: &str) -> Value {
        let id = self.activity(ActivityStatus::Failed, message);
        failure_event("web", &id, message, self.aws.clock.get())
    }

    pub fn launch(&self) {
        self.activity(ActivityStatus::Launched, "");
        let instance_type = self.types().first().map(|name| name.as_str().into());
        self.group().instances.push(AsgInstance { id: "i-1".into(), instance_type, weight: 1 });
    }

    pub async fn invocation(&self, payload: Value) -> Option<InvocationResult> {
        let handle = async |ctx: &Context<'_, FakeClient<'_, Cloud>>, input| launches::handle(ctx, input).await;
        Box::pin(self.aws.invoke(Job::Launches, self.settings.clone(), payload, handle)).await
    }

    pub fn invoke(&self, payload: Value) -> Vec<Outcome> {
        block_on(self.invocation(payload)).expect("no crash").reply.outcomes
    }

    /// A launch fails, and the function gets the event.
    #[track_caller]
    pub fn fail(&self, message: &str) -> Outcome {
        only(self.invoke(self.failure(message)))
    }

    /// The repair launches an instance. A second instance then meets a shortage, which lasts until fallbacks are added.
    #[track_caller]
    pub fn confirm_and_add_fallbacks(&self) {
        self.launch();
        self.sweep();
        self.group().desired = 2;
        self.failure(SHORT);
        self.minutes(15);
        expect(&self.fail(SHORT), "done fallbacks-added", &[]);
    }

    pub fn sweep(&self) -> Vec<Outcome> {
        self.invoke(json!({"action": "sweep"}))
    }

    pub fn command(
        &self,
        caller: Caller,
        command: impl AsyncFnOnce(&Context<'_, FakeClient<'_, Cloud>>) -> Result<(), Error>,
    ) -> Vec<Outcome> {
        let client = self.aws.client();
        let ctx = Context::new(&client, Job::Launches, scope(), self.settings.clone(), caller);
        if let Err(error) = block_on(command(&ctx)) {
            ctx.report(error.outcome(Job::Launches, "the command"));
        }
        ctx.take_reply().outcomes
    }

    /// Undoes the history entry with this index.
    #[track_caller]
    pub fn undo(&self, index: usize, caller: Caller) -> Outcome {
        let change = self.history().remove(index);
        only(self.command(caller, async |ctx| launches::undo(ctx, &change).await))
    }

    pub fn types(&self) -> Vec<String> {
        self.group().source.iter().flat_map(LaunchSource::override_types).map(|name| name.to_string()).collect()
    }

    pub fn updates(&self) -> usize {
        self.aws.calls.borrow().iter().filter(|call| **call == UPDATE).count()
    }

    pub fn notices(&self) -> usize {
        self.aws.published.borrow().len()
    }

    /// Oldest first.
    pub fn history(&self) -> Vec<Change> {
        self.aws.changes()
    }

    pub fn states(&self) -> Vec<String> {
        self.history().iter().map(|change| change.state.to_string()).collect()
    }
}
