//! When an unattached volume was last used, by which instance, and who created it.

use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::event::UserIdentity;
use crate::time::days;

/// How long CloudWatch keeps a metric.
pub const METRIC_DAYS: i64 = 455;

pub const ATTACH: &str = "AttachVolume";
pub const DETACH: &str = "DetachVolume";
pub const CREATE: &str = "CreateVolume";

/// The UTC days for which CloudWatch has every data point, today included.
pub fn metric_window(now: Timestamp) -> Range<Timestamp> {
    let day = days(1).as_secs();
    let end = Timestamp::UNIX_EPOCH + days(now.as_second().div_euclid(day) + 1);
    end - days(METRIC_DAYS)..end
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// The latest time at which any source shows a use.
    pub last_used_at: Option<Timestamp>,
    /// The metrics were read completely, and no source shows a use after this time.
    pub unused_since: Option<Timestamp>,
    pub last_instance: Option<String>,
    /// The ARN of the caller of `CreateVolume`.
    pub creator: Option<String>,
}

impl Usage {
    pub fn add_use(&mut self, at: Timestamp) {
        self.last_used_at = self.last_used_at.max(Some(at));
        self.unused_since = self.unused_since.map(|since| since.max(at));
    }

    /// Takes a complete reading of [`metric_window`]. `last_day` is the start of the last day that has a data point.
    pub fn add_metrics(&mut self, last_day: Option<Timestamp>, created_at: Option<Timestamp>, now: Timestamp) {
        let since = match last_day {
            // The use may have lasted until the end of that day.
            Some(day) => {
                let end = now.min(day + days(1) - jiff::SignedDuration::from_secs(1));
                self.add_use(end);
                Some(end)
            }
            None => created_at.max(Some(metric_window(now).start)),
        };
        self.unused_since = since.max(self.last_used_at);
    }

    /// Takes a volume's calls, newest first within each name. An attach or a detach before `complete_since` is a use,
    /// but its instance may not be the last one.
    pub fn add_calls(&mut self, calls: &[VolumeCall], complete_since: Timestamp) {
        let made = || calls.iter().rev().filter(|call| call.error_code.is_none());
        if let Some(call) = made().find(|call| call.event_name == CREATE) {
            self.creator.clone_from(&call.user_identity.arn);
        }
        // CloudTrail's times are whole seconds. Within one second, a move is a detach and then an attach.
        let moves = made().filter(|call| [ATTACH, DETACH].contains(&call.event_name.as_str()));
        if let Some(last) = moves.max_by_key(|call| (call.event_time, call.event_name == ATTACH)) {
            self.add_use(last.event_time);
            self.last_instance =
                last.field("instanceId").filter(|_| last.event_time >= complete_since).map(str::to_owned);
        }
    }
}

/// A CloudTrail record that may be about a volume.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VolumeCall {
    event_name: String,
    pub event_time: Timestamp,
    error_code: Option<String>,
    #[serde(default)]
    user_identity: UserIdentity,
    #[serde(default)]
    request_parameters: Value,
    #[serde(default)]
    response_elements: Value,
}

impl VolumeCall {
    pub fn volume(&self) -> Option<&str> {
        self.field("volumeId")
    }

    /// The id of a new volume is only in the response, as is the instance of a detach that names none.
    fn field(&self, name: &str) -> Option<&str> {
        self.request_parameters[name].as_str().or_else(|| self.response_elements[name].as_str())
    }
}
