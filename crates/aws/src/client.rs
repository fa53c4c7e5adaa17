//! Credentials, the region and the SDK's clients, each built when it is first used.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::identity::IdentityCache;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{AppName, BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use remediator_core::ids::{SnapshotId, VolumeId};
use remediator_core::scope::Scope;
use remediator_core::volumes::model::{Snapshot, Volume};
use remediator_engine::{AwsError, Item, Key};
use tokio::time::Instant;

use crate::batch::Batcher;
use crate::clock::SetClock;
use crate::convert::required;
use crate::http::ConnectError;
use crate::rate::RateLimiter;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Where the caller's choice differs from what the environment and the AWS config files say.
#[derive(Clone, Debug, Default)]
pub struct ConnectOptions {
    pub profile: Option<String>,
    pub region: Option<String>,
}

/// Whose credentials these are.
#[derive(Clone, Debug)]
pub struct Identity {
    pub arn: String,
    pub scope: Scope,
}

macro_rules! clients {
    ($($name:ident: $sdk:ident),+ $(,)?) => {
        #[derive(Default)]
        struct Clients {
            $($name: OnceCell<$sdk::Client>,)+
        }

        impl Aws {
            $(pub fn $name(&self) -> &$sdk::Client {
                self.clients.$name.get_or_init(|| $sdk::Client::new(&self.config))
            })+
        }
    };
}

clients! {
    autoscaling: aws_sdk_autoscaling,
    cloudtrail: aws_sdk_cloudtrail,
    cloudwatch: aws_sdk_cloudwatch,
    dynamodb: aws_sdk_dynamodb,
    ec2: aws_sdk_ec2,
    eks: aws_sdk_eks,
    eventbridge: aws_sdk_eventbridge,
    iam: aws_sdk_iam,
    organizations: aws_sdk_organizations,
    pricing: aws_sdk_pricing,
    rbin: aws_sdk_rbin,
    scheduler: aws_sdk_scheduler,
    sns: aws_sdk_sns,
    sqs: aws_sdk_sqs,
    ssm: aws_sdk_ssm,
    sts: aws_sdk_sts,
}

type Reads<K, T> = Batcher<K, Result<Option<T>, AwsError>>;

/// The kinds of reads that many resources make at once.
#[derive(Default)]
pub(crate) struct Batchers {
    /// By the table's name.
    pub items: RefCell<HashMap<String, Rc<Reads<Key, Item>>>>,
    pub volumes: Reads<VolumeId, Volume>,
    pub snapshots: Reads<SnapshotId, Snapshot>,
}

/// AWS, in one region.
pub struct Aws {
    pub(crate) config: SdkConfig,
    region: String,
    clients: Clients,
    /// For the one table that is named by its ARN.
    table_client: OnceCell<aws_sdk_dynamodb::Client>,
    pub(crate) batchers: Batchers,
    pub(crate) rates: Rc<RateLimiter>,
    /// By account and region. They outlive a member's clients, which last one invocation.
    member_rates: RefCell<HashMap<(String, String), Rc<RateLimiter>>>,
    pub(crate) deadline: Cell<Option<Instant>>,
}

impl Aws {
    /// Makes no call: credentials are fetched with the first request.
    pub async fn connect(connection: ConnectOptions) -> Result<Self, ConnectError> {
        let (http, behavior) = (crate::http::client()?, BehaviorVersion::v2026_12_14());
        let mut loader = aws_config::defaults(behavior)
            .http_client(http.clone())
            .timeout_config(TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).build())
            // `Aws::call` retries, so that each attempt counts against our share of the account's rates.
            .retry_config(RetryConfig::disabled());
        if let Ok(name) = AppName::new("remediator") {
            loader = loader.app_name(name);
        }
        if let Some(profile) = &connection.profile {
            loader = loader.profile_name(profile);
        } else if is_set("AWS_ACCESS_KEY_ID") && is_set("AWS_SECRET_ACCESS_KEY") {
            // The default chain would choose these too, after setting up every other source and its client.
            loader = loader.credentials_provider(EnvironmentVariableCredentialsProvider::new());
        }
        if let Some(region) = connection.region {
            loader = loader.region(Region::new(region));
        }
        let mut config = loader.load().await;
        let region = config.region().ok_or(ConnectError::NoRegion)?.to_string();
        // The SDK prefers keys in the environment even to a profile that was asked for. The AWS CLI does not.
        if let Some(profile) = connection.profile.filter(|_| is_set("AWS_ACCESS_KEY_ID")) {
            let inner = ProviderConfig::without_region().with_region(config.region().cloned());
            let inner = inner.with_http_client(http).with_behavior_version(Some(behavior));
            let provider = ProfileFileCredentialsProvider::builder().configure(&inner).profile_name(profile).build();
            config = config.into_builder().credentials_provider(SharedCredentialsProvider::new(provider)).build();
        }
        Ok(Self::new(config, region))
    }

    /// The same credentials in another region.
    pub fn in_region(&self, region: &str) -> Self {
        Self::new(self.config.to_builder().region(Region::new(region.to_owned())).build(), region.to_owned())
    }

    /// Another account or region. The table and the topic stay where they are, with this caller's credentials.
    pub(crate) fn with_member_credentials(&self, member: &Scope, credentials: Option<Credentials>) -> Self {
        let mut config = self.config.to_builder().region(Region::new(member.region.clone()));
        if let Some(credentials) = credentials {
            // The shared cache would keep an entry for every role session, until the process ends.
            config = config.identity_cache(IdentityCache::no_cache());
            config = config.credentials_provider(SharedCredentialsProvider::new(credentials));
        }
        let key = (member.account.clone(), member.region.clone());
        let rates = self.member_rates.borrow_mut().entry(key).or_default().clone();
        let (dynamodb, sns) = (self.dynamodb().clone().into(), self.sns().clone().into());
        let clients = Clients { dynamodb, sns, ..Clients::default() };
        Self { clients, rates, deadline: self.deadline.clone(), ..Self::new(config.build(), member.region.clone()) }
    }

    /// DynamoDB takes a table's ARN only in the table's own region.
    pub(crate) fn dynamodb_for(&self, table: &str) -> &aws_sdk_dynamodb::Client {
        let Some(Scope { region, .. }) = Scope::from_arn(table) else { return self.dynamodb() };
        let config = || self.dynamodb().config().to_builder().region(Region::new(region)).build();
        self.table_client.get_or_init(|| aws_sdk_dynamodb::Client::from_conf(config()))
    }

    pub fn region(&self) -> &str {
        &self.region
    }

    /// Begins an invocation. No call is waited for, or tried again, past this much time from now.
    pub fn set_time_left(&self, left: Duration) {
        self.deadline.set(Some(Instant::now() + left));
    }

    /// Also corrects the clock. Every command makes this call first.
    pub async fn identity(&self) -> Result<Identity, AwsError> {
        const OPERATION: &str = "sts:GetCallerIdentity";
        let send = || self.sts().get_caller_identity().customize().interceptor(SetClock).send();
        let caller = self.call(OPERATION, "the caller", send).await?;
        let arn = required(caller.arn, OPERATION, "Arn")?;
        let scope = required(Scope::from_arn(&arn), OPERATION, "valid Arn")?;
        Ok(Identity { arn, scope: Scope { region: self.region.clone(), ..scope } })
    }

    fn new(config: SdkConfig, region: String) -> Self {
        Self {
            config,
            region,
            clients: Clients::default(),
            table_client: OnceCell::new(),
            batchers: Batchers::default(),
            rates: Rc::default(),
            member_rates: RefCell::default(),
            deadline: Cell::new(None),
        }
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| !value.trim().is_empty())
}
