//! An account with one group, and short ways to act on it.

use std::cell::RefMut;

use futures_executor::block_on;
use jiff::{SignedDuration, Timestamp};
use remediator_core::capacity::{GroupId, GroupState, HoldEnd, Sizes, Step, UpdateStatus};
use remediator_core::change::Change;
use remediator_core::event::API_CALL;
use remediator_core::outcome::Outcome;
use remediator_core::record::{Pause, Record, SINGLETON_KEY};
use remediator_core::scope::Job;
use remediator_core::settings::Settings;
use remediator_engine::{Caller, Context, Error, ErrorKind, InvocationResult, capacity};
use serde_json::{Value, json};

use crate::aws::{CLUSTER, Cloud, FakeGroup, nodegroup_id};
use crate::support::{FakeAws, FakeClient, scope, settings};

pub const GROUP: &str = "workers";
pub const REPAIR: (&str, &str) = ("remediator:capacity", "repair");
pub const SHRINK: (&str, &str) = ("remediator:capacity", "repair-and-shrink");
pub const OFFICE: (&str, &str) = ("remediator:schedule", "Mon-Fri 09:00-19:00 Asia/Tokyo");
pub const KEEP: (&str, &str) = ("remediator:keep", "");

pub const PERSON: &str = "aws-cli/2.31.0";
pub const TERRAFORM: &str = "APN/1.0 HashiCorp/1.0 Terraform/1.14.0";

pub const NEW: &str = "waiting schedule-found";
pub const SLEPT: &str = "done put-to-sleep";
pub const WOKEN: &str = "done woken";

pub fn sizes(text: &str) -> Sizes {
    serde_json::from_value(request(text, ["min", "desired", "max"])).expect("sizes in order")
}

/// `1/-/3` as an object with these keys.
pub fn request(text: &str, keys: [&str; 3]) -> Value {
    keys.into_iter().zip(text.split('/')).filter_map(|(key, size)| Some((key, size.parse::<i64>().ok()?))).collect()
}

fn asg_request(name: &str, sizes: &str) -> Value {
    let mut request = request(sizes, ["minSize", "desiredCapacity", "maxSize"]);
    request["autoScalingGroupName"] = json!(name);
    request
}

pub fn scale_action(sizes: &str) -> Value {
    let mut action = request(sizes, ["min", "desired", "max"]);
    (action["action"], action["cluster"], action["nodegroup"]) = (json!("scale"), json!(CLUSTER), json!(GROUP));
    action
}

/// `Mon 09:00` in Tokyo, in the week from Monday 11 January 2027, or a whole timestamp.
pub fn time(text: &str) -> Timestamp {
    let days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
    let local = (11..)
        .zip(days)
        .find_map(|(day, name)| Some(format!("2027-01-{day}T{}+09:00", text.strip_prefix(name)?.trim())));
    local.as_deref().unwrap_or(text).parse().expect("a time")
}

/// Each outcome's status and reason.
pub fn statuses(outcomes: &[Outcome]) -> String {
    outcomes.iter().map(|outcome| format!("{} {}", outcome.status, outcome.reason.code)).collect::<Vec<_>>().join(", ")
}

pub struct Fixture {
    pub aws: FakeAws<Cloud>,
    pub settings: Settings,
    /// Of the last invocation or command.
    pub outcomes: Vec<Outcome>,
}

impl Fixture {
    /// At noon on Monday.
    pub fn nodegroup(live: &str, tags: &[(&str, &str)]) -> Self {
        let mut fixture =
            Self { aws: FakeAws::new(Cloud::default(), time("Mon 12:00")), settings: settings(), outcomes: Vec::new() };
        fixture.cloud().groups.insert(GROUP.to_owned(), FakeGroup::new(true, sizes(live)));
        tags.iter().for_each(|tag| fixture.tag(*tag));
        fixture
    }

    pub fn asg(live: &str, tags: &[(&str, &str)]) -> Self {
        let fixture = Self::nodegroup(live, tags);
        fixture.group().managed = false;
        fixture
    }

    /// A node group that was at 2/3/4 on Monday, and was put to sleep at 19:00.
    pub fn asleep() -> Self {
        let mut fixture = Self::nodegroup("2/3/4", &[OFFICE]);
        fixture.sweep();
        assert_eq!(fixture.sweep_at("Mon 19:00"), SLEPT);
        fixture.aws.published.borrow_mut().clear();
        fixture
    }

    pub fn cloud(&self) -> RefMut<'_, Cloud> {
        self.aws.cloud.borrow_mut()
    }

    pub fn group(&self) -> RefMut<'_, FakeGroup> {
        RefMut::map(self.cloud(), |cloud| cloud.groups.get_mut(GROUP).expect("the group"))
    }

    pub fn tag(&mut self, (key, value): (&str, &str)) {
        self.group().tags.insert(key.to_owned(), value.to_owned());
    }

    pub fn untag(&mut self, (key, _): (&str, &str)) {
        self.group().tags.remove(key);
    }

    /// Adds a call to CloudTrail's history, which shows it after `lag` minutes.
    pub fn record(&self, name: &str, agent: &str, request: &Value, error: Option<&str>, lag: i64) {
        let now = self.aws.clock.get();
        let call = json!({
            "eventName": name, "eventTime": now, "userAgent": agent, "requestParameters": request, "errorCode": error,
        });
        let call = serde_json::from_value(call).expect("a CloudTrail record");
        self.aws.trail.borrow_mut().push((now + SignedDuration::from_mins(lag), call));
    }

    /// Removes `remediator:keep` from a group with this user agent. CloudTrail shows that after three minutes.
    pub fn remove_keep(&mut self, name: &str, agent: &str) {
        let is_managed = {
            let mut cloud = self.cloud();
            let group = cloud.groups.get_mut(name).expect("the group");
            group.tags.remove(KEEP.0);
            group.managed
        };
        if is_managed {
            let arn = scope().arn("eks", format!("nodegroup/{CLUSTER}/{name}/1"));
            self.record("UntagResource", agent, &json!({"resourceArn": arn, "tagKeys": [KEEP.0]}), None, 3);
        } else {
            self.record("DeleteTags", agent, &json!({"tags": [{"resourceId": name, "key": KEEP.0}]}), None, 3);
        }
    }

    /// This record has the parameters as they are in the URL.
    pub fn remove_cluster_keep(&mut self, agent: &str) {
        self.cloud().cluster_tags.remove(KEEP.0);
        let arn = scope().arn("eks", format!("cluster/{CLUSTER}")).replace(':', "%3A").replace('/', "%2F");
        self.record("UntagResource", agent, &json!({"resourceArn": arn, "tagKeys": "remediator%3Akeep"}), None, 3);
    }

    /// Sets a group's sizes through Auto Scaling. CloudTrail shows that after `lag` minutes.
    pub fn resize_by(&mut self, name: &str, to: &str, agent: &str, lag: i64) {
        self.cloud().groups.get_mut(name).expect("the group").sizes = sizes(to);
        self.record("UpdateAutoScalingGroup", agent, &asg_request(name, to), None, lag);
    }

    /// A person asks Auto Scaling for these sizes, and is denied.
    pub fn refuse_resize(&mut self, name: &str, to: &str) {
        self.record("UpdateAutoScalingGroup", PERSON, &asg_request(name, to), Some("AccessDenied"), 3);
    }

    /// With no call in CloudTrail, as a scaling policy or a scheduled action does.
    pub fn resize(&mut self, to: &str) {
        self.group().sizes = sizes(to);
    }

    /// As a person or Terraform does, through EKS.
    pub fn update(&mut self, to: &str) {
        let (now, mut group) = (self.aws.clock.get(), self.group());
        let id = format!("theirs-{}", group.updates.len());
        group.begin_update(&id, sizes(to), now);
        group.end_update(UpdateStatus::Successful);
    }

    pub fn deny(&mut self, operation: &'static str) {
        self.cloud().errors.insert(operation, ErrorKind::AccessDenied);
    }

    pub fn live(&self) -> String {
        self.group().sizes.compact()
    }

    /// The sizes of each of our calls so far.
    pub fn writes(&self) -> String {
        self.group().writes.iter().map(|sizes| sizes.compact()).collect::<Vec<_>>().join(" ")
    }

    pub fn go_to(&mut self, when: &str) {
        self.aws.advance(time(when).duration_since(self.aws.clock.get()));
    }

    pub fn wait(&mut self, minutes: i64) {
        self.aws.advance(SignedDuration::from_mins(minutes));
    }

    /// The event of a call that EKS rejects now. CloudTrail's history shows it three minutes later.
    pub fn reject(&mut self, asked: &str) -> Value {
        let now = self.aws.clock.get();
        let scaling = request(asked, ["minSize", "desiredSize", "maxSize"]);
        let detail = json!({
            "eventName": "UpdateNodegroupConfig", "eventTime": now, "eventID": self.aws.trail.borrow().len().to_string(),
            "errorCode": "InvalidParameterException", "errorMessage": "desiredSize is not valid",
            "requestParameters": {"name": CLUSTER, "nodegroupName": GROUP, "scalingConfig": scaling},
        });
        let call = serde_json::from_value(detail.clone()).expect("a CloudTrail record");
        self.aws.trail.borrow_mut().push((now + SignedDuration::from_mins(3), call));
        json!({"source": "aws.eks", "detail-type": API_CALL, "account": scope().account, "region": scope().region, "time": now, "detail": detail})
    }

    /// `None` if it crashed.
    pub async fn invocation(&self, payload: &Value) -> Option<InvocationResult> {
        self.aws
            .invoke(Job::Capacity, self.settings.clone(), payload.clone(), async |ctx, input| {
                capacity::handle(ctx, input).await
            })
            .await
    }

    pub fn invoke(&mut self, payload: &Value) -> String {
        self.outcomes =
            block_on(self.invocation(payload)).map(|invocation| invocation.reply.outcomes).unwrap_or_default();
        statuses(&self.outcomes)
    }

    pub fn rejected(&mut self, asked: &str) -> String {
        let event = self.reject(asked);
        self.invoke(&event)
    }

    pub fn sweep(&mut self) -> String {
        self.invoke(&json!({"action": "sweep"}))
    }

    pub fn sweep_at(&mut self, when: &str) -> String {
        self.go_to(when);
        self.sweep()
    }

    /// As the CLI runs the engine.
    pub fn command<T>(
        &mut self,
        caller: Caller,
        work: impl AsyncFnOnce(&Context<'_, FakeClient<'_, Cloud>>) -> Result<T, Error>,
    ) -> T {
        let client = self.aws.client();
        let ctx = Context::new(&client, Job::Capacity, scope(), self.settings.clone(), caller);
        let result = block_on(work(&ctx)).expect("no error");
        self.outcomes = ctx.take_reply().outcomes;
        result
    }

    pub fn wake(&mut self, end: &HoldEnd) -> String {
        self.run_command(Caller::Operator, Step::WakeCommand { end, cause: "a test" })
    }

    /// `wake --wait`. At each wait, `wait` may change the account, and says whether there is time left.
    pub fn wake_and_wait(&mut self, mut wait: impl FnMut(&mut Cloud) -> bool) -> String {
        let step = Step::WakeCommand { end: &HoldEnd::NextClosing, cause: "a test" };
        self.command(Caller::Operator, async |ctx| {
            let wait = async |_: &_| wait(&mut ctx.aws.aws.cloud.borrow_mut());
            capacity::run_command(ctx, &[nodegroup_id(GROUP)], step, true, wait).await;
            Ok(())
        });
        statuses(&self.outcomes)
    }

    pub fn sleep(&mut self, caller: Caller) -> String {
        self.run_command(caller, Step::SleepCommand { cause: "a test" })
    }

    fn run_command(&mut self, caller: Caller, step: Step<'_>) -> String {
        let id = if self.group().managed { nodegroup_id(GROUP) } else { GroupId::Asg(GROUP.into()) };
        self.command(caller, async |ctx| {
            capacity::run_command(ctx, &[id], step, false, async |_| false).await;
            Ok(())
        });
        statuses(&self.outcomes)
    }

    pub fn pause(&mut self) {
        let pause = Pause { since: self.aws.clock.get(), by: "somebody".into(), why: None };
        self.command(Caller::Operator, async |ctx| ctx.store.overwrite(SINGLETON_KEY, pause).await);
    }

    pub fn resume(&mut self) {
        self.aws.table.borrow_mut().retain(|key, _| !key.pk.ends_with(Pause::KIND));
    }

    fn stored<R: Record>(&self) -> Vec<R> {
        let table = self.aws.table.borrow();
        let items = table.values().filter(|item| item.key.pk.ends_with(R::KIND));
        items.map(|item| R::decode(item.version, &item.data).expect("a readable record")).collect()
    }

    pub fn records(&self) -> Vec<GroupState> {
        self.stored()
    }

    /// Oldest first.
    pub fn history(&self) -> Vec<Change> {
        self.stored()
    }

    pub fn notices(&self) -> usize {
        self.aws.published.borrow().len()
    }

    /// How many notices contain this text.
    pub fn notices_with(&self, text: &str) -> usize {
        self.aws.published.borrow().iter().filter(|(_, message)| format!("{message:?}").contains(text)).count()
    }

    /// The messages and fixes of the last outcomes.
    pub fn output(&self) -> String {
        self.outcomes
            .iter()
            .map(|outcome| format!("{}\n{}\n", outcome.message, outcome.fix_text().unwrap_or_default()))
            .collect()
    }

    #[track_caller]
    pub fn assert_output(&self, text: &str) {
        assert!(self.output().contains(text), "{text:?} is not in:\n{}", self.output());
    }
}
