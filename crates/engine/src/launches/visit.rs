//! Looks at one group: reads what the planners need, and acts on what they say.

use jiff::SignedDuration;
use remediator_core::launches::{
    Attempt, Consent, Diagnosis, Facts, Gap, Group, Need, Owner, Prescription, Repair, Supplies, diagnose, prescribe,
    reason,
};
use remediator_core::outcome::Outcome;
use remediator_core::reason::Status;

use super::{LaunchesApi, Reads};
use crate::{ErrorKind, Fault, Role, Run, Stored};

/// All of a group's notices are on one subject, so each tells of a change from the last.
pub(super) const SUBJECT: &str = "launch";
/// Twice the hour in which a failure counts, so that the start of a shortage is in view.
const LOOK_BACK: SignedDuration = SignedDuration::from_hours(2);

/// Whether an event or a person named this group, and so gets an outcome even if all is well.
pub(super) enum Asked {
    /// With the failure that an event tells of.
    Yes(Option<Attempt>),
    No,
}

pub(super) struct Visit<'v, 'a, A> {
    pub run: &'v Run<'a, A>,
    pub reads: &'v Reads<'a, A>,
    pub group: Group,
    /// As it is to be written next.
    pub record: Repair,
    stored: Option<Stored<Repair>>,
}

impl<'v, 'a, A: LaunchesApi> Visit<'v, 'a, A> {
    pub fn new(run: &'v Run<'a, A>, reads: &'v Reads<'a, A>, group: Group, stored: Option<Stored<Repair>>) -> Self {
        let ours = stored.as_ref().map(|stored| &stored.value).filter(|record| record.arn == group.arn);
        let record = ours.cloned().unwrap_or_else(|| Repair::new(&group.arn, run.now()));
        Self { run, reads, group, record, stored }
    }

    /// Writes the record, unless another invocation has written it since it was read.
    pub async fn save(&mut self) -> Result<(), Fault> {
        self.record.updated_at = self.run.now();
        self.stored =
            Some(self.run.store.put(self.group.name.as_str(), self.record.clone(), self.stored.as_ref()).await?);
        Ok(())
    }

    pub async fn run(mut self, asked: Asked) -> Result<(), Fault> {
        let run = self.run;
        if self.record.is_claimed(run.now()) {
            return Err(Fault::Contended);
        }
        if self.settle().await? {
            return Ok(());
        }
        if let Consent::Unreadable(error) = self.group.consent() {
            self.abandon().await?;
            return self.tell(error.outcome(run.job, &self.group.arn)).await;
        }
        let types = match &self.group.source {
            Some(source) => self.reads.types(source).await?,
            None => vec![],
        };
        let offerings = self.reads.offerings().await?;
        // The attempts cost a call for each group, so a sweep reads them only where something may be wrong.
        let is_asked = matches!(asked, Asked::Yes(_));
        let has_gap = !Gap::find(&types, &self.group.zones, &offerings).is_empty();
        let is_followed =
            self.stored.is_some() && !self.record.applied.as_ref().is_some_and(|applied| applied.confirmed);
        let attempts = match is_asked || has_gap || is_followed || self.group.is_below_desired() {
            true => self.attempts(asked).await?,
            false => vec![],
        };

        loop {
            let (group, record) = (&self.group, &self.record);
            let facts =
                Facts { group, types: &types, offerings: &offerings, attempts: &attempts, record, now: run.now() };
            let outcome = match diagnose(&facts) {
                Diagnosis::Reverted => {
                    self.record.note_revert(run.now());
                    self.save().await?;
                    continue;
                }
                Diagnosis::Needs(need) => match self.prescribe(&facts, &need).await? {
                    Prescription::Apply(repair, outcome) => return self.apply(*repair, outcome, &need).await,
                    Prescription::Report(outcome) => outcome,
                },
                Diagnosis::Report(outcome) => outcome,
                Diagnosis::Confirmed(outcome) => return self.confirm(outcome, is_asked).await,
                Diagnosis::Well(outcome) => {
                    self.abandon().await?;
                    if is_asked {
                        run.report(outcome);
                    }
                    return run.clear(&self.group.arn, SUBJECT).await;
                }
            };
            self.abandon().await?;
            if outcome.reason == reason::LAUNCH_BLOCKED {
                self.note_blocked().await?;
            }
            return self.tell(outcome).await;
        }
    }

    async fn note_blocked(&mut self) -> Result<(), Fault> {
        // After a repair by another invocation, the old type's failures would seem to have no cause in the offerings.
        if self.run.role != Role::Preview && self.run.store.get(self.group.name.as_str()).await? != self.stored {
            return Err(Fault::Contended);
        }
        // A record makes the sweep read the attempts of a group at its size, so it sees that they still fail.
        if self.stored.is_none() && !self.group.is_below_desired() {
            self.save().await?;
        }
        Ok(())
    }

    async fn attempts(&self, asked: Asked) -> Result<Vec<Attempt>, Fault> {
        let mut attempts = self.run.aws.launch_attempts(&self.group.name, self.run.now() - LOOK_BACK).await?;
        if let Asked::Yes(Some(told)) = asked
            && !attempts.iter().any(|attempt| attempt.id == told.id)
        {
            attempts.insert(attempts.partition_point(|attempt| attempt.at > told.at), told);
        }
        Ok(attempts)
    }

    async fn prescribe(&self, facts: &Facts<'_>, need: &Need) -> Result<Prescription, Fault> {
        let Some(source) = &self.group.source else {
            let message = format!("{} The group has no launch template or configuration.", need.why);
            return Ok(Prescription::Report(Outcome::new(
                self.run.job,
                &self.group.arn,
                reason::LAUNCH_BLOCKED,
                message,
            )));
        };
        let (catalog, slots) = futures_util::try_join!(self.reads.catalog(), self.reads.slots(source))?;
        let nodegroup = match self.group.owner() {
            Owner::Eks { cluster, nodegroup } => match self.run.aws.nodegroup_settings(cluster, nodegroup).await {
                Err(error) if error.kind == ErrorKind::Retry => return Err(error.into()),
                // The substitute is still worth giving.
                settings => settings.ok(),
            },
            _ => None,
        };
        Ok(prescribe(
            facts,
            need,
            &Supplies { source, slots: &slots, catalog: &catalog, nodegroup: nodegroup.as_ref() },
        ))
    }

    /// The repair's own notice has gone, so this one is only reported.
    async fn confirm(&mut self, outcome: Outcome, is_asked: bool) -> Result<(), Fault> {
        self.abandon().await?;
        if let Some(applied) = &mut self.record.applied {
            applied.confirmed = true;
        }
        self.save().await?;
        if is_asked || self.run.role != Role::Preview {
            self.run.report(outcome);
        }
        Ok(())
    }

    /// Reports the outcome, and announces what needs a person. The first line of a fix tells one cause from another.
    pub async fn tell(&self, outcome: Outcome) -> Result<(), Fault> {
        if outcome.status != Status::NeedsPerson {
            self.run.report(outcome);
            return Ok(());
        }
        let state = outcome.fix.as_deref().and_then(|fix| fix.lines().next()).unwrap_or_default().to_owned();
        self.run.announce(outcome, SUBJECT, &state).await.map(drop)
    }
}
