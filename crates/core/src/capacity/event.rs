//! The two inputs that ask for sizes: a call that EKS rejected, and the `scale` action.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::model::GroupId;
use super::sizes::{PartialSizes, Sizes};
use crate::event::{self, CloudTrailEvent, Malformed};
use crate::text;

pub const UPDATE_CALL: &str = "UpdateNodegroupConfig";
/// Any other error, such as a denial, does not show that the caller may make the update.
pub(super) const REJECTED: &str = "InvalidParameterException";
/// Limits the stored copy of a caller's ARN.
const CALLER_BYTES: usize = 256;
/// Lambda retries a failed invocation twice, within a few minutes.
const RETRY_WINDOW: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RequestSource {
    Rejection,
    Action,
}

/// Sizes that a caller requested.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScaleRequest {
    /// The same for every delivery of the request, as an event or from CloudTrail.
    pub id: String,
    pub source: RequestSource,
    pub at: Timestamp,
    #[serde(rename = "request")]
    pub sizes: PartialSizes,
    pub cause: String,
    /// The group's sizes when the request began to wait. Other sizes show that somebody has changed the group since.
    #[serde(default)]
    pub sizes_seen: Option<Sizes>,
    /// When `sizes_seen` was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sizes_seen_at: Option<Timestamp>,
    /// A `scale` action without `time`, whose `at` and `id` differ with each delivery.
    #[serde(default)]
    pub is_untimed: bool,
}

/// A size in the range that AWS accepts.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "i32")]
struct Size(u32);

impl TryFrom<i32> for Size {
    type Error = &'static str;

    fn try_from(size: i32) -> Result<Self, Self::Error> {
        size.try_into().map(Self).map_err(|_| "a size cannot be negative")
    }
}

fn request(sizes: [Option<Size>; 3]) -> PartialSizes {
    let [min, desired, max] = sizes.map(|size| size.map(|Size(size)| size));
    PartialSizes { min, desired, max }
}

impl ScaleRequest {
    /// Whether this action, which has no `time`, is probably Lambda's retry of one that is still waiting.
    pub fn is_retry_of(&self, waiting: &Self) -> bool {
        self.is_untimed && waiting.is_untimed && self.sizes == waiting.sizes && self.at < waiting.at + RETRY_WINDOW
    }

    /// `None` unless EKS rejected the call as invalid and the call has sizes.
    pub fn from_call(call: &CloudTrailEvent) -> Result<Option<(GroupId, Self)>, Malformed> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Parameters {
            name: Option<String>,
            cluster_name: Option<String>,
            nodegroup_name: String,
            scaling_config: Option<Scaling>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Scaling {
            min_size: Option<Size>,
            desired_size: Option<Size>,
            max_size: Option<Size>,
        }

        if call.error_code.as_deref() != Some(REJECTED) {
            return Ok(None);
        }
        let Parameters { name, cluster_name, nodegroup_name, scaling_config } = call.request()?;
        let cluster = cluster_name.or(name).ok_or_else(|| {
            Malformed::new("$.detail.requestParameters.name", "neither `name` nor `clusterName` gives the cluster")
        })?;
        let request = scaling_config.map(|sizes| request([sizes.min_size, sizes.desired_size, sizes.max_size]));
        let Some(request) = request.filter(|request| !request.is_empty()) else { return Ok(None) };
        // EKS rejects an impossible name with the same error.
        let Some(group) = GroupId::nodegroup(&cluster, &nodegroup_name) else { return Ok(None) };
        let caller = text::truncate(call.user_identity.arn.as_deref().unwrap_or("an unknown caller"), CALLER_BYTES);
        let rejection = Self {
            id: text::digest(&[&call.event_id, &call.event_time.to_string(), &request.compact()]),
            source: RequestSource::Rejection,
            at: call.event_time,
            sizes: request,
            sizes_seen: None,
            sizes_seen_at: None,
            is_untimed: false,
            cause: format!("EKS rejected {request} from {caller}"),
        };
        Ok(Some((group, rejection)))
    }

    /// Reads `{"action": "scale", ...}`. A misspelt size would change what the others mean, so it is refused.
    pub fn from_action(body: &Value, now: Timestamp) -> Result<(GroupId, Self), Malformed> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Action {
            #[serde(rename = "action")]
            _action: String,
            cluster: String,
            nodegroup: String,
            min: Option<Size>,
            desired: Option<Size>,
            max: Option<Size>,
            time: Option<Timestamp>,
        }

        let Action { cluster, nodegroup, min, desired, max, time, .. } = event::parse(body, "$")?;
        let group = GroupId::nodegroup(&cluster, &nodegroup).ok_or_else(|| {
            let path = if GroupId::is_eks_name(&cluster) { "$.nodegroup" } else { "$.cluster" };
            Malformed::new(path, "expected a name of 1 to 100 letters, digits, `-` and `_`")
        })?;
        let request = request([min, desired, max]);
        if request.is_empty() {
            return Err(Malformed::new("$", "expected at least one of `min`, `desired` and `max`"));
        }
        let at = time.map_or(now, |time| time.min(now));
        let id = text::digest(&[&at.to_string(), &request.compact()]);
        let cause = format!("a scale action for {request}");
        Ok((
            group,
            Self {
                id,
                source: RequestSource::Action,
                at,
                sizes: request,
                cause,
                sizes_seen: None,
                sizes_seen_at: None,
                is_untimed: time.is_none(),
            },
        ))
    }
}
