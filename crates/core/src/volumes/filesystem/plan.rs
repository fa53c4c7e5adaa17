//! The planner: read the result of a command that was sent, or else send one, or else ask a person.

use jiff::SignedDuration;
use serde_json::json;

use super::messages::{SUBJECT, problem_clause};
use super::run::RunDocument;
use super::script::{CommandStatus, ScriptResult};
use super::state::{Growth, Manual, Problem, RETRY_PERIOD, SentCommand};
use crate::change::ChangeEvent;
use crate::plan::{Env, Plan, Verbosity};
use crate::retry::RUN_DOCUMENT;
use crate::settings::Mode;
use crate::tags::{self, FILESYSTEM, TagError, Tags};
use crate::volumes::messages::messages;
use crate::volumes::model::{Instance, InstanceState};
use crate::volumes::protection::AttachedVolume;
use crate::volumes::resize::ResizeState;

/// The timeouts of the delivery and of the document's steps, and a margin.
const COMMAND_LIMIT: SignedDuration = SignedDuration::from_mins(90);

type GrowthPlan = Plan<ResizeState, RunDocument>;

pub fn is_opted_in(tags: &Tags) -> Result<bool, TagError> {
    let parse = |value: &str| match tags::parse_bool(value) {
        _ if tags::normal(value) == FILESYSTEM.example => Ok(true),
        Some(false) => Ok(false),
        _ => Err("it must be grow or false".to_owned()),
    };
    Ok(tags.read(FILESYSTEM, parse)? == Some(true))
}

/// The instance on which the function may run a document, and that document.
fn permitted<'a>(volume: &'a AttachedVolume, growth: &Growth, env: Env<'a>) -> Result<(&'a Instance, &'a str), Manual> {
    let attachments = volume.volume.as_ref().map_or(&[][..], |volume| &volume.attachments);
    let is_attached = attachments.iter().any(|it| !it.is_detaching && it.instance.as_ref() == Some(&growth.instance));
    let instance = volume.instances.get(&growth.instance).filter(|it| is_attached && it.state == InstanceState::Active);
    let Some(instance) = instance else {
        return Err(Manual::Unsafe(format!("the volume is no longer attached to {}", growth.instance)));
    };
    if let Some(protection) = volume.protection() {
        Err(Manual::Unsafe(protection.to_string()))
    } else if attachments.len() > 1 {
        Err(Manual::Unsafe("several instances share the volume".to_owned()))
    } else if is_opted_in(&instance.tags) != Ok(true) {
        Err(Manual::NotOptedIn)
    } else {
        Ok((instance, env.settings.filesystem_document.as_deref().ok_or(Manual::NoDocument)?))
    }
}

/// The check before the call, with a new read of the volume and its instances.
pub fn is_still_needed(run: &RunDocument, volume: &AttachedVolume, env: Env<'_>) -> bool {
    permitted(volume, &run.growth, env).is_ok_and(|(instance, _)| !instance.details.is_stopped)
}

/// The error asks for the status of that command.
pub fn plan(
    (volume, status): (&AttachedVolume, Option<&CommandStatus>),
    state: Option<&ResizeState>,
    env: Env<'_>,
) -> Result<GrowthPlan, SentCommand> {
    let Some((state, growth)) = state.and_then(|state| Some((state, state.filesystem.as_ref()?))) else {
        return Ok(Plan::new(state.cloned()));
    };
    let planner = Planner { volume, state, growth, env };
    match &growth.command {
        Some(sent) => planner.follow(sent, status),
        None => Ok(planner.start()),
    }
}

#[derive(Clone, Copy)]
struct Planner<'a> {
    volume: &'a AttachedVolume,
    state: &'a ResizeState,
    growth: &'a Growth,
    env: Env<'a>,
}

impl Planner<'_> {
    fn start(&self) -> GrowthPlan {
        let (Self { volume, growth, env, .. }, messages) = (*self, messages(&self.volume.id, self.env));
        let (attempt, is_old) = (growth.attempt.as_ref(), env.now >= growth.since + RETRY_PERIOD);
        if attempt.is_some_and(|attempt| attempt.is_leased(env.now)) {
            return self.unchanged().report(messages.attempt_in_progress());
        }
        let (instance, document) = match permitted(volume, growth, env) {
            Ok(permitted) => permitted,
            Err(why) => return self.leave_to_person(&why, is_old),
        };
        if instance.details.is_stopped {
            let waiting = Growth { problem: None, ..growth.clone() };
            return self.storing(Some(waiting)).report(growth.notice(messages.instance_stopped(growth)));
        }
        let is_backing_off = attempt.is_some_and(|attempt| attempt.running_backoff(&RUN_DOCUMENT, env).is_some());
        match &growth.problem {
            Some(_) if is_old => self.end_entry(self.storing(None), "no attempt succeeded").resolve(SUBJECT),
            Some(problem) if is_backing_off || env.is_dry_run => {
                self.unchanged().report(messages.growth_problem(growth, problem))
            }
            _ => self.unchanged().execute(RunDocument::new(&volume.id, self.state, growth, instance, document)),
        }
    }

    fn leave_to_person(&self, why: &Manual, is_old: bool) -> GrowthPlan {
        let Self { growth, env, .. } = *self;
        let mut report = growth.notice(messages(&self.volume.id, env).growth_left_to_person(growth, why));
        if growth.was_left_to_person {
            report.verbosity = Verbosity::TargetedOnly;
        }
        // With no document, no tag can start a run later.
        let next = Growth { attempt: None, problem: None, was_left_to_person: true, ..growth.clone() };
        let next = (env.settings.filesystem_document.is_some() && !is_old).then_some(next);
        self.end_entry(self.storing(next), "the function may no longer run the document").report(report)
    }

    fn follow(&self, sent: &SentCommand, status: Option<&CommandStatus>) -> Result<GrowthPlan, SentCommand> {
        let (Self { growth, env, .. }, messages) = (*self, messages(&self.volume.id, self.env));
        // The right to read this output covers every command of the account, so only a role that can send one has it.
        let may_read = env.settings.mode == Mode::Enforce && env.settings.filesystem_document.is_some();
        let status = if may_read && !env.is_dry_run { Some(status.ok_or_else(|| sent.clone())?) } else { None };
        let result = match status {
            Some(CommandStatus::Ended { status, stdout, stderr }) => ScriptResult::read(status, stdout, stderr),
            Some(CommandStatus::TimedOut) => return Ok(self.try_again(Problem::Timeout)),
            _ if env.now >= sent.at + COMMAND_LIMIT && !env.is_dry_run => return Ok(self.try_again(Problem::Timeout)),
            _ => return Ok(self.unchanged().report(messages.growth_running(growth))),
        };
        Ok(match result {
            ScriptResult::Grown { disk_bytes, .. } if disk_bytes < u64::from(growth.size.0) << 30 => {
                self.try_again(Problem::OldDiskSize)
            }
            ScriptResult::Grown { kind, filesystem_bytes, .. } => {
                let mut plan =
                    self.storing(None).report(growth.notice(messages.grown(growth, &kind, filesystem_bytes)));
                let output = ChangeEvent::Output(json!({"type": kind, "filesystem_bytes": filesystem_bytes}));
                if let Some(id) = growth.change_id(&self.volume.id, env) {
                    plan = plan.update_change(&id, output).update_change(&id, ChangeEvent::Succeeded);
                }
                plan
            }
            ScriptResult::Unchanged(why) => {
                self.end_entry(self.storing(None), &why).report(growth.notice(messages.unsupported(growth, &why)))
            }
            ScriptResult::Failed(why) => {
                self.end_entry(self.storing(None), &why).report(growth.notice(messages.growth_failed(growth, &why)))
            }
        })
    }

    /// A later event or sweep sends the next command.
    fn try_again(&self, problem: Problem) -> GrowthPlan {
        let (why, now) = (problem_clause(self.growth, &problem), self.env.now);
        let attempt = self.growth.attempt.clone().map(|it| it.after_failure(why.clone(), &RUN_DOCUMENT, now));
        let next = Growth { attempt, command: None, problem: Some(problem.clone()), ..self.growth.clone() };
        let report = messages(&self.volume.id, self.env).growth_problem(&next, &problem);
        self.end_entry(self.storing(Some(next)), &why).report(report)
    }

    fn unchanged(&self) -> GrowthPlan {
        Plan::new(Some(self.state.clone()))
    }

    fn storing(&self, filesystem: Option<Growth>) -> GrowthPlan {
        Plan::new(ResizeState { filesystem, ..self.state.clone() }.if_needed())
    }

    fn end_entry(&self, mut plan: GrowthPlan, why: &str) -> GrowthPlan {
        let id = self.growth.change_id(&self.volume.id, self.env);
        plan.history.extend(id.map(|id| (id, ChangeEvent::NotMade(why.to_owned()))));
        plan
    }
}
