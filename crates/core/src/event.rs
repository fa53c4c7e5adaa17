//! What a function is invoked with. Each job reads the `detail` of the events that it handles.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The `detail-type` of every event that comes from CloudTrail.
pub const API_CALL: &str = "AWS API Call via CloudTrail";

/// Input that is invalid, so that a retry cannot succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("malformed event at {path}: {problem}")]
pub struct Malformed {
    /// A JSON path, such as `$.detail.instance-id`.
    pub path: String,
    pub problem: String,
}

impl Malformed {
    pub fn new(path: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { path: path.into(), problem: problem.into() }
    }
}

/// Reads a JSON object that was found at the path `at`, and names the path of any error in it.
pub fn parse<T: DeserializeOwned>(value: &Value, at: &str) -> Result<T, Malformed> {
    if !value.is_object() {
        return Err(Malformed::new(at, "expected a JSON object"));
    }
    serde_path_to_error::deserialize(value).map_err(|error| {
        let problem = error.inner().to_string();
        let mut path = at.to_owned();
        if error.path().iter().next().is_some() {
            path = format!("{path}.{}", error.path());
        }
        // serde reports a missing field at the object that lacks it.
        if let Some(field) = problem.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`')) {
            path = format!("{path}.{field}");
        }
        Malformed { path, problem }
    })
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Sweep,
    /// `{"action": name, ...}` for any action but `sweep`. `body` is the whole object.
    Action {
        name: String,
        body: Value,
    },
    Event(Event),
}

impl Input {
    pub fn parse(payload: &Value) -> Result<Self, Malformed> {
        #[derive(Deserialize)]
        struct Named {
            action: String,
        }
        if payload.get("action").is_none() {
            return parse(payload, "$").map(Self::Event);
        }
        let Named { action } = parse(payload, "$")?;
        Ok(if action == "sweep" { Self::Sweep } else { Self::Action { name: action, body: payload.clone() } })
    }
}

/// An EventBridge event.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Event {
    pub source: String,
    #[serde(rename = "detail-type")]
    pub detail_type: String,
    pub account: String,
    pub region: String,
    pub time: Timestamp,
    #[serde(default)]
    pub id: String,
    #[serde(default)]
    pub resources: Vec<String>,
    #[serde(default)]
    pub detail: Value,
}

impl Event {
    pub fn detail<T: DeserializeOwned>(&self) -> Result<T, Malformed> {
        parse(&self.detail, "$.detail")
    }

    /// The call that the event reports, if it came from CloudTrail.
    pub fn api_call(&self) -> Result<Option<CloudTrailEvent>, Malformed> {
        (self.detail_type == API_CALL).then(|| self.detail()).transpose()
    }

    /// Whether this is the event of a scheduled rule, or of a schedule that has no input.
    pub fn is_scheduled_event(&self) -> bool {
        self.detail_type == "Scheduled Event" && matches!(self.source.as_str(), "aws.events" | "aws.scheduler")
    }
}

/// A CloudTrail record, from an event's `detail` or from `LookupEvents`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CloudTrailEvent {
    pub event_name: String,
    pub event_time: Timestamp,
    #[serde(default, rename = "eventID")]
    pub event_id: String,
    #[serde(default)]
    pub event_source: String,
    #[serde(default)]
    pub user_identity: UserIdentity,
    pub user_agent: Option<String>,
    pub error_code: Option<String>,
    pub error_message: Option<String>,
    #[serde(default)]
    pub request_parameters: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct UserIdentity {
    pub arn: Option<String>,
}

impl CloudTrailEvent {
    pub fn request<T: DeserializeOwned>(&self) -> Result<T, Malformed> {
        parse(&self.request_parameters, "$.detail.requestParameters")
    }

    /// Whether the call came from the AWS CLI, the AWS Tools for PowerShell, the console or `remediator`. Infrastructure
    /// tools are not listed instead, because some have no name of their own: kops sends the user agent of the Go SDK.
    ///
    /// The functions send the same name as the `remediator` command. [`Self::is_from_session`] tells them apart.
    pub fn is_by_person(&self) -> bool {
        let agent = self.user_agent.as_deref().unwrap_or_default();
        ["aws-cli/", "AWSPowerShell", "Mozilla/", "console."].iter().any(|name| agent.starts_with(name))
            || agent.split_whitespace().any(|part| part == "app/remediator")
    }

    /// Whether this Lambda function made the call. Lambda names a role session after its function.
    pub fn is_from_session(&self, function_name: &str) -> bool {
        let session =
            self.user_identity.arn.as_deref().and_then(|arn| arn.split_once(":assumed-role/")?.1.rsplit_once('/'));
        session.is_some_and(|(_role, session)| session == function_name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn call(detail: Value) -> Result<Option<CloudTrailEvent>, Malformed> {
        let event = json!({
            "source": "aws.eks", "detail-type": API_CALL, "account": "1", "region": "r",
            "time": "2026-01-01T00:00:00Z", "detail": detail,
        });
        parse::<Event>(&event, "$")?.api_call()
    }

    #[test]
    fn a_malformed_payload_names_the_path_of_the_error() {
        for (payload, path) in [
            (json!(null), "$"),
            (json!(["sweep"]), "$"),
            (json!({}), "$.source"),
            (json!({"action": 1}), "$.action"),
            (json!({"source": "s", "time": "noon"}), "$.time"),
            (json!({"resources": [1]}), "$.resources[0]"),
        ] {
            assert_eq!(Input::parse(&payload).expect_err(path).path, path);
        }
        assert_eq!(call(json!({"eventName": "X"})).expect_err("no time").path, "$.detail.eventTime");
    }

    #[test]
    fn only_a_known_interactive_client_counts_as_a_person() {
        for (agent, is_person) in [
            (Some("aws-cli/2.31.0 md/command#eks.untag-resource"), true),
            (Some("Mozilla/5.0 (X11; Linux x86_64)"), true),
            (Some("aws-sdk-rust/1.3.9 os/linux lang/rust/1.95.0 app/remediator"), true),
            (Some("APN/1.0 HashiCorp/1.0 Terraform/1.14.0 terraform-provider-aws/6.46.0"), false),
            (Some("aws-sdk-go-v2/1.39.0 os/linux lang/go"), false),
            (Some("cloudformation.amazonaws.com"), false),
            (None, false),
        ] {
            let detail = json!({"eventName": "X", "eventTime": "2026-01-01T00:00:00Z", "userAgent": agent});
            assert_eq!(
                call(detail).expect("well formed").map(|call| call.is_by_person()),
                Some(is_person),
                "{agent:?}"
            );
        }
    }

    #[test]
    fn a_call_is_ours_only_from_our_role_session() {
        for (arn, ours) in [
            ("arn:aws:sts::1:assumed-role/any/remediator-capacity", true),
            ("arn:aws:sts::1:assumed-role/remediator-capacity/ci", false),
            ("arn:aws:iam::1:user/remediator-capacity", false),
        ] {
            let detail = json!({"eventName": "X", "eventTime": "2026-01-01T00:00:00Z", "userIdentity": {"arn": arn}});
            let is_from_session =
                call(detail).expect("well formed").map(|call| call.is_from_session("remediator-capacity"));
            assert_eq!(is_from_session, Some(ours), "{arn}");
        }
    }
}
