//! One job's typed records in the table. Every write is conditional.

use std::cell::RefCell;
use std::collections::BTreeMap;

use jiff::Timestamp;
use remediator_core::change::Change;
use remediator_core::record::Record;
use remediator_core::scope::{Job, Scope};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::Error;
use super::platform::{Condition, Item, Key, Platform};

/// Each conflict means that another writer made progress, so a few attempts are enough.
const UPDATE_ATTEMPTS: usize = 5;
/// The most that one `BatchGetItem` takes.
const KEYS_PER_READ: usize = 100;

/// A record as it was read. Writing over it fails if anybody has written since.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Versioned<R> {
    pub value: R,
    revision: String,
}

/// Every record of a kind, by id. One that cannot be read is an error in its place, never absent.
pub type RecordMap<R> = BTreeMap<String, Result<Versioned<R>, Error>>;

/// The answer to a read of one record.
pub type GetResult<R> = Result<Option<Versioned<R>>, Error>;

pub struct Store<'a, P> {
    platform: &'a P,
    table: Option<String>,
    /// Without a table, `get` returns what this store has written, and nothing outlasts the command.
    in_memory: RefCell<BTreeMap<Key, Item>>,
    pub(super) job: Job,
    /// The start of the invocation or command.
    pub(crate) opened_at: Timestamp,
    prefix: String,
    writes: bool,
}

impl<'a, P: Platform> Store<'a, P> {
    pub fn new(platform: &'a P, table: Option<&str>, job: Job, scope: &Scope) -> Self {
        let prefix = format!("{job}#{}#{}", scope.account, scope.region);
        let (table, in_memory) = (table.map(str::to_owned), RefCell::default());
        Self { platform, table, in_memory, job, opened_at: platform.now(), prefix, writes: true }
    }

    /// The same store, where every write succeeds and none is made.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { writes: false, ..self }
    }

    pub async fn get<R: Record>(&self, id: &str) -> Result<Option<Versioned<R>>, Error> {
        let item = match &self.table {
            Some(table) => self.platform.get_item(table, &self.key::<R>(id)).await?,
            None => self.in_memory.borrow().get(&self.key::<R>(id)).cloned(),
        };
        item.map(decode).transpose()
    }

    /// Reads the records of three kinds that share an id in one call, which keeps an event about a volume cheap.
    pub async fn batch_get<A: Record, B: Record, C: Record>(
        &self,
        id: &str,
    ) -> Result<(GetResult<A>, GetResult<B>, GetResult<C>), Error> {
        let keys = [self.key::<A>(id), self.key::<B>(id), self.key::<C>(id)];
        let items = match &self.table {
            Some(table) => self.platform.get_items(table, &keys).await?,
            None => Vec::new(),
        };
        let [a, b, c] = keys.map(|key| items.iter().find(|item| item.key == key).cloned());
        Ok((a.map(decode).transpose(), b.map(decode).transpose(), c.map(decode).transpose()))
    }

    /// Records that do not exist are left out.
    pub async fn get_many<R: Record>(&self, ids: &[String]) -> Result<RecordMap<R>, Error> {
        let mut found = RecordMap::new();
        let Some(table) = &self.table else { return Ok(found) };
        for ids in ids.chunks(KEYS_PER_READ) {
            let keys: Vec<_> = ids.iter().map(|id| self.key::<R>(id)).collect();
            found.extend(self.platform.get_items(table, &keys).await?.into_iter().map(decode_with_id));
        }
        Ok(found)
    }

    pub async fn list<R: Record>(&self) -> Result<RecordMap<R>, Error> {
        self.list_prefix("").await
    }

    /// The records whose ids start with this.
    pub async fn list_prefix<R: Record>(&self, prefix: &str) -> Result<RecordMap<R>, Error> {
        let mut listing = RecordMap::new();
        let Some(table) = &self.table else { return Ok(listing) };
        let (prefix, mut token) = (self.key::<R>(prefix), None);
        loop {
            let page = self.platform.query_items(table, &prefix, token).await?;
            listing.extend(page.items.into_iter().map(decode_with_id));
            token = page.next;
            if token.is_none() {
                return Ok(listing);
            }
        }
    }

    /// Writes over `previous`, or where there is no record. [`Error::Conflict`] if that is no longer so.
    pub async fn put<R: Record>(
        &self,
        id: &str,
        value: R,
        previous: Option<&Versioned<R>>,
    ) -> Result<Versioned<R>, Error> {
        self.write(
            id,
            value,
            previous.map_or(Condition::NotExists, |stored| Condition::RevisionEquals(&stored.revision)),
        )
        .await
    }

    /// Writes whatever is there, unless a later release wrote it: for records where the last write wins.
    pub async fn overwrite<R: Record>(&self, id: &str, value: R) -> Result<Versioned<R>, Error> {
        self.write(id, value, Condition::VersionAtMost).await.map_err(|error| match error {
            Error::Conflict => unreadable::<R>(id, "a later release wrote it".to_owned()),
            other => other,
        })
    }

    /// Reads, edits and writes, and repeats that after a conflict. `edit` returns `None` to write nothing.
    pub async fn update<R: Record>(
        &self,
        id: &str,
        mut edit: impl FnMut(Option<&R>) -> Option<R>,
    ) -> Result<Option<Versioned<R>>, Error> {
        for _ in 0..UPDATE_ATTEMPTS {
            let stored = self.get::<R>(id).await?;
            let Some(value) = edit(stored.as_ref().map(|stored| &stored.value)) else { return Ok(stored) };
            match self.put(id, value, stored.as_ref()).await {
                Err(Error::Conflict) => {}
                other => return other.map(Some),
            }
        }
        Err(Error::Conflict)
    }

    pub async fn delete<R: Record>(&self, id: &str, previous: &Versioned<R>) -> Result<(), Error> {
        self.in_memory.borrow_mut().remove(&self.key::<R>(id));
        match self.table.as_deref().filter(|_| self.writes) {
            Some(table) if !self.platform.delete_item(table, &self.key::<R>(id), &previous.revision).await? => {
                Err(Error::Conflict)
            }
            _ => Ok(()),
        }
    }

    async fn write<R: Record>(&self, id: &str, value: R, expect: Condition<'_>) -> Result<Versioned<R>, Error> {
        let revision = format!("{:x}-{:016x}", self.platform.now().as_microsecond(), fastrand::u64(..));
        if self.writes {
            let item = Item {
                key: self.key::<R>(id),
                version: R::VERSION,
                revision: revision.clone(),
                data: serde_json::to_string(&value).map_err(|error| unreadable::<R>(id, error.to_string()))?,
                expires_at: value.expires_at(),
            };
            match &self.table {
                Some(table) if !self.platform.put_item(table, &item, expect).await? => return Err(Error::Conflict),
                Some(_) => {}
                None => drop(self.in_memory.borrow_mut().insert(item.key.clone(), item)),
            }
        }
        Ok(Versioned { value, revision })
    }

    fn key<R: Record>(&self, id: &str) -> Key {
        Key { pk: format!("{}#{}", self.prefix, R::KIND), sk: id.to_owned() }
    }
}

/// Reads a change's `before` or `after` as its action's own type.
pub(crate) fn decode_payload<T: DeserializeOwned>(change: &Change, value: &Value) -> Result<T, Error> {
    T::deserialize(value).map_err(|error| unreadable::<Change>(change.id.as_str(), error.to_string()))
}

fn decode<R: Record>(item: Item) -> Result<Versioned<R>, Error> {
    let value = R::decode(item.version, &item.data).map_err(|problem| unreadable::<R>(&item.key.sk, problem))?;
    Ok(Versioned { value, revision: item.revision })
}

fn decode_with_id<R: Record>(item: Item) -> (String, Result<Versioned<R>, Error>) {
    (item.key.sk.clone(), decode(item))
}

fn unreadable<R: Record>(id: &str, problem: String) -> Error {
    Error::BadRecord { kind: R::KIND, id: id.to_owned(), problem }
}
