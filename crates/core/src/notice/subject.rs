//! The subject of a message: what happened, to what, and in which account.

use super::record::QueuedOutcome;
use crate::reason::Status;
use crate::scope::{account_of_root, short_name};
use crate::text;

/// SNS takes a subject of under 100 characters.
const MAX_BYTES: usize = 99;
/// The length of a volume's id.
const MIN_NAME_BYTES: usize = 21;

/// What follows the resource's name, by reason code. Any other reason uses the first sentence of its message.
const HEADLINES: &[(&str, &str)] = &[
    ("access-denied", "is not handled, because AWS denied a call"),
    ("account-reachable", "can be reached again"),
    ("account-unreachable", "cannot be reached by the hub"),
    ("action-breaks-apply", "has a scheduled action that breaks Terraform"),
    ("ambiguous-device", "has a tag that matches two devices"),
    ("asleep-not-served", "is asleep, and the hub will not wake it"),
    ("awake-until-passed", "has an awake-until time in the past"),
    ("awake-until-removed", "stays up, although awake-until was removed"),
    ("aws-refused", "is not handled, because AWS refused a call"),
    ("bad-tag", "has a tag with an invalid value"),
    ("cannot-be-scheduled", "cannot have a schedule"),
    ("cannot-shrink", "cannot shrink to its tagged size"),
    ("cleanup-tag-left", "is restored, and may be deleted again"),
    ("control-plane-size", "has the wrong size for a kops control plane"),
    ("delete-on-termination-set", "will be deleted with its instance"),
    ("delete-on-termination-undone", "will not be deleted with its instance"),
    ("delete-on-termination-unset", "will not be deleted with its instance"),
    ("drain-blocked", "has Karpenter nodes that did not drain"),
    ("fallbacks-added", "got fallback instance types"),
    ("fewer-nodes-than-zones", "may wake in a zone without its volumes"),
    ("filesystem-failed", "has a file system that did not grow"),
    ("filesystem-grown", "has a larger file system"),
    ("filesystem-not-grown", "has grown, and its file system has not"),
    ("filesystem-timeout", "has a file system whose growth timed out"),
    ("group-stuck", "is still busy, so its sizes are not set"),
    ("growth-cap-reached", "waits for the daily limit to be modified"),
    ("image-unknown", "cannot be repaired: its image is unknown"),
    ("impossible-sizes", "cannot have the requested sizes"),
    ("instance-guarded", "stays up, because an instance is protected"),
    ("instance-stopped", "needs its instance to grow its file system"),
    ("instances-still-running", "still has instances an hour after its sleep"),
    ("karpenter-not-terminated", "still has Karpenter nodes running"),
    ("keep-removed", "lost its protecting tag, and is still kept"),
    ("kubernetes-state-unknown", "lacks Kubernetes evidence, so cleanup waits"),
    ("launch-blocked", "cannot launch instances"),
    ("launch-edit-needed", "needs an edit to keep its launch repair"),
    ("launch-repair-reverted", "keeps losing its launch repair"),
    ("launch-tag-missing", "cannot launch its instance type"),
    ("misspelt-tag", "has a misspelt remediator tag"),
    ("modification-not-allowed", "cannot have the requested settings"),
    ("no-instance-profile", "needs an instance profile to grow its file system"),
    ("no-launch-seen", "has launched nothing since its repair"),
    ("no-recycle-bin-rule", "is not covered by a Recycle Bin rule"),
    ("no-safe-change", "needs another instance type"),
    ("no-size-to-wake", "is at zero, with no size to wake to"),
    ("no-ssm-agent", "needs an SSM agent to grow its file system"),
    ("no-substitute", "cannot launch, and no other type fits"),
    ("no-such-device", "has a tag for a device that it lacks"),
    ("nodes-not-ready", "did not get all its nodes after a wake"),
    ("other-owner", "is kept, because another system owns it"),
    ("paused", "is not changed, because of a pause"),
    ("pools-not-accessible", "cannot be drained: the function lacks access"),
    ("process-suspended", "cannot scale: a process is suspended"),
    ("replace-nodegroup", "must be replaced to launch its nodes"),
    ("request-expired", "did not get the requested sizes in time"),
    ("request-superseded", "keeps its sizes, because of a later change"),
    ("resize-failed", "could not be modified"),
    ("resize-refused", "could not be modified: AWS refused"),
    ("restore-needed", "was wrongly deleted: restore it now"),
    ("role-not-passable", "cannot be repaired: its role is not passable"),
    ("schedule-conflict", "has both a schedule and scheduled actions"),
    ("shrink-not-allowed", "is not repaired, because it would shrink"),
    ("size-over-cap", "has tags that exceed the daily limit"),
    ("size-over-type-limit", "cannot grow beyond its type's limit"),
    ("sizes-repaired", "got the sizes that EKS had rejected"),
    ("snapshot-failed", "is not deleted, because its snapshot failed"),
    ("snapshot-in-use", "is kept, because an image uses it"),
    ("stop-without-start", "has a scheduled stop and no start"),
    ("substitutes-failed", "cannot launch any substitute type"),
    ("too-many-nodes", "is not resized: it would add too many nodes"),
    ("too-many-repairs", "keeps losing its repaired sizes"),
    ("type-not-offered", "has a zone that lacks its instance type"),
    ("type-replaced", "got a substitute instance type"),
    ("unit-not-found", "lists an OU that does not exist"),
    ("unreadable-record", "has a record that cannot be read"),
    ("unset-blocked", "will still be deleted with its instance"),
    ("update-failed", "was not resized: the EKS update failed"),
    ("volume-in-error", "is in the state error"),
    ("volume-referenced", "is kept, because Kubernetes refers to it"),
    ("volume-restored", "was restored"),
    ("wait-overdue", "has waited a day longer than expected"),
    ("wake-blocked", "is due to wake, and stays asleep"),
    ("wake-overdue", "is overdue to wake"),
    ("warm-pool-grows", "adds warm pool instances when it sleeps"),
    ("woken-by-others", "was started during its sleep"),
];

/// What happened to one resource, or to the volumes of one table.
pub(super) struct Headline {
    /// It is shortened first, if the subject is too long.
    name: String,
    rest: String,
}

impl Headline {
    pub fn of_table(heading: String) -> Self {
        Self { name: String::new(), rest: heading }
    }

    pub fn of(entry: &QueuedOutcome) -> Self {
        let name = match account_of_root(&entry.resource) {
            Some(_) => "The account".to_owned(),
            None => text::escape_line(short_name(&entry.resource)).into_owned(),
        };
        let listed = HEADLINES.iter().find(|(code, _)| *code == entry.reason).map(|(_, headline)| *headline);
        // A headline would describe a planned change as made.
        let rest = match entry.headline.as_deref().or(listed).filter(|_| entry.status != Status::Planned) {
            Some(headline) => format!(" {headline}"),
            None => format!(": {}", entry.message.split(". ").next().unwrap_or_default().trim_end_matches('.')),
        };
        Self { name, rest }
    }

    /// Counts the message's other notices.
    pub fn and_more(mut self, count: usize) -> Self {
        if count > 0 {
            self.rest += &format!(" (+{count} more)");
        }
        self
    }

    /// The first line of the message.
    pub fn title(&self, place: &str) -> String {
        format!("{}{} [{place}]", self.name, text::truncate(&self.rest, 2 * MAX_BYTES))
    }

    /// The title in ASCII, with the first of the `places` that fits, or else the last.
    pub fn subject(&self, places: &[String]) -> String {
        let ascii = |text: &str| text.replace(|c: char| !c.is_ascii(), "?");
        let (name, rest, places) = (ascii(&self.name), ascii(&self.rest), places.iter().map(|it| ascii(it)));
        let room = |place: &str| MAX_BYTES.saturating_sub(place.len() + " []".len());
        let place = places.reduce(|last, next| if name.len() + rest.len() <= room(&last) { last } else { next });
        let place = place.unwrap_or_default();
        let name = shorten(&name, room(&place).saturating_sub(rest.len()).max(MIN_NAME_BYTES));
        format!("{} [{place}]", shorten(&(name + &rest), room(&place)))
    }
}

fn shorten(ascii: &str, max: usize) -> String {
    text::truncate(ascii, max).replace('…', "...")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::Outcome;
    use crate::scope::Job;
    use crate::{capacity, kubernetes, launches, organization, reason, volumes};

    fn subject(outcome: &Outcome) -> String {
        Headline::of(&outcome.into()).subject(&["123456789012 us-east-1".into(), "123456789012".into()])
    }

    #[test]
    fn a_subject_says_what_happened_to_what() {
        let group = "arn:aws:eks:us-east-1:123456789012:nodegroup/prod/workers/1";
        let outcome = |reason| Outcome::new(Job::Capacity, group, reason, "Would set min 1. Then more.");
        for (outcome, expected) in [
            (outcome(reason::BAD_TAG), "prod/workers has a tag with an invalid value"),
            (outcome(reason::BAD_TAG).with_headline("sleeps at 19:00"), "prod/workers sleeps at 19:00"),
            (outcome(reason::GONE), "prod/workers: Would set min 1"),
            (outcome(capacity::reason::REPAIRED).planned(), "prod/workers: Would set min 1"),
        ] {
            assert_eq!(subject(&outcome), format!("{expected} [123456789012 us-east-1]"));
        }
    }

    #[test]
    fn a_long_name_displaces_neither_what_happened_nor_the_account() {
        let subject = subject(&Outcome::new(Job::Capacity, "é\n".repeat(100), reason::BAD_TAG, ""));
        assert!(subject.ends_with("... has a tag with an invalid value [123456789012]"), "{subject}");
        assert!(subject.len() == MAX_BYTES && subject.chars().all(|c| c.is_ascii() && !c.is_control()));
    }

    #[test]
    fn each_headline_is_short_and_has_a_reason() {
        let jobs = [capacity::reason::ALL, volumes::reason::ALL, launches::reason::ALL];
        let all = [jobs, [reason::ALL, kubernetes::reason::ALL, organization::reason::ALL]].concat().concat();
        for (code, headline) in HEADLINES {
            assert!(all.iter().any(|reason| reason.code == *code) && headline.len() <= 50, "{code}");
        }
    }
}
