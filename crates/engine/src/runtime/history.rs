//! The keys of history entries, and their only writer. `Change::after_event` has the allowed transitions.
//!
//! An entry has the sort key `#ID`. For each of its names it has an index item, with the sort key `DIGEST#ID`. The
//! items are written first, so no crash can hide an entry, and a reader ignores an item that has no entry.
//!
//! The first release used the sort key `ID` and wrote no items. Its entries keep their keys, and every search reads
//! them all. They are a range of keys that does not grow.

use std::cmp::Reverse;

use futures_util::future::try_join_all;
use futures_util::try_join;
use jiff::Timestamp;
use remediator_core::change::{Change, ChangeEvent, ChangeName, ChangeState, HISTORY_RETENTION, PauseChange};
use remediator_core::ids::ChangeId;
use remediator_core::scope::short_name;
use remediator_core::{text, time};

use super::error::{Error, ignore_conflict};
use super::platform::Platform;
use super::store::{GetResult, RecordMap, Store, Versioned};

pub struct History<'s, 'a, P>(pub &'s Store<'a, P>);

impl<P: Platform> History<'_, '_, P> {
    /// Records a change as started. A retry has the same id, so it reopens its entry and adds none.
    pub(super) async fn begin(&self, change: Change) -> Result<Versioned<Change>, Error> {
        let change = Change { state: ChangeState::Started, ..change };
        let id = change.id.clone();
        if change.may_be_older_than(self.0.opened_at) && self.0.get::<Change>(id.as_str()).await?.is_some() {
            return self.0.overwrite(id.as_str(), change).await;
        }
        self.add(change).await
    }

    /// Records a `pause` or a `resume` that has been made.
    pub async fn record_pause(&self, change: Change) -> Result<(), Error> {
        let change = Change { state: ChangeState::Done, ..change };
        self.0.overwrite(change.id.clone().as_str(), PauseChange(change)).await.map(drop)
    }

    /// Records a change as it is. Use it directly only for one that makes no AWS write, such as a hold.
    pub async fn add(&self, change: Change) -> Result<Versioned<Change>, Error> {
        self.index(&change).await?;
        self.0.overwrite(&entry_key(change.id.as_str()), change).await
    }

    /// For an entry that is also a reconciler's state: indexes it, and returns its sort key and its present value.
    pub async fn open(&self, id: &ChangeId, resource: &str) -> Result<(String, Option<Versioned<Change>>), Error> {
        // The entry gets its time later, and must not outlast its item.
        let expires_at = Some(self.0.opened_at + HISTORY_RETENTION + time::days(1));
        self.put_item(short_name(resource), id, expires_at).await?;
        self.locate(id).await
    }

    /// Applies an event to an entry. Nothing is written if the entry is missing or the transition is not allowed.
    pub async fn update(&self, id: &ChangeId, event: &ChangeEvent) -> Result<(), Error> {
        let mut expired_at = None;
        let edit = |entry: Option<&Change>| {
            expired_at = entry?.expires_at;
            entry?.after_event(event)
        };
        match self.0.update(&entry_key(id.as_str()), edit).await? {
            Some(updated) => self.move_expiry(&updated.value, expired_at).await,
            None => self.0.update(id.as_str(), |entry: Option<&Change>| entry?.after_event(event)).await.map(drop),
        }
    }

    /// As [`History::update`], for an entry that this invocation has written. It saves a read.
    pub(super) async fn end(&self, entry: &Versioned<Change>, event: &ChangeEvent) -> Result<(), Error> {
        let Some(ended) = entry.value.after_event(event) else { return Ok(()) };
        match ignore_conflict(self.0.put(&entry_key(entry.value.id.as_str()), ended, Some(entry)).await)? {
            Some(ended) => self.move_expiry(&ended.value, entry.value.expires_at).await,
            // Another invocation has written the entry, or it has the first release's key.
            None => self.update(&entry.value.id, event).await,
        }
    }

    pub async fn get(&self, id: &ChangeId) -> GetResult<Change> {
        Ok(self.locate(id).await?.1)
    }

    /// The indexed entries that have this among their [`Change::names`].
    pub async fn named(&self, name: &str) -> Result<RecordMap<Change>, Error> {
        let prefix = item_key(name, "");
        let items = self.0.list_prefix::<ChangeName>(&prefix).await?;
        let keys: Vec<_> = items.keys().filter_map(|key| key.strip_prefix(&prefix)).map(entry_key).collect();
        self.0.get_many(&keys).await
    }

    /// The entries that the first release wrote. Every id starts with the job's name.
    pub async fn unindexed(&self) -> Result<RecordMap<Change>, Error> {
        self.0.list_prefix(&self.0.job.to_string()).await
    }

    /// The readable entries of the resource with this ARN, newest first.
    pub async fn of_resource(&self, arn: &str) -> Result<Vec<Change>, Error> {
        let (unindexed, named) = try_join!(self.unindexed(), self.named(short_name(arn)))?;
        let entries = unindexed.into_values().chain(named.into_values()).flatten().map(|stored| stored.value);
        let mut entries: Vec<_> = entries.filter(|entry| entry.resource == arn).collect();
        entries.sort_by_key(|entry| Reverse(entry.at));
        Ok(entries)
    }

    /// The sort key that the entry has, or is to get.
    async fn locate(&self, id: &ChangeId) -> Result<(String, Option<Versioned<Change>>), Error> {
        let key = entry_key(id.as_str());
        if let Some(entry) = self.0.get(&key).await? {
            return Ok((key, Some(entry)));
        }
        Ok(self.0.get(id.as_str()).await?.map_or((key, None), |entry| (id.to_string(), Some(entry))))
    }

    /// Gives the index items the entry's new expiry. A crash before this leaves items that are ignored later.
    async fn move_expiry(&self, entry: &Change, previous: Option<Timestamp>) -> Result<(), Error> {
        if entry.expires_at == previous { Ok(()) } else { self.index(entry).await }
    }

    async fn index(&self, entry: &Change) -> Result<(), Error> {
        let names = entry.names();
        let puts = names.iter().map(|name| self.put_item(name, &entry.id, entry.expires_at));
        try_join_all(puts).await.map(drop)
    }

    async fn put_item(&self, name: &str, id: &ChangeId, expires_at: Option<Timestamp>) -> Result<(), Error> {
        self.0.overwrite(&item_key(name, id.as_str()), ChangeName { expires_at }).await.map(drop)
    }
}

fn entry_key(id: &str) -> String {
    format!("#{id}")
}

/// A Name tag can be longer than a sort key, so the key has its digest.
fn item_key(name: &str, id: &str) -> String {
    format!("{}#{id}", text::digest(&[name]))
}
