//! The `SendCommand` write.

use jiff::{SignedDuration, Timestamp};

use super::messages::SUBJECT;
use super::state::{Growth, Problem, SentCommand};
use crate::attempt::Attempt;
use crate::call::{AwsError, CallResult};
use crate::change::Change;
use crate::gate::Gate;
use crate::ids::{ChangeId, VolumeId};
use crate::plan::{Env, NoticeKey, Plan, Report};
use crate::retry::RUN_DOCUMENT;
use crate::scope::Job;
use crate::tags::FILESYSTEM;
use crate::volumes::messages::messages;
use crate::volumes::model::{Instance, InstanceDetails};
use crate::volumes::resize::ResizeState;
use crate::write::{Handling, Write, WriteSpec};

/// The `action` of the history entry.
pub const GROW_FILESYSTEM: &str = "grow-filesystem";
/// Systems Manager's one answer for an instance with no agent, no permission or no route.
const NOT_MANAGED: &str = "InvalidInstanceId";
/// How long an agent may take to register after its instance has started.
const AGENT_START: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunDocument {
    pub volume: VolumeId,
    pub growth: Growth,
    pub document: String,
    instance: InstanceDetails,
    planned_from: ResizeState,
}

impl Growth {
    /// The history entry that all attempts share, if there has been one.
    pub fn change_id(&self, volume: &VolumeId, env: Env<'_>) -> Option<ChangeId> {
        Some(entry(volume, self.attempt.as_ref()?.first_at, env).id)
    }
}

fn entry(volume: &VolumeId, first_at: Timestamp, env: Env<'_>) -> Change {
    Change::new(Job::Volumes, &volume.arn(env.scope), GROW_FILESYSTEM, first_at)
}

impl RunDocument {
    pub(super) fn new(volume: &VolumeId, state: &ResizeState, growth: &Growth, on: &Instance, document: &str) -> Self {
        Self {
            volume: volume.clone(),
            growth: growth.clone(),
            document: document.to_owned(),
            instance: on.details.clone(),
            planned_from: state.clone(),
        }
    }

    fn problem(&self, rejection: &AwsError, now: Timestamp) -> Option<Problem> {
        match self.instance {
            _ if rejection.code != NOT_MANAGED => Some(Problem::Refused(rejection.cause())),
            InstanceDetails { started_at: Some(at), .. } if now < at + AGENT_START => None,
            InstanceDetails { has_profile: true, .. } => Some(Problem::NoAgent),
            // Default Host Management needs no profile, so this is known only after the call.
            _ => Some(Problem::NoProfile),
        }
    }
}

impl Write for RunDocument {
    type State = ResizeState;
    /// The command's id.
    type Output = String;

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        let purpose = format!("grow the file system on {}", self.growth.place());
        WriteSpec { is_asynchronous: true, ..WriteSpec::new("ssm:SendCommand", purpose, RUN_DOCUMENT) }
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let notice = NoticeKey::new(SUBJECT, self.growth.size.to_string());
        gate.blocked_report(messages(&self.volume, env).growth_intent(&self.growth), Some(notice), env)
    }

    fn change(&self, first_at: Timestamp, env: Env<'_>) -> Option<Change> {
        Some(Change {
            summary: format!("Grow the file system on {} to fill {}.", self.growth.place(), self.growth.size),
            cause: format!("the tag {} on {}", FILESYSTEM.key, self.growth.instance),
            ..entry(&self.volume, first_at, env)
        })
    }

    fn attempt(&self, state: &ResizeState) -> Option<Attempt> {
        state.filesystem.as_ref()?.attempt.clone()
    }

    fn store(&self, state: Option<ResizeState>, attempt: Attempt, _: Env<'_>) -> ResizeState {
        let filesystem = Some(Growth { attempt: Some(attempt), ..self.growth.clone() });
        ResizeState { filesystem, ..state.unwrap_or_else(|| self.planned_from.clone()) }
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        if rejection.is_retryable() { Handling::Failure } else { Handling::Explained }
    }

    fn finish(&self, mut state: ResizeState, result: &CallResult<String>, env: Env<'_>) -> Plan<ResizeState> {
        let messages = messages(&self.volume, env);
        let growth = state.filesystem.get_or_insert_with(|| self.growth.clone());
        let report = match (result, result.refusal()) {
            (CallResult::Ok(id), _) => {
                let (instance, windows) = (growth.instance.clone(), growth.windows);
                growth.command = Some(SentCommand { id: id.clone(), instance, windows, at: env.now });
                growth.attempt.iter_mut().for_each(|attempt| attempt.lease = None);
                growth.problem = None;
                messages.growth_running(growth).into()
            }
            (CallResult::Stale(stale), _) => messages.attempt_cancelled(*stale).into(),
            (_, Some(rejection)) => {
                growth.problem = self.problem(rejection, env.now);
                match &growth.problem {
                    Some(problem) => messages.growth_problem(growth, problem),
                    None => messages.agent_starting(growth).into(),
                }
            }
            _ => return Plan::new(Some(state)),
        };
        Plan::new(Some(state)).report(report)
    }
}
