//! Reads of EC2 that a Lambda process keeps between events.
//!
//! A diagnosis needs no tag, and Auto Scaling reports every failed launch of every group. The instance types and
//! their offerings take many pages to read, and rarely change. Only a diagnosis uses these reads: a repair makes its own.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use remediator_core::scope::Scope;

use super::observe::Ec2Reads;

const TTL: SignedDuration = SignedDuration::from_hours(1);
/// Bounds a hub's memory. Each account and region has its own entry, because zone names differ between accounts.
const MAX_ENTRIES: usize = 8;

struct Entry {
    scope: Scope,
    expires_at: Timestamp,
    reads: Rc<Ec2Reads>,
}

/// Oldest first.
#[derive(Default)]
pub struct WarmCache(RefCell<VecDeque<Entry>>);

impl WarmCache {
    pub(super) fn reads(&self, scope: &Scope, now: Timestamp) -> Rc<Ec2Reads> {
        let mut entries = self.0.borrow_mut();
        entries.retain(|entry| now < entry.expires_at);
        if let Some(entry) = entries.iter().find(|entry| entry.scope == *scope) {
            entry.reads.forget_errors();
            return Rc::clone(&entry.reads);
        }
        if entries.len() == MAX_ENTRIES {
            entries.pop_front();
        }
        let reads = Rc::default();
        entries.push_back(Entry { scope: scope.clone(), expires_at: now + TTL, reads: Rc::clone(&reads) });
        reads
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_serves_one_account_and_region_until_it_expires_or_is_the_oldest_of_too_many() {
        let (cache, start) = (WarmCache::default(), Timestamp::UNIX_EPOCH);
        let reads = |account: usize, region: &str, now| {
            let scope = Scope::from_arn(&format!("arn:aws:ec2:{region}:{account:012}:x")).expect("an ARN");
            cache.reads(&scope, now)
        };
        let first = reads(0, "us-east-1", start);
        assert!(!Rc::ptr_eq(&first, &reads(0, "eu-west-1", start)));
        assert!(!Rc::ptr_eq(&first, &reads(1, "us-east-1", start)));
        assert!(Rc::ptr_eq(&first, &reads(0, "us-east-1", start + TTL / 2)));

        let second = reads(0, "us-east-1", start + TTL);
        assert!(!Rc::ptr_eq(&first, &second));
        (1..=MAX_ENTRIES).for_each(|account| drop(reads(account, "us-east-1", start + TTL)));
        assert_eq!(Rc::strong_count(&second), 1);
    }
}
