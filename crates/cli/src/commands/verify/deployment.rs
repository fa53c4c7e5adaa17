//! The deployment under test, as its last sweeps describe it.

use std::collections::BTreeMap;

use anyhow::{Context as _, ensure};
use jiff::Timestamp;
use remediator_core::deployment::ResourceNames;
use remediator_core::scope::{Job, Scope};
use remediator_core::settings::Settings;
use remediator_core::time::format_duration;
use remediator_core::verify::names::Names;

use crate::account::Session;
use crate::members::MemberArgs;

pub struct Deployment {
    /// Where the table and the topic are.
    pub session: Session,
    /// Where the test resources are. It differs from `session` only in a hub.
    pub member: Session,
    pub names: Names,
    pub topic: String,
    /// Each job's last sweep of that account. Its settings have the mode that applies to it.
    pub sweeps: BTreeMap<Job, (Timestamp, Settings)>,
}

impl Deployment {
    pub async fn read(session: &Session, args: &MemberArgs, region: Option<&str>) -> anyhow::Result<Self> {
        let account = args.filter.account.clone().unwrap_or_else(|| session.scope.account.clone());
        let scope =
            Scope { account, region: region.unwrap_or(&session.scope.region).to_owned(), ..session.scope.clone() };
        let member = args.connect(session, scope.clone()).await?;
        let (mut heartbeats, mut sweeps) = (Vec::new(), BTreeMap::new());
        for job in Job::ALL {
            let Some(heartbeat) = member.heartbeat(job).await? else { continue };
            let settings = heartbeat.settings().with_context(|| format!("the settings of {job} cannot be read"))?;
            sweeps.insert(job, (heartbeat.at, settings));
            heartbeats.push((job, heartbeat));
        }
        ensure!(
            !sweeps.is_empty(),
            "no function has swept account {} in {} yet; `remediator doctor` says when one will",
            scope.account,
            scope.region
        );
        let name = ResourceNames::discover(heartbeats.iter().map(|(job, it)| (*job, it)), "remediator").to_owned();
        let topic = sweeps.values().max_by_key(|(at, _)| *at).and_then(|(_, settings)| settings.topic_arn.clone());
        Ok(Self {
            session: args.connect(session, session.scope.clone()).await?,
            member,
            names: Names { deployment: name, scope },
            topic: topic.context("the deployment has no topic, so its notices cannot be observed")?,
            sweeps,
        })
    }

    pub fn settings(&self, job: Job) -> Settings {
        self.sweeps.get(&job).map(|(_, settings)| settings.clone()).unwrap_or_default()
    }

    pub fn last_sweep(&self, job: Job) -> Timestamp {
        self.sweeps.get(&job).map_or(Timestamp::UNIX_EPOCH, |(at, _)| *at)
    }

    pub fn queue_arn(&self, is_filtered: bool) -> String {
        self.session.scope.arn("sqs", self.names.queue(is_filtered))
    }

    /// For the report. It holds no name and no id.
    pub fn summary(&self) -> BTreeMap<String, String> {
        let mut summary = BTreeMap::from([
            ("cli_release".to_owned(), env!("CARGO_PKG_VERSION").to_owned()),
            ("region".to_owned(), self.member.scope.region.clone()),
            ("member_of_hub".to_owned(), self.member.hub.is_some().to_string()),
        ]);
        summary.extend(self.sweeps.iter().map(|(job, (_, it))| (format!("{job}_mode"), it.mode.to_string())));
        if let Some((_, volumes)) = self.sweeps.get(&Job::Volumes) {
            summary.insert("grace".to_owned(), format_duration(volumes.grace));
            summary.insert("recycle_bin_days".to_owned(), volumes.recycle_bin_days.to_string());
        }
        summary
    }
}
