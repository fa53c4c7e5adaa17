//! The table of a hub's accounts in `remediator doctor`. It reads only the hub's table.

use std::collections::BTreeMap;

use jiff::Timestamp;
use remediator_core::organization::member::MemberStatus;
use remediator_core::outcome::Outcome;
use remediator_core::record::Heartbeat;
use remediator_core::scope::Job;
use remediator_core::settings::{MODE, TABLE};
use remediator_core::text::escape_line;
use remediator_core::time::format_time;
use serde::Serialize;

use super::doctor_members::HubView;
use crate::account::Session;
use crate::member_records::MemberRecord;
use crate::output::{BOLD, DIM};
use crate::tables::table;

/// Values by the name of the Terraform input.
type Inputs = BTreeMap<String, String>;

pub struct AccountTable {
    pub rows: Vec<AccountRow>,
    pub unreadable: Vec<Outcome>,
    /// The settings of each of the hub's functions that is not off.
    hub: BTreeMap<Job, Inputs>,
}

#[derive(Default, Serialize)]
pub struct AccountRow {
    id: String,
    name: Option<String>,
    functions: BTreeMap<Job, FunctionRow>,
}

/// One function in all the regions of an account. The mode and the settings are those of its last sweep there.
#[derive(Serialize)]
struct FunctionRow {
    state: MemberStatus,
    mode: Option<String>,
    paused: bool,
    last_sweep: Option<Timestamp>,
    settings: Inputs,
    #[serde(skip)]
    heartbeat_at: Option<Timestamp>,
}

impl AccountTable {
    pub async fn read(hub: &HubView<'_>) -> Self {
        let (mut rows, mut unreadable) = (BTreeMap::<&str, AccountRow>::new(), Vec::new());
        for &job in &hub.jobs {
            let records: Vec<_> = hub.records.iter().filter(|record| record.job == job).collect();
            let scopes: Vec<_> = records.iter().map(|record| record.scope.clone()).collect();
            let heartbeats = hub.session.read_each(&scopes, async |member: &Session| member.heartbeat(job).await).await;
            for (record, heartbeat) in records.into_iter().zip(heartbeats) {
                let heartbeat = heartbeat.unwrap_or_else(|error| {
                    unreadable.push(error.outcome(job, &record.scope.account_arn()));
                    None
                });
                let paused = hub.pauses.stop(job, &record.scope.account);
                rows.entry(&record.scope.account).or_default().add(record, heartbeat, paused);
            }
        }
        let is_shown = |row: &AccountRow| {
            hub.shows_forgotten || row.functions.values().any(|function| function.state != MemberStatus::Forgotten)
        };
        let settings = |job: &Job| (*job, hub.heartbeats.get(job).map(|it| inputs(it)).unwrap_or_default());
        Self {
            rows: rows.into_values().filter(is_shown).collect(),
            unreadable,
            hub: hub.jobs.iter().map(settings).collect(),
        }
    }

    /// It ends with an empty line.
    pub fn render(&self) -> String {
        if self.rows.is_empty() {
            return String::new();
        }
        let mut table = table(["Account", "Name", "capacity", "volumes", "launches", "Last sweep", "Own settings"]);
        let mut replaced = Inputs::new();
        for row in &self.rows {
            let mut own = Inputs::new();
            for (job, function) in &row.functions {
                for (name, value) in &function.settings {
                    if let Some(of_hub) = self.hub.get(job).and_then(|hub| hub.get(name)).filter(|it| *it != value) {
                        own.insert(name.clone(), value.clone());
                        replaced.insert(name.clone(), of_hub.clone());
                    }
                }
            }
            let [capacity, volumes, launches] = Job::ALL.map(|job| match row.functions.get(&job) {
                Some(function) => function.label(),
                None if self.hub.contains_key(&job) => MemberStatus::NotServed.to_string(),
                None => "off".to_owned(),
            });
            let name = escape_line(row.name.as_deref().unwrap_or_default()).into_owned();
            let last_sweep = row.functions.values().filter_map(|function| function.last_sweep).max();
            let last_sweep = last_sweep.map_or("never".to_owned(), format_time);
            table.add_row([row.id.clone(), name, capacity, volumes, launches, last_sweep, list(&own)]);
        }
        replaced.retain(|_, value| !value.is_empty());
        let note = match replaced.is_empty() {
            true => String::new(),
            false => format!("{DIM} The hub's settings: {}{DIM:#}\n", list(&replaced)),
        };
        format!("{BOLD}Accounts{BOLD:#}\n{}\n{note}\n", table.trim_fmt())
    }
}

impl AccountRow {
    /// Adds one region.
    fn add(
        &mut self,
        MemberRecord { job, scope, state, .. }: &MemberRecord,
        heartbeat: Option<Heartbeat>,
        paused: bool,
    ) {
        self.id.clone_from(&scope.account);
        self.name = self.name.take().or_else(|| state.name.clone());
        let status = state.status(*job, Timestamp::now());
        let function = self.functions.entry(*job).or_insert(FunctionRow {
            state: status,
            mode: None,
            paused,
            last_sweep: None,
            settings: Inputs::new(),
            heartbeat_at: None,
        });
        (function.state, function.last_sweep) = (function.state.max(status), function.last_sweep.max(state.swept_at));
        let is_active = status > MemberStatus::NotEnrolled;
        if let Some(heartbeat) = heartbeat.filter(|it| is_active && Some(it.at) > function.heartbeat_at) {
            function.mode = heartbeat.variables.get(MODE).cloned();
            (function.settings, function.heartbeat_at) = (inputs(&heartbeat), Some(heartbeat.at));
        }
    }
}

impl FunctionRow {
    fn label(&self) -> String {
        let label = match &self.mode {
            Some(mode) if self.state == MemberStatus::Swept => escape_line(mode).into_owned(),
            _ => self.state.to_string(),
        };
        if self.paused { label + ", paused" } else { label }
    }
}

/// Every setting is included, so the table needs no list of those that a member can override.
fn inputs(heartbeat: &Heartbeat) -> Inputs {
    let variables = heartbeat.variables.iter().filter(|(name, _)| ![MODE, TABLE].contains(&name.as_str()));
    variables.map(|(name, value)| (name.trim_start_matches("REMEDIATOR_").to_lowercase(), value.clone())).collect()
}

fn list(inputs: &Inputs) -> String {
    let pairs: Vec<_> = inputs.iter().map(|(name, value)| format!("{name}={value}")).collect();
    escape_line(&pairs.join(" ")).into_owned()
}
