//! The options that choose an account and a deployment, and the connection that they give.

use anyhow::{Context as _, anyhow};
use clap::builder::NonEmptyStringValueParser;
use futures_util::future::try_join_all;
use futures_util::try_join;
use remediator_aws::{Aws, ConnectOptions};
use remediator_core::organization::hub::{Hub, records_scope};
use remediator_core::organization::member::Membership;
use remediator_core::record::{Heartbeat, SINGLETON_KEY};
use remediator_core::scope::{Job, Scope};
use remediator_core::settings::{self, Settings};
use remediator_engine::{AwsError, Caller, Context, Error, Store};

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
    /// The deployment's DynamoDB table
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

    /// Checks the credentials with one call, so that invalid ones give one clear error.
    pub async fn connect(&self, table: Option<String>) -> anyhow::Result<Session> {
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
        })
    }
}

/// One account and region, with the caller's rights.
pub struct Session {
    pub aws: Aws,
    /// The caller's ARN.
    pub caller: String,
    pub scope: Scope,
    pub table: Option<String>,
    /// Set if the scope is a member account, and the table is a hub's.
    pub hub: Option<Hub>,
}

impl Session {
    pub fn store(&self, job: Job) -> Store<'_, Aws> {
        Store::new(&self.aws, self.table.as_deref(), job, &self.scope)
    }

    pub fn table_arn(&self) -> String {
        match self.table.as_deref().unwrap_or_default() {
            arn if arn.starts_with("arn:") => arn.to_owned(),
            name => self.hub.as_ref().map_or(&self.scope, |hub| &hub.scope).arn("dynamodb", format!("table/{name}")),
        }
    }

    pub async fn heartbeat(&self, job: Job) -> Result<Option<Heartbeat>, Error> {
        Ok(self.store(job).get::<Heartbeat>(SINGLETON_KEY).await?.map(|stored| stored.value))
    }

    /// The records about the whole organization. Only a hub's table has any.
    pub fn hub_store(&self, job: Job) -> Store<'_, Aws> {
        Store::new(&self.aws, self.table.as_deref(), job, &records_scope())
    }

    pub async fn hub_heartbeat(&self, job: Job) -> Result<Option<Heartbeat>, Error> {
        Ok(self.hub_store(job).get::<Heartbeat>(SINGLETON_KEY).await?.map(|stored| stored.value))
    }

    /// The hub's heartbeat, unless the table has since gone back to a single-account deployment.
    pub async fn current_hub_heartbeat(&self, job: Job) -> Result<Option<Heartbeat>, Error> {
        let Some(hub) = self.hub_heartbeat(job).await? else { return Ok(None) };
        Ok(self.is_hub().await?.then_some(hub))
    }

    /// Whether the last sweep with this table was a hub's. A deployment changes all its functions at once, so the
    /// newest sweep of any function decides.
    pub async fn is_hub(&self) -> Result<bool, Error> {
        let last_sweeps = async |job: Job| {
            let (hub, own) = try_join!(self.hub_heartbeat(job), self.heartbeat(job))?;
            let hub = hub.map(|hub| hub.at);
            // A hub that serves its own account writes that account's heartbeat too, within one interval of its own.
            let follows_hub = |own: &Heartbeat| hub.is_some_and(|at| own.at <= at + job.spec().sweep_interval);
            let single = own.filter(|own| !own.in_member.unwrap_or_else(|| follows_hub(own)));
            Ok::<_, Error>((hub, single.map(|single| single.at)))
        };
        let (hub, single): (Vec<_>, Vec<_>) = try_join_all(Job::ALL.map(last_sweeps)).await?.into_iter().unzip();
        Ok(hub.into_iter().max() > single.into_iter().max())
    }

    /// This account and region as a hub. The CLI has its own role, and deletes no volume, so it needs no limit.
    pub fn as_hub(&self) -> Hub {
        Hub { scope: self.scope.clone(), max_deletes_per_day: None, member_role: None, membership: Membership::Served }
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
        // The hub's own account is a member too, so `pause --account` applies to it.
        let is_member = self.hub.is_some() || self.current_hub_heartbeat(job).await?.is_some();
        ctx.hub = is_member.then(|| self.hub.clone().unwrap_or_else(|| self.as_hub()));
        Ok(ctx)
    }
}
