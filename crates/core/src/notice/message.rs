//! Renders notices as one SNS message: plain text for email, and for every other subscriber the custom
//! notification format of AWS's chat integration.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::json;

use super::record::QueuedOutcome;
use super::volume_table::{self, Section};
use crate::fix::Reader;
use crate::reason::Status;
use crate::scope::{Job, Scope, short_name};
use crate::text;

/// SNS takes 256 KiB. The rest is for the chat form, which is escaped twice, and for attributes.
const EMAIL_BYTES: usize = 200 * 1024;
/// The chat integration takes a description of 8,000 characters.
const CHAT_BYTES: usize = 7_500;
const CHAT_ENTRY_BYTES: usize = 3_000;
/// SNS takes a subject of under 100 characters.
const SUBJECT_BYTES: usize = 99;

/// More outcomes about volumes than this are shown as a table.
pub const MAX_DETAILED_VOLUMES: usize = 3;
/// An upper bound for the line that starts an owner's part of a table, without the owner.
const OWNER_LINE_BYTES: usize = 64;
/// An upper bound for the heading and the commands of a table.
const SECTION_BYTES: usize = 1_200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub subject: String,
    /// For `MessageStructure=json`.
    pub body: String,
    /// For subscription filters: `job`, and the most urgent `status`.
    pub attributes: [(&'static str, String); 2],
}

/// Where and when a message is published.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub job: Job,
    /// The account and the region, or a count of accounts.
    pub place: &'a str,
    /// The hub's own account and region, if the entries are about its members.
    pub hub: Option<&'a Scope>,
    pub table: Option<&'a str>,
    pub now: Timestamp,
}

impl Message {
    /// How many of the entries, from the first, one message can hold.
    pub fn room_for(entries: &[&QueuedOutcome]) -> usize {
        let (mut used, mut rows, mut seen) = (0, 0, BTreeSet::new());
        let size = |text: &str| json!(text).to_string().len();
        let fits = |entry: &&&QueuedOutcome| {
            rows += usize::from(entry.volume_row.is_some());
            if entry.volume_row.is_none() || rows <= MAX_DETAILED_VOLUMES {
                used += size(&email_entry(entry));
            }
            if let Some(row) = &entry.volume_row {
                // These parts are printed once in each table.
                let table = format!("{} {}", entry.reason, entry.resource.split('/').next().unwrap_or_default());
                let (owner, note) = (row.owner.as_deref().unwrap_or_default(), row.note.as_deref().unwrap_or_default());
                for (part, extra) in [("", SECTION_BYTES), (owner, OWNER_LINE_BYTES), (note, 0)] {
                    if seen.insert((table.clone(), part.to_owned(), extra)) {
                        used += size(part) + extra;
                    }
                }
                used += size(&row.line(&entry.resource));
            }
            used <= EMAIL_BYTES
        };
        entries.iter().take_while(fits).count()
    }

    /// A message of entries that there is room for. `later` counts those that wait for another message.
    pub fn new(origin: Origin<'_>, outcomes: &[&QueuedOutcome], later: usize) -> Self {
        let Origin { job, place, now, .. } = origin;
        let rows: Vec<_> =
            outcomes.iter().filter_map(|entry| Some((entry.resource.as_str(), entry.volume_row.as_deref()?))).collect();
        let has_table = rows.len() > MAX_DETAILED_VOLUMES;
        let sections = volume_table::sections(&rows, now);
        let is_routine = outcomes.iter().all(|entry| entry.status < Status::NeedsPerson);
        let title = match sections.first().filter(|_| is_routine) {
            Some(section) => format!("{} [{place}]", section.heading()),
            None => format!("remediator {job}: {} in {place}", tally(outcomes)),
        };

        let mut detailed: Vec<_> =
            outcomes.iter().copied().filter(|entry| !has_table || entry.volume_row.is_none()).collect();
        let mut email: String = detailed.iter().map(|entry| email_entry(entry)).collect();
        let (tables, mut chat) = if has_table { render_tables(&sections, origin) } else { Default::default() };
        email += &tables;
        detailed.sort_by_key(|entry| std::cmp::Reverse(entry.status));
        let (entries, shown) = fill(&detailed, CHAT_BYTES.saturating_sub(chat.len()), chat_entry, str::len);
        chat.insert_str(0, &entries);
        if let rest @ [_, ..] = &detailed[shown..] {
            chat += &format!("Not shown: {}. They are in the email and in the function's log.\n", tally(rest));
        }
        if later > 0 {
            let note = format!("{} did not fit, and will follow.\n", text::pluralize(later, "more notice"));
            email += &note;
            chat += &note;
        }
        let status = outcomes.iter().map(|entry| entry.status).max().unwrap_or(Status::Skipped);
        let chat = json!({
            "version": "1.0",
            "source": "custom",
            "content": {"textType": "client-markdown", "title": title, "description": chat.trim_end()},
            // For filters on the message body, which can also let alarms through. SNS first picks the text for
            // the subscriber's protocol, and a filter sees only that text.
            "metadata": {"additionalContext": {"job": job, "status": status}},
        });
        let body = json!({"default": chat.to_string(), "email": format!("{title}\n\n{email}")});
        Self {
            body: body.to_string(),
            subject: title.chars().filter(char::is_ascii).take(SUBJECT_BYTES).collect(),
            attributes: [("job", job.to_string()), ("status", status.to_string())],
        }
    }
}

/// The tables for the email, and their totals and commands for the chat.
fn render_tables(sections: &[Section<'_>], origin: Origin<'_>) -> (String, String) {
    let (mut email, mut chat, mut hidden) = (String::new(), String::new(), 0);
    for (scope, section) in sections.iter().flat_map(Section::by_scope) {
        let mut heading = section.heading();
        if origin.hub.is_some() {
            heading += &format!(" [{}]", format!("{} {}", scope.account, scope.region).trim());
        }
        let (region, reader) = match origin.hub {
            Some(hub) if scope.account.is_empty() => (&hub.region, Reader::Single),
            Some(hub) => (&scope.region, Reader::Member { account: &scope.account, hub_region: &hub.region }),
            None => (&scope.region, Reader::Single),
        };
        let commands = section.commands(region, origin.table).render(reader);
        email += &format!("{heading}\n{}{commands}\n\n", section.table());
        // Half of the chat message is left for the entries that are not in a table.
        match chat.len() < CHAT_BYTES / 2 {
            true => chat += &format!("{heading}\n```\n{}\n```\n", escape_markup(&commands)),
            false => hidden += 1,
        }
    }
    if hidden > 0 {
        chat += &format!("The email has {}.\n", text::pluralize(hidden, "more table"));
    }
    (email, chat)
}

/// Renders entries until the next would pass the limit, and says how many fitted.
fn fill(
    entries: &[&QueuedOutcome],
    limit: usize,
    render: fn(&QueuedOutcome) -> String,
    size: fn(&str) -> usize,
) -> (String, usize) {
    let mut used = 0;
    let parts: Vec<_> = entries
        .iter()
        .map(|entry| render(entry))
        .take_while(|part| {
            used += size(part);
            used <= limit
        })
        .collect();
    (parts.concat(), parts.len())
}

fn tally(entries: &[&QueuedOutcome]) -> String {
    Status::tally(entries.iter().map(|entry| entry.status))
}

fn details(entry: &QueuedOutcome) -> String {
    let change = entry.change_id.as_ref().map(|id| format!("Change: {id}"));
    [Some(entry.message.clone()), entry.fix.clone(), change].into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn email_entry(entry: &QueuedOutcome) -> String {
    let name = text::escape_line(short_name(&entry.resource));
    format!("{name}: {} ({})\n  {}\n\n", entry.status, entry.reason, details(entry).replace('\n', "\n  "))
}

fn chat_entry(entry: &QueuedOutcome) -> String {
    let name = escape_markup(&text::escape_line(short_name(&entry.resource)));
    let details = escape_markup(&details(entry));
    format!("`{name}`: {} ({})\n```\n{}\n```\n", entry.status, entry.reason, text::truncate(&details, CHAT_ENTRY_BYTES))
}

/// Text that can neither leave a code span nor become a link or a mention.
fn escape_markup(text: &str) -> String {
    text.replace('`', "'").replace('<', "<\u{200b}").replace('@', "@\u{200b}")
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn message(entries: &[QueuedOutcome]) -> (Message, String, String) {
        let entries: Vec<_> = entries.iter().collect();
        let (outcomes, later) = entries.split_at(Message::room_for(&entries));
        let message = Message::new(
            Origin {
                job: Job::Volumes,
                place: "123456789012 us-east-1",
                hub: None,
                table: None,
                now: Timestamp::UNIX_EPOCH,
            },
            outcomes,
            later.len(),
        );
        let body: Value = serde_json::from_str(&message.body).expect("JSON");
        let chat: Value = serde_json::from_str(body["default"].as_str().expect("a default")).expect("JSON");
        assert_eq!((&chat["version"], &chat["source"]), (&json!("1.0"), &json!("custom")));
        let text = |value: &Value| value.as_str().expect("text").to_owned();
        (message, text(&body["email"]), text(&chat["content"]["description"]))
    }

    fn entry(message: &str) -> QueuedOutcome {
        QueuedOutcome {
            resource: "arn:aws:ec2:us-east-1:123456789012:volume/vol-1".into(),
            status: Status::Done,
            reason: "why".into(),
            message: message.into(),
            fix: Some("First.\nSecond.".into()),
            change_id: Some("volumes-1".into()),
            volume_row: None,
        }
    }

    #[test]
    fn an_email_is_plain_text() {
        let (message, email, _) = message(&[entry("Deleted.")]);
        assert_eq!(message.subject, "remediator volumes: 1 done in 123456789012 us-east-1");
        assert!(email.ends_with("\n\nvol-1: done (why)\n  Deleted.\n  First.\n  Second.\n  Change: volumes-1\n\n"));
    }

    #[test]
    fn the_text_that_a_filter_sees_has_the_job_and_the_most_urgent_status() {
        let urgent = QueuedOutcome { status: Status::NeedsPerson, ..entry("Stuck.") };
        let (message, ..) = message(&[urgent, entry("Deleted.")]);
        let body: Value = serde_json::from_str(&message.body).expect("JSON");
        let chat: Value = serde_json::from_str(body["default"].as_str().expect("a default")).expect("JSON");
        assert_eq!(chat["metadata"]["additionalContext"], json!({"job": "volumes", "status": "needs-person"}));
    }

    #[test]
    fn a_name_cannot_mention_a_channel_or_leave_its_code_block() {
        let (_, _, chat) = message(&[entry("``` <!channel> @here")]);
        assert!(!chat.contains("<!channel>") && !chat.contains("@here"), "{chat}");
        assert_eq!(chat.matches("```").count(), 2);
    }

    #[test]
    fn a_flood_stays_within_the_limits_and_counts_what_it_leaves_out() {
        let (message, email, chat) = message(&vec![entry(&"\"é".repeat(300)); 2_000]);
        assert!(message.body.len() < 255 * 1024 && chat.chars().count() <= 8_000);
        let carried = email.matches("vol-1: done").count();
        assert!(email.contains(&format!("{} more notices did not fit", 2_000 - carried)));
        let hidden = carried - chat.matches("`vol-1`").count();
        assert!(chat.contains(&format!("Not shown: {hidden} done")), "{chat}");
    }
}
