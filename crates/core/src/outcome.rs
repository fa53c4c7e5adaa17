//! The one value that logs, metrics, notices, replies and the CLI all render.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::fix::{Fix, Reader};
use crate::ids::ChangeId;
use crate::notice::volume_row::VolumeRow;
use crate::reason::{Reason, Status};
use crate::scope::{Job, Scope};
use crate::text;

/// Much longer than any of our messages. It limits what a user's or AWS's text can add.
const MAX_TEXT_BYTES: usize = 8 * 1024;

/// What happened to one resource, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Outcome {
    pub job: Job,
    pub resource: String,
    pub status: Status,
    pub reason: Reason,
    /// One line, for people.
    pub message: String,
    /// What a person can do, often a command or an edit. It may have several lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_id: Option<ChangeId>,
    /// What follows the resource's name in a notice's subject, in place of the headline of the reason.
    #[serde(skip)]
    pub headline: Option<Box<str>>,
    /// Lines that only `explain` and `scan --all` show.
    #[serde(skip)]
    pub details: Option<Box<str>>,
    /// What a notice shows if it lists many volumes in a table.
    #[serde(skip)]
    pub volume_row: Option<Box<VolumeRow>>,
}

impl Outcome {
    pub fn new(job: Job, resource: impl Into<String>, reason: Reason, message: impl AsRef<str>) -> Self {
        Self {
            job,
            resource: resource.into(),
            status: reason.status,
            reason,
            message: text::truncate(&text::escape_line(message.as_ref()), MAX_TEXT_BYTES).into_owned(),
            fix: None,
            change_id: None,
            headline: None,
            details: None,
            volume_row: None,
        }
    }

    #[must_use]
    pub fn with_fix(mut self, fix: impl Into<Fix>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    #[must_use]
    pub fn with_details(mut self, details: &str) -> Self {
        self.details = (!details.is_empty()).then(|| details.into());
        self
    }

    /// Moves the details to the end of the fix.
    pub fn show_details(&mut self) {
        if let Some(details) = self.details.take() {
            self.fix = Some(Fix::lines(self.fix.take().into_iter().chain([details.into()])));
        }
    }

    /// The fix as it is printed. A hub has by then rendered it for its member.
    pub fn fix_text(&self) -> Option<String> {
        self.fix.as_ref().map(|fix| fix.render(Reader::Single))
    }

    /// Renders the fix for a hub's member, so that it works when pasted.
    #[must_use]
    pub fn for_member(self, member: &Scope, hub: &Scope) -> Self {
        self.for_reader(Reader::Member { account: &member.account, hub_region: &hub.region })
    }

    #[must_use]
    pub fn for_reader(self, reader: Reader<'_>) -> Self {
        Self { fix: self.fix.map(|fix| fix.render(reader).into()), ..self }
    }

    /// `headline` is a predicate of at most 50 characters, such as "will first sleep on Wed 13 Jan at 19:00".
    #[must_use]
    pub fn with_headline(mut self, headline: impl AsRef<str>) -> Self {
        self.headline = Some(text::escape_line(headline.as_ref()).into());
        self
    }

    #[must_use]
    pub fn with_change(mut self, id: ChangeId) -> Self {
        self.change_id = Some(id);
        self
    }

    #[must_use]
    pub fn with_volume_row(mut self, row: VolumeRow) -> Self {
        self.volume_row = Some(Box::new(row));
        self
    }

    /// The same change, not applied.
    #[must_use]
    pub fn planned(mut self) -> Self {
        self.status = Status::Planned;
        self.change_id = None;
        self
    }
}

/// A function's reply, and the CLI's JSON output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Reply {
    pub outcomes: Vec<Outcome>,
    /// How many outcomes of each status did not fit. They are all in the log.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub omitted: BTreeMap<Status, usize>,
}

impl Reply {
    /// How many outcomes had this status, omitted ones included.
    pub fn count(&self, status: Status) -> usize {
        let listed = self.outcomes.iter().filter(|outcome| outcome.status == status).count();
        listed + self.omitted.get(&status).copied().unwrap_or(0)
    }
}
