//! The options that choose an account and a deployment, and the connection that they give.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context as _, anyhow, ensure};
use clap::builder::NonEmptyStringValueParser;
use futures_util::future::try_join_all;
use remediator_aws::{Aws, ConnectOptions, RoleSession};
use remediator_core::organization::hub::{Hub, account_scope, records_scope};
use remediator_core::organization::member::Membership;
use remediator_core::record::{Heartbeat, SINGLETON_KEY};
use remediator_core::scope::{Job, Scope};
use remediator_core::settings::{self, Settings};
use remediator_engine::{AwsError, Caller, Context, Error, Store};
use tokio::sync::OnceCell;

/// The table of a deployment that has the default name.
pub const DEFAULT_TABLE: &str = "remediator";

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "AWS")]
pub struct AwsArgs {
    /// The profile in your AWS config files
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// The region, if not that of the environment or the profile
    #[arg(long, value_name = "REGION")]
    pub region: Option<String>,
}

/// For a command that reads or writes a deployment's records.
#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "AWS")]
pub struct DeploymentArgs {
    #[command(flatten)]
    pub aws: AwsArgs,
    /// The deployment's DynamoDB table. In a hub's member account, its ARN
    // An empty name would mean no table, and a store without a table discards every write.
    #[arg(long, value_name = "NAME", env = settings::TABLE, default_value = DEFAULT_TABLE, value_parser = NonEmptyStringValueParser::new())]
    pub table: String,
}

impl DeploymentArgs {
    pub async fn connect(&self) -> anyhow::Result<Session> {
        self.aws.connect(Some(self.table.clone())).await
    }
}

impl AwsArgs {
    /// For a resource whose region is known. `--region` is left for one that has none.
    pub fn in_region(&self, region: Option<&str>) -> Self {
        Self { profile: self.profile.clone(), region: region.map(str::to_owned).or_else(|| self.region.clone()) }
    }

    /// A deployment's own account uses the table's region, because the keys of its pause and its settings name that.
    pub async fn connect(&self, table: Option<String>) -> anyhow::Result<Session> {
        let session = self.connect_in_any_region(table).await?;
        let region = session.table_scope().region;
        ensure!(
            session.is_team() || region == session.scope.region,
            "the table is in {region}: pass --region {region}"
        );
        Ok(session)
    }

    /// Checks the credentials with one call, so that invalid ones give one clear error.
    pub async fn connect_in_any_region(&self, table: Option<String>) -> anyhow::Result<Session> {
        let aws = Aws::connect(ConnectOptions { profile: self.profile.clone(), region: self.region.clone() }).await?;
        let identity = aws.identity().await.map_err(|error| match error.code.as_str() {
            AwsError::NO_CREDENTIALS => anyhow!(
                "AWS credentials are missing or expired; sign in (`aws sso login`) or choose a --profile: {}",
                // The SDK then lists every source that it tried.
                error.message.lines().next().unwrap_or_default().trim_end_matches(". Attempted:")
            ),
            _ => error.into(),
        })?;
        Ok(Session {
            aws,
            caller: identity.arn,
            scope: identity.scope,
            table: table.filter(|table| !table.is_empty()),
            hub: None,
            kind: Rc::default(),
        })
    }
}

/// Which kind of deployment made the last sweep with a table.
pub enum DeploymentKind {
    /// One account and region. So is a table with which nothing has swept.
    Single,
    /// An organization. A function that has not swept as a hub has no heartbeat.
    Hub { heartbeats: BTreeMap<Job, Heartbeat> },
}

/// One account and region, with the caller's rights.
///
/// A value is named `session`. Where two are in scope, `session` is the caller's own account and region, and `member`
/// is the one that the command reached from there.
pub struct Session {
    pub aws: Aws,
    /// The caller's ARN.
    pub caller: String,
    pub scope: Scope,
    pub table: Option<String>,
    /// Set if the scope is a member account, and the table is a hub's.
    pub hub: Option<Hub>,
    kind: Rc<OnceCell<DeploymentKind>>,
}

impl Session {
    /// The same caller and table name in another account or region.
    pub fn in_scope(&self, aws: Aws, scope: Scope) -> Self {
        let kind = if scope == self.scope { Rc::clone(&self.kind) } else { Rc::default() };
        Self { aws, caller: self.caller.clone(), scope, table: self.table.clone(), hub: None, kind }
    }

    /// An account and region whose records are in this session's table.
    pub fn member(&self, scope: Scope, role: Option<&RoleSession>) -> Self {
        let hub = (scope != self.table_scope()).then(|| self.as_hub());
        Self { hub, ..self.in_scope(self.aws.in_member(&scope, role), scope) }
    }

    pub fn store(&self, job: Job) -> Store<'_, Aws> {
        Store::new(&self.aws, self.table.as_deref(), job, &self.scope)
    }

    pub fn table_arn(&self) -> String {
        match self.table.as_deref().unwrap_or_default() {
            arn if arn.starts_with("arn:") => arn.to_owned(),
            name => self.table_scope().arn("dynamodb", format!("table/{name}")),
        }
    }

    /// The account and region of the deployment.
    pub fn table_scope(&self) -> Scope {
        let of_name = || self.hub.as_ref().map_or(&self.scope, |hub| &hub.scope).clone();
        self.table.as_deref().and_then(Scope::from_arn).unwrap_or_else(of_name)
    }

    pub async fn heartbeat(&self, job: Job) -> Result<Option<Heartbeat>, Error> {
        Ok(self.store(job).get::<Heartbeat>(SINGLETON_KEY).await?.map(|stored| stored.value))
    }

    /// The records about the whole organization. Only a hub's table has any.
    pub fn hub_store(&self, job: Job) -> Store<'_, Aws> {
        Store::new(&self.aws, self.table.as_deref(), job, &records_scope())
    }

    /// The records about one member account in all its regions.
    pub fn account_store(&self, job: Job, account: &str) -> Store<'_, Aws> {
        Store::new(&self.aws, self.table.as_deref(), job, &account_scope(account))
    }

    /// Read at the first use, and then remembered.
    pub async fn deployment_kind(&self) -> Result<&DeploymentKind, Error> {
        self.kind.get_or_try_init(|| self.read_deployment_kind()).await
    }

    /// A deployment changes all its functions at once, so the newest sweep of any function decides.
    async fn read_deployment_kind(&self) -> Result<DeploymentKind, Error> {
        if self.is_team() {
            let heartbeats = self.own_sweeps().await?.into_iter().map(|((_, job), sweep)| (job, sweep)).collect();
            return Ok(DeploymentKind::Hub { heartbeats });
        }
        let of_hub = async |job| self.hub_store(job).get::<Heartbeat>(SINGLETON_KEY).await;
        let stored = Job::ALL.into_iter().zip(try_join_all(Job::ALL.map(of_hub)).await?);
        let heartbeats: BTreeMap<_, _> = stored.filter_map(|(job, stored)| Some((job, stored?.value))).collect();
        let Some(newest) = heartbeats.values().map(|hub| hub.at).max() else { return Ok(DeploymentKind::Single) };
        let has_swept_alone_since = |(job, own): (Job, Option<Heartbeat>)| {
            let Some(own) = own else { return false };
            // A hub that serves its own account writes that account's heartbeat too, within one interval of its own.
            let follows_hub = heartbeats.get(&job).is_some_and(|hub| own.at <= hub.at + job.spec().sweep_interval);
            own.at >= newest && !own.in_member.unwrap_or(follows_hub)
        };
        let own = try_join_all(Job::ALL.map(|job| self.heartbeat(job))).await?;
        let is_single = Job::ALL.into_iter().zip(own).any(has_swept_alone_since);
        Ok(if is_single { DeploymentKind::Single } else { DeploymentKind::Hub { heartbeats } })
    }

    /// The function's last sweep. For a hub that is its sweep of the whole organization.
    pub async fn last_sweep(&self, job: Job) -> Result<Option<Heartbeat>, Error> {
        match self.deployment_kind().await? {
            DeploymentKind::Single => self.heartbeat(job).await,
            DeploymentKind::Hub { heartbeats } => Ok(heartbeats.get(&job).cloned()),
        }
    }

    /// The deployment as a hub. The CLI has its own role, and deletes no volume, so it needs no limit.
    fn as_hub(&self) -> Hub {
        Hub { scope: self.table_scope(), max_deletes_per_day: None, member_role: None, membership: Membership::Served }
    }

    /// The settings of the job's last sweep, or the defaults if it has made none.
    pub async fn settings(&self, job: Job) -> anyhow::Result<Settings> {
        let deployed = self.heartbeat(job).await?.map(|heartbeat| heartbeat.settings()).transpose();
        let deployed = deployed.with_context(|| format!("the settings of the {job} function cannot be read"))?;
        Ok(Settings { table: self.table.clone(), ..deployed.unwrap_or_default() })
    }

    /// The job's engine, with the deployed settings.
    pub async fn run(&self, job: Job, caller: Caller) -> anyhow::Result<Context<'_, Aws>> {
        let mut ctx = Context::new(&self.aws, job, self.scope.clone(), self.settings(job).await?, caller);
        ctx.is_team = self.is_team();
        if ctx.is_team && ctx.caller != Caller::DryRun {
            // Nothing would wake a group that is put to sleep there.
            let Scope { account, region, .. } = &self.scope;
            let has_swept = self.heartbeat(job).await?.is_some();
            ensure!(has_swept, "the hub's {job} function has never swept account {account} in {region}");
            // A team may not publish to the hub's topic, or queue a notice for it.
            ctx.settings.topic_arn = None;
        }
        ctx.hub = match &self.hub {
            Some(hub) => Some(hub.clone()),
            None if ctx.is_team => Some(self.as_hub()),
            None => match self.deployment_kind().await? {
                DeploymentKind::Single => None,
                // The hub's own account is a member too, so `pause --account` applies to it.
                DeploymentKind::Hub { .. } => Some(self.as_hub()),
            },
        };
        Ok(ctx)
    }
}
