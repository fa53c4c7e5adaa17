//! Queues one notice for each change of state. [`super::publish`] sends them.
//!
//! A notice is recorded before it is sent and marked after, so a crash can repeat one but not lose it.

use remediator_core::notice::{NoticeRecord, NoticeStatus, QueuedOutcome};
use remediator_core::outcome::Outcome;
use remediator_core::reason::{Reason, Status};
use remediator_core::text;
use remediator_core::volumes::orphans::grace::VERDICT_SUBJECTS;

use super::context::{Caller, Context};
use super::error::{Error, ignore_conflict};
use super::platform::Platform;
use super::store::{RecordMap, Versioned};

impl<P: Platform> Context<'_, P> {
    /// Reports an outcome, and queues its notice unless the last one on this `subject` of the resource had
    /// the same status, reason and `state`. Call it before saving the state, so that a retry still calls it.
    pub async fn notify(&self, outcome: Outcome, subject: &str, state: &str) -> Result<NoticeStatus, Error> {
        let (entry, state) = (self.entry(outcome.clone()), fingerprint(outcome.status, outcome.reason, state));
        self.report(outcome);
        self.queue(&id(&entry.resource, subject), &state, &[entry]).await
    }

    /// Queues outcomes that are one notice together, and are not in the reply.
    pub(crate) async fn notify_list(
        &self,
        resource: &str,
        subject: &str,
        state: &str,
        outcomes: Vec<Outcome>,
    ) -> Result<(), Error> {
        let entries: Vec<_> = outcomes.into_iter().map(|outcome| self.entry(outcome)).collect();
        if !entries.is_empty() {
            tracing::info!(resource, subject, count = entries.len(), "queued a list");
            self.queue(&id(resource, subject), state, &entries).await?;
        }
        Ok(())
    }

    fn entry(&self, outcome: Outcome) -> QueuedOutcome {
        QueuedOutcome { queued_at: Some(self.now()), ..QueuedOutcome::from(&self.adapt_fix(outcome)) }
    }

    async fn queue(&self, id: &str, state: &str, entries: &[QueuedOutcome]) -> Result<NoticeStatus, Error> {
        if self.topic().is_none() {
            return Ok(NoticeStatus::NoTopic);
        }
        let (mut last, mut had_conflict) = (self.last_notice(id).await?, false);
        let edit = |last| NoticeRecord::queued(last, state, entries, self.lease(), self.now());
        while let Some(notice) = edit(last.as_ref().map(|last| last.value.clone())) {
            if let Some(verdict) = entries.iter().find(|entry| entry.is_verdict()) {
                self.withdraw_verdicts(&verdict.resource, id).await?;
            }
            match self.store.put(id, notice, last.as_ref()).await {
                Ok(stored) => {
                    self.outbox.borrow_mut().leased.insert(id.to_owned());
                    last = Some(stored);
                }
                Err(Error::Conflict) if !had_conflict => (had_conflict, last) = (true, self.store.get(id).await?),
                Err(error) => return Err(error),
            }
        }
        let sent_at = last.as_ref().and_then(|last| last.value.sent_at);
        self.outbox.borrow_mut().known.extend(last.map(|last| (id.to_owned(), Ok(last))));
        Ok(sent_at.map_or(NoticeStatus::Pending, NoticeStatus::Sent))
    }

    /// Removes the unsent verdicts on a volume that a new one, in the record `except`, makes untrue.
    async fn withdraw_verdicts(&self, volume: &str, except: &str) -> Result<(), Error> {
        let ids: Vec<_> = VERDICT_SUBJECTS.iter().map(|it| id(volume, it)).filter(|id| id != except).collect();
        let known = {
            let outbox = self.outbox.borrow();
            let record = |id: &String| Some((id.clone(), outbox.known.get(id)?.clone()));
            outbox.complete.then(|| ids.iter().filter_map(record).collect::<RecordMap<NoticeRecord>>())
        };
        let records = match known {
            Some(known) => known,
            None => self.store.get_many(&ids).await?,
        };
        for (id, stored) in records.into_iter().filter_map(|(id, stored)| Some((id, stored.ok()?))) {
            if stored.value.unsent.iter().any(QueuedOutcome::is_verdict) {
                self.replace(&id, &stored, stored.value.without_verdicts()).await?;
            }
        }
        Ok(())
    }

    /// The status of the notice of this state. `None` if it was never queued, or a later state has replaced it.
    pub async fn notice_status(
        &self,
        resource: &str,
        subject: &str,
        reason: Reason,
        state: &str,
    ) -> Result<Option<NoticeStatus>, Error> {
        if self.settings.topic_arn.is_none() {
            return Ok(Some(NoticeStatus::NoTopic));
        }
        let last = self.last_notice(&id(resource, subject)).await?.map(|last| last.value);
        let last = last.filter(|last| last.state == fingerprint(reason.status, reason, state));
        Ok(last.map(|last| last.sent_at.map_or(NoticeStatus::Pending, NoticeStatus::Sent)))
    }

    /// Deletes the record of a subject's last notice, so that the notice is sent again if its cause returns.
    /// It acts only in a sweep, where it costs no call unless there is a record.
    pub async fn resolve_notice(&self, resource: &str, subject: &str) -> Result<(), Error> {
        let id = id(resource, subject);
        match self.sent_notice(&id) {
            Some(sent) => self.replace(&id, &sent, None).await,
            None => Ok(()),
        }
    }

    /// As [`Context::resolve_notice`], but the notice is sent again only if its cause has stayed away for long.
    pub async fn resolve_notice_slowly(&self, resource: &str, subject: &str) -> Result<(), Error> {
        let id = id(resource, subject);
        let Some(sent) = self.sent_notice(&id).filter(|sent| sent.value.absent_since.is_none()) else { return Ok(()) };
        self.replace(&id, &sent, Some(NoticeRecord { absent_since: Some(self.now()), ..sent.value.clone() })).await
    }

    /// Reads all notices at once. A sweep needs them to send what earlier invocations could not.
    pub(crate) async fn load_notices(&self) -> Result<(), Error> {
        if self.settings.topic_arn.is_some() {
            let known = self.store.list().await?;
            let mut outbox = self.outbox.borrow_mut();
            (outbox.known, outbox.complete) = (known, true);
        }
        Ok(())
    }

    /// Writes or deletes a record, unless another invocation has written it since it was read.
    async fn replace(&self, id: &str, read: &Versioned<NoticeRecord>, next: Option<NoticeRecord>) -> Result<(), Error> {
        let written = match next {
            Some(next) => ignore_conflict(self.store.put(id, next, Some(read)).await)?,
            None => ignore_conflict(self.store.delete(id, read).await).map(|_| None)?,
        };
        let known = &mut self.outbox.borrow_mut().known;
        known.remove(id);
        known.extend(written.map(|written| (id.to_owned(), Ok(written))));
        Ok(())
    }

    fn sent_notice(&self, id: &str) -> Option<Versioned<NoticeRecord>> {
        self.outbox.borrow().known.get(id)?.as_ref().ok().filter(|known| known.value.unsent.is_empty()).cloned()
    }

    async fn last_notice(&self, id: &str) -> Result<Option<Versioned<NoticeRecord>>, Error> {
        let (known, complete) = {
            let outbox = self.outbox.borrow();
            (outbox.known.get(id).cloned(), outbox.complete)
        };
        if known.is_some() || complete { known.transpose() } else { self.store.get(id).await }
    }

    pub(crate) fn topic(&self) -> Option<&str> {
        self.settings.topic_arn.as_deref().filter(|_| self.caller != Caller::DryRun)
    }
}

fn id(resource: &str, subject: &str) -> String {
    format!("{resource}#{subject}")
}

fn fingerprint(status: Status, reason: Reason, state: &str) -> String {
    text::digest(&[&status.to_string(), reason.code, state])
}
