//! Renders notices as one SNS message: plain text for email, and for every other subscriber the custom
//! notification format of AWS's chat integration.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::json;

use super::record::QueuedOutcome;
use super::subject::Headline;
use super::volume_table::{self, Section};
use crate::fix::Reader;
use crate::reason::Status;
use crate::scope::{Job, short_name};
use crate::text;

/// SNS takes 256 KiB. The rest is for the chat form, which is escaped twice, and for attributes.
const EMAIL_BYTES: usize = 200 * 1024;
/// The chat integration takes a description of 8,000 characters.
const CHAT_BYTES: usize = 7_500;
const CHAT_ENTRY_BYTES: usize = 5_000;
/// For the rows of one table, and again for its notes.
const CHAT_TABLE_BYTES: usize = 1_000;

/// More outcomes about volumes than this are shown as a table.
pub const MAX_DETAILED_VOLUMES: usize = 3;
/// An upper bound for the line that starts an owner's part of a table, without the owner.
const OWNER_LINE_BYTES: usize = 64;
/// An upper bound for the heading and the commands of a table.
const SECTION_BYTES: usize = 1_200;
/// An upper bound for the number of a note.
const MARK_BYTES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub subject: String,
    /// For `MessageStructure=json`.
    pub body: String,
    /// For subscription filters: `job`, the most urgent `status`, and `account`.
    pub attributes: [(&'static str, String); 3],
}

/// Where and when a message is published.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub job: Job,
    /// The one account that the message is about.
    pub account: &'a str,
    pub account_name: Option<&'a str>,
    /// `None` for what a hub says about a whole member.
    pub region: Option<&'a str>,
    pub reader: Reader<'a>,
    pub table: Option<&'a str>,
    pub now: Timestamp,
}

impl Origin<'_> {
    /// The ways to say where, from the longest to the account's id alone.
    fn places(&self) -> [String; 3] {
        let name = self.account_name.map(text::escape_line);
        let join = |parts: [Option<&str>; 3]| parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
        let account = Some(self.account);
        [[name.as_deref(), account, self.region], [None, account, self.region], [None, account, None]].map(join)
    }
}

impl Message {
    /// How many of the entries, from the first, one message can hold.
    pub fn room_for(entries: &[&QueuedOutcome]) -> usize {
        let (mut used, mut rows, mut seen) = (0, 0, BTreeSet::new());
        let size = |text: &str| json!(text).to_string().len();
        let fits = |entry: &&&QueuedOutcome| {
            rows += usize::from(entry.row().is_some());
            if entry.row().is_none() || rows <= MAX_DETAILED_VOLUMES {
                used += size(&email_entry(entry));
            }
            if let Some(row) = entry.row() {
                // These parts are printed once in each table.
                let heads = [("", SECTION_BYTES), (row.owner.as_deref().unwrap_or_default(), OWNER_LINE_BYTES)];
                for (part, extra) in heads.into_iter().chain(row.notes().map(|note| (note, MARK_BYTES))) {
                    if seen.insert((entry.reason.clone(), part.to_owned(), extra)) {
                        used += size(part) + extra;
                    }
                }
                used += size(&row.line(&entry.resource)) + row.notes().count() * MARK_BYTES;
            }
            used <= EMAIL_BYTES
        };
        entries.iter().take_while(fits).count()
    }

    /// A message of entries that there is room for. `later` counts those that wait for another message.
    pub fn new(origin: Origin<'_>, outcomes: &[&QueuedOutcome], later: usize) -> Self {
        let Origin { job, account, now, .. } = origin;
        let rows: Vec<_> = outcomes.iter().filter_map(|entry| Some((entry.resource.as_str(), entry.row()?))).collect();
        let has_table = rows.len() > MAX_DETAILED_VOLUMES;
        let sections = volume_table::sections(&rows, now);
        let mut detailed: Vec<_> = outcomes.iter().copied().filter(|it| !has_table || it.row().is_none()).collect();
        // Of equally urgent notices about one resource, the last is the newest.
        detailed.sort_by_key(|entry| std::cmp::Reverse(entry.status));
        let first = detailed.first().and_then(|first| {
            detailed.iter().rfind(|entry| (entry.status, &entry.resource) == (first.status, &first.resource))
        });
        let headline = match (first, sections.first()) {
            (Some(entry), section) if section.is_none() || entry.status >= Status::NeedsPerson => {
                Headline::of(entry).and_more(outcomes.len() - 1)
            }
            (_, section) => {
                let more = outcomes.len() - section.map_or(0, |section| section.rows.len());
                Headline::of_table(section.map(Section::headline).unwrap_or_default()).and_more(more)
            }
        };
        let places = origin.places();
        let title = headline.title(&places[0]);

        let mut email = email_entries(&detailed);
        // The chat message always has room for the most urgent entry.
        let room = CHAT_BYTES.saturating_sub(detailed.first().map_or(0, |entry| chat_entry(entry).len()));
        let (tables, mut chat) = if has_table { render_tables(&sections, origin, room) } else { Default::default() };
        email += &tables;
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
            "content": {"textType": "client-markdown", "title": escape_markup(&title), "description": chat.trim_end()},
            // For filters on the message body, which can also let alarms through. SNS first picks the text for
            // the subscriber's protocol, and a filter sees only that text.
            "metadata": {"additionalContext": {"job": job, "status": status, "account": account}},
        });
        let body = json!({"default": chat.to_string(), "email": format!("{title}\n\n{email}")});
        Self {
            body: body.to_string(),
            subject: headline.subject(&places),
            attributes: [("job", job.to_string()), ("status", status.to_string()), ("account", account.to_owned())],
        }
    }
}

/// The tables for the email, and their first rows, notes and commands for the chat.
fn render_tables(sections: &[Section<'_>], origin: Origin<'_>, chat_room: usize) -> (String, String) {
    let (mut email, mut chat, mut hidden) = (String::new(), String::new(), 0);
    for section in sections {
        let (heading, (rows, notes)) = (section.heading(), section.table());
        let advice =
            section.advice(origin.region.unwrap_or_default(), origin.table, origin.reader).render(origin.reader);
        email += &format!("{heading}\n{rows}{notes}{advice}\n\n");
        let block = escape_markup(&format!("{}{}{advice}", first_lines(&rows), first_lines(&notes)));
        let block = format!("{heading}\n```\n{block}\n```\n");
        match chat.len() + block.len() <= chat_room {
            true => chat += &block,
            false => hidden += 1,
        }
    }
    if hidden > 0 {
        chat += &format!("The email has {}.\n", text::pluralize(hidden, "more table"));
    }
    (email, chat)
}

fn first_lines(text: &str) -> String {
    match text.len() <= CHAT_TABLE_BYTES {
        true => text.to_owned(),
        false => format!("{} (the email has the rest)\n", text::truncate(text, CHAT_TABLE_BYTES)),
    }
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

/// Resources that have the same notice word for word, as in a pause, share one entry.
fn email_entries(entries: &[&QueuedOutcome]) -> String {
    let (mut groups, mut places) = (Vec::<Vec<&QueuedOutcome>>::new(), BTreeMap::new());
    for entry in entries {
        let place = *places.entry((entry.status, &entry.reason, details(entry))).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(entry);
    }
    let render = |group: &Vec<&QueuedOutcome>| {
        if group.len() <= MAX_DETAILED_VOLUMES {
            return group.iter().map(|entry| email_entry(entry)).collect();
        }
        let names = group[1..].iter().map(|it| format!("    {}\n", text::escape_line(short_name(&it.resource))));
        format!("{}\n  The same applies to:\n{}\n", email_entry(group[0]).trim_end(), String::from_iter(names))
    };
    groups.iter().map(render).collect()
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
                account: "123456789012",
                account_name: Some("search"),
                region: Some("us-east-1"),
                reader: Reader::Single,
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
            headline: None,
            queued_at: None,
            is_at_hub: false,
        }
    }

    #[test]
    fn an_email_is_plain_text() {
        let (message, email, _) = message(&[entry("Deleted.")]);
        assert_eq!(message.subject, "vol-1: Deleted [search 123456789012 us-east-1]");
        assert!(email.ends_with("\n\nvol-1: done (why)\n  Deleted.\n  First.\n  Second.\n  Change: volumes-1\n\n"));
    }

    #[test]
    fn the_text_that_a_filter_sees_has_the_account_the_job_and_the_most_urgent_status() {
        let urgent = QueuedOutcome { status: Status::NeedsPerson, ..entry("Stuck.") };
        let (message, ..) = message(&[urgent, entry("Deleted.")]);
        let body: Value = serde_json::from_str(&message.body).expect("JSON");
        let chat: Value = serde_json::from_str(body["default"].as_str().expect("a default")).expect("JSON");
        let context = json!({"job": "volumes", "status": "needs-person", "account": "123456789012"});
        assert_eq!(chat["metadata"]["additionalContext"], context);
        assert!(message.subject.starts_with("vol-1: Stuck (+1 more)"), "{}", message.subject);
    }

    #[test]
    fn a_name_cannot_mention_a_channel_or_leave_its_code_block() {
        let (_, _, chat) = message(&[entry("``` <!channel> @here")]);
        assert!(!chat.contains("<!channel>") && !chat.contains("@here"), "{chat}");
        assert_eq!(chat.matches("```").count(), 2);
    }

    #[test]
    fn a_flood_stays_within_the_limits_and_counts_what_it_leaves_out() {
        let entries = Vec::from_iter((0..2_000).map(|n| entry(&format!("{n}{}", "\"é".repeat(300)))));
        let (message, email, chat) = message(&entries);
        assert!(message.body.len() < 255 * 1024 && chat.chars().count() <= 8_000);
        let carried = email.matches("vol-1: done").count();
        assert!(email.contains(&format!("{} more notices did not fit", 2_000 - carried)));
        let hidden = carried - chat.matches("`vol-1`").count();
        assert!(chat.contains(&format!("Not shown: {hidden} done")), "{chat}");
    }
}
