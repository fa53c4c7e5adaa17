//! Publishes the queued notices: one message for each account. A later sweep sends what failed or did not fit.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use remediator_core::notice::{Message, NoticeRecord, Origin, QueuedOutcome};
use remediator_core::outcome::Outcome;
use remediator_core::reason::{self, Status};
use remediator_core::scope::account_of_root;
use remediator_core::text;

use super::batch::CONCURRENCY;
use super::context::Context;
use super::digest;
use super::error::AwsError;
use super::outbox::{Pending, entries};
use super::platform::Platform;

impl<P: Platform> Context<'_, P> {
    pub async fn send_notices(&self) {
        let Some(topic) = self.topic() else { return };
        let mut outbox = self.outbox.take();
        // A hub publishes after its sweeps have ended. Only a sweep reads all notices.
        let is_event = !outbox.complete && !self.sweeping.get();
        let pending = outbox.take_pending(self.now());
        let (mut due, mut later) = digest::split_due(self, pending, &outbox, is_event).await;

        // A member's topic that fails must not keep new notices from the hub's topic. Among equally urgent notices the
        // older go first, so that a steady stream of new ones cannot delay them for ever.
        due.sort_by_cached_key(|(_, stored)| {
            let unsent = &stored.value.unsent;
            let is_urgent = unsent.iter().any(|entry| entry.status >= Status::NeedsPerson);
            (unsent.iter().all(|entry| entry.is_at_hub), Reverse(is_urgent), unsent[0].queued_at)
        });
        let mut room = Message::room_for(&entries(&due));
        let fits =
            |(_, stored): &&Pending| room.checked_sub(stored.value.unsent.len()).inspect(|left| room = *left).is_some();
        let overflow = due.split_off(due.iter().take_while(fits).count());

        let (ours, taken_over): (Vec<_>, Vec<_>) = due.into_iter().partition(|(id, _)| outbox.leased.contains(id));
        let mut to_send = self.update_all(taken_over, |notice| notice.lease = Some(self.lease())).await;
        to_send.extend(ours);
        digest::add_prices(self, to_send.iter_mut().flat_map(|(_, stored)| &mut stored.value.unsent)).await;

        let mut by_account = BTreeMap::<_, Vec<_>>::new();
        for notice in to_send {
            by_account.entry(self.account_of(&notice.1.value.unsent[0]).to_owned()).or_default().push(notice);
        }
        for (account, notices) in by_account {
            self.send(topic, &account, notices, &entries(&overflow)).await;
        }
        later.extend(overflow);
        later.retain(|(id, _)| outbox.leased.contains(id));
        self.update_all(later, |notice| notice.lease = None).await;
    }

    /// A hub's own notices can be about any account. A member's records never choose the account.
    fn account_of<'e>(&'e self, entry: &'e QueuedOutcome) -> &'e str {
        account_of_root(&entry.resource).filter(|_| self.hub.is_none()).unwrap_or(&self.scope.account)
    }

    /// A notice counts as sent only when the hub's topic and the member's own topic both have it.
    async fn send(&self, topic: &str, account: &str, notices: Vec<Pending>, overflow: &[&QueuedOutcome]) {
        let origin = Origin {
            job: self.job,
            account,
            account_name: self.account_name.as_deref(),
            region: Some(self.scope.region.as_str()).filter(|_| account == self.scope.account),
            reader: self.reader(),
            table: self.settings.table.as_deref(),
            now: self.now(),
        };
        let waiting = overflow.iter().filter(|entry| self.account_of(entry) == account).count();
        let all = entries(&notices);
        let new: Vec<_> = all.iter().copied().filter(|entry| !entry.is_at_hub).collect();
        if !new.is_empty() {
            if let Err(error) = self.aws.publish(topic, &Message::new(origin, &new, waiting)).await {
                return self.release(topic, &error, notices, |_| {}).await;
            }
            digest::record_deletions(self, &new, overflow).await;
        }
        if let Some(topic) = &self.member_topic
            && let Err(error) = self.aws.publish_as_member(topic, &Message::new(origin, &all, waiting)).await
        {
            return self.release(topic, &error, notices, |entry| entry.is_at_hub = true).await;
        }
        let sent_at = Some(self.now());
        self.update_all(notices, |notice| (notice.unsent, notice.lease, notice.sent_at) = (vec![], None, sent_at))
            .await;
    }

    async fn release(&self, topic: &str, error: &AwsError, notices: Vec<Pending>, edit: fn(&mut QueuedOutcome)) {
        let message = format!("A later sweep will send {}: {error}", text::pluralize(notices.len(), "notice"));
        self.report(Outcome::new(self.job, topic, reason::NOTICE_NOT_SENT, message));
        let release = |notice: &mut NoticeRecord| {
            notice.lease = None;
            notice.unsent.iter_mut().for_each(edit);
        };
        self.update_all(notices, release).await;
    }

    /// Edits each record, and returns those that were written. The others are sent by a later sweep.
    async fn update_all(&self, notices: Vec<Pending>, edit: impl Fn(&mut NoticeRecord)) -> Vec<Pending> {
        let write = async |(id, stored): Pending| {
            let mut notice = stored.value.clone();
            edit(&mut notice);
            let written = self.store.put(&id, notice, Some(&stored)).await;
            let written = written.inspect_err(|error| tracing::warn!(id, %error, "a notice's record was not updated"));
            written.ok().map(|stored| (id, stored))
        };
        let written: Vec<_> = stream::iter(notices).map(write).buffered(CONCURRENCY).collect().await;
        written.into_iter().flatten().collect()
    }
}
