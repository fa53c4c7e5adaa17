//! Reads the history for `history` and `savings`.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use remediator_core::change::{Change, PauseChange};
use remediator_core::outcome::Outcome;
use remediator_core::record::Record;
use remediator_core::scope::{Job, short_name};
use remediator_engine::{CONCURRENCY, Error, History, RecordMap};

use crate::account::Session;
use crate::members::may_hold;

#[derive(Default)]
pub struct Changes {
    /// Newest first.
    pub entries: Vec<Change>,
    /// An outcome for each entry that cannot be read.
    pub unreadable: Vec<Outcome>,
}

impl Changes {
    /// Every entry of one account and region.
    pub async fn load(session: &Session, jobs: &[Job]) -> Result<Self, Error> {
        let load = async |&job: &Job| Ok::<_, Error>(Self::of_scope(session, job, session.store(job).list().await?));
        Ok(Self::merge(try_join_all(jobs.iter().map(load)).await?))
    }

    /// The entries of `pause`, `resume` and `forget`: those about the whole deployment, and those about these accounts.
    pub async fn of_deployment(session: &Session, jobs: &[Job], accounts: &BTreeSet<&str>) -> Result<Self, Error> {
        let whole = (!session.is_team()).then_some(None);
        let places =
            jobs.iter().flat_map(|&job| accounts.iter().copied().map(Some).chain(whole).map(move |it| (job, it)));
        let load = async |(job, account): (Job, Option<&str>)| {
            let store = account.map_or_else(|| session.store(job), |account| session.account_store(job, account));
            Ok::<_, Error>(Self::new(session, job, store.list().await?, |PauseChange(change)| change))
        };
        let parts: Vec<_> = stream::iter(places).map(load).buffered(CONCURRENCY).try_collect().await?;
        Ok(Self::merge(parts))
    }

    /// The entries that may match, for [`Changes::retain_resource`] to choose from.
    pub async fn search(session: &Session, jobs: &[Job], wanted: &str) -> Result<Self, Error> {
        let search = async |&job: &Job| {
            let store = session.store(job);
            let history = History(&store);
            let (mut found, named) = try_join!(history.unindexed(), history.named(short_name(wanted)))?;
            found.extend(named);
            Ok::<_, Error>(Self::of_scope(session, job, found))
        };
        let found = Self::merge(try_join_all(jobs.iter().map(search)).await?);
        let of_deleted = Self::of_volumes(session, &found.deleted_volumes(wanted)).await?;
        Ok(Self::merge([found, of_deleted]))
    }

    /// The indexed entries of the volumes with these ids.
    pub async fn of_volumes(session: &Session, ids: &BTreeSet<String>) -> Result<Self, Error> {
        let store = session.store(Job::Volumes);
        let history = History(&store);
        let reads = stream::iter(ids).map(|id| history.named(id)).buffered(CONCURRENCY);
        let found: Vec<_> = reads.try_collect().await?;
        Ok(Self::of_scope(session, Job::Volumes, found.into_iter().flatten().collect()))
    }

    /// An entry that is in several parts is kept once.
    pub fn merge(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for Self { entries, unreadable } in parts {
            all.entries.extend(entries);
            all.unreadable.extend(unreadable);
        }
        all.entries.sort_by(|a, b| (Reverse(a.at), &a.id).cmp(&(Reverse(b.at), &b.id)));
        all.entries.dedup();
        all
    }

    /// Keeps the entries of one resource, of a cluster's node groups, or of the volumes with this Name.
    /// `named_volumes` are the ids of the existing volumes that have the Name.
    pub fn retain_resource(&mut self, wanted: &str, mut named_volumes: BTreeSet<String>) {
        named_volumes.extend(self.deleted_volumes(wanted));
        self.entries.retain(|entry| {
            entry.names().contains(short_name(wanted)) || named_volumes.contains(short_name(&entry.resource))
        });
    }

    fn deleted_volumes(&self, name: &str) -> BTreeSet<String> {
        let has_name = |entry: &&Change| [entry.volume_name(), entry.volume_label().as_deref()].contains(&Some(name));
        let deletions = self.entries.iter().filter(has_name);
        deletions.map(|entry| short_name(&entry.resource).to_owned()).collect()
    }

    /// A team can write its own entries, so one that names a resource elsewhere is not believed.
    fn of_scope(session: &Session, job: Job, mut records: RecordMap<Change>) -> Self {
        for (id, record) in &mut records {
            if record.as_ref().is_ok_and(|stored| !may_hold(&session.scope, &stored.value.resource)) {
                let problem = "it names a resource of another account or region".to_owned();
                *record = Err(Error::BadRecord { kind: Change::KIND, id: id.clone(), problem });
            }
        }
        Self::new(session, job, records, |change| change)
    }

    fn new<R>(session: &Session, job: Job, records: RecordMap<R>, change: impl Fn(R) -> Change) -> Self {
        let mut changes = Self::default();
        for record in records.into_values() {
            match record {
                Ok(stored) => changes.entries.push(change(stored.value)),
                Err(error) => changes.unreadable.push(error.outcome(job, &session.scope.account_arn())),
            }
        }
        changes
    }
}
