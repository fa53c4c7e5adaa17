//! Reads from CloudTrail what was done to the volumes of a batch and to their instances.
//!
//! A lookup by resource costs at least one call for each resource. A lookup by event name covers all of them, but its
//! cost grows with the account's traffic. So the names are tried first, and only while that is the cheaper way.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use remediator_core::event::CloudTrailEvent;
use remediator_core::volumes::orphans::audit::{ATTACHMENT_CALLS, AuditLog, AuditRequest, AuditWindow, TAG_CALLS};

use crate::{AwsError, Context, Error, ErrorKind, LookupAttribute, Page, Platform};

/// CloudTrail returns the newest records first, so an unfinished reading proves nothing. A span of one resource that
/// has more pages than this is shortened, and its oldest part is read first.
const MAX_PAGES_PER_SPAN: usize = 10;
/// One resource with a very long history must leave time for the others. The next sweep continues with it.
const MAX_PAGES_PER_RESOURCE: usize = 60;
const SECOND: SignedDuration = SignedDuration::from_secs(1);

/// An error of one resource is reported, and leaves its volume without a complete window. A denial fails the batch.
pub(super) async fn read(ctx: &Context<'_, impl Platform>, requests: &[AuditRequest]) -> Result<AuditLog, Error> {
    let read_at = ctx.now();
    // The other half of the time is for the snapshots and deletions.
    let stop_at = ctx.time_left().map(|left| read_at + left / 2);
    let mut reader = Reader { ctx, read_at, stop_at, log: AuditLog::default() };

    let mut instance_spans = BTreeMap::<&str, Span>::new();
    for request in requests {
        for (id, from, until) in &request.instances {
            let span = Span { from: *from, to: read_at.min(*until) };
            instance_spans.entry(id.as_str()).and_modify(|other| *other = other.union(span)).or_insert(span);
        }
    }
    let is_complete = match reader.read_by_event_name(requests, &instance_spans).await {
        Err(error) if error.kind == ErrorKind::AccessDenied => return Err(error.into()),
        read => read.unwrap_or(false),
    };

    // For each instance that has been read, the time up to which its history is complete.
    let mut instances_until = BTreeMap::new();
    for AuditRequest { volume, from, tags_from, instances } in requests {
        let mut until = read_at;
        if !is_complete {
            let arn = volume.arn(&ctx.scope);
            until =
                reader.read_by_resource(volume.as_str(), Span { from: *from, to: read_at }, *tags_from, &arn).await?;
            for id in instances.iter().map(|(id, ..)| id.as_str()) {
                let span = instance_spans[id];
                if !instances_until.contains_key(id) {
                    instances_until.insert(id, reader.read_by_resource(id, span, span.from, &arn).await?);
                }
                until = if instances_until[id] < span.to { until.min(instances_until[id]) } else { until };
            }
        }
        reader.log.windows.insert(volume.clone(), AuditWindow { from: *from, until, read_at });
    }
    Ok(reader.log)
}

#[derive(Clone, Copy)]
struct Span {
    from: Timestamp,
    to: Timestamp,
}

impl Span {
    fn union(self, other: Self) -> Self {
        Self { from: self.from.min(other.from), to: self.to.max(other.to) }
    }

    /// How much of the span a reading has covered when it has reached the end of this page.
    fn covered_by(self, page: &Page<CloudTrailEvent>) -> SignedDuration {
        page.items.last().map_or(SECOND, |oldest| self.to.duration_since(oldest.event_time).max(SECOND))
    }
}

struct Reader<'a, 'c, P> {
    ctx: &'a Context<'c, P>,
    /// When the reading began.
    read_at: Timestamp,
    stop_at: Option<Timestamp>,
    log: AuditLog,
}

impl<P: Platform> Reader<'_, '_, P> {
    /// Whether the account's whole history was read. It is not if that takes more calls than there are resources, or
    /// if a record does not say which resource it is about.
    async fn read_by_event_name(
        &mut self,
        requests: &[AuditRequest],
        instances: &BTreeMap<&str, Span>,
    ) -> Result<bool, AwsError> {
        let since = |from: fn(&AuditRequest) -> Timestamp| {
            Some(Span { from: requests.iter().map(from).min()?, to: self.read_at })
        };
        let spans = [
            (ATTACHMENT_CALLS, since(|it| it.from)),
            (TAG_CALLS, since(|it| it.tags_from).map(|span| instances.values().copied().fold(span, Span::union))),
        ];
        let lookups: Vec<_> = spans.iter().flat_map(|(names, span)| names.iter().zip(span.iter().cycle())).collect();
        let ids = requests.iter().map(|request| request.volume.as_str()).chain(instances.keys().copied());
        let wanted: BTreeSet<_> = ids.collect();
        if wanted.len() <= lookups.len() {
            return Ok(false);
        }
        let mut calls = 0;
        for (name, span) in lookups {
            let mut token = None;
            for pages in 1.. {
                if calls == wanted.len() || self.is_late() {
                    return Ok(false);
                }
                calls += 1;
                let page = self.page(LookupAttribute::EventName(name), *span, token).await?;
                if page.items.iter().any(|call| self.log.add(call, |id| wanted.contains(id)).is_err()) {
                    return Ok(false);
                }
                let parts = span.to.duration_since(span.from).div_duration_f64(span.covered_by(&page));
                token = page.next;
                if token.is_none() {
                    break;
                }
                // Traffic comes in bursts, so the estimate is trusted only after a quarter of the calls.
                if calls * 4 >= wanted.len() && parts * f64::from(pages) > wanted.len() as f64 {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The time up to which the resource's history was read. An error is reported under `arn`. The reading begins
    /// at the earlier time `wanted_from` if all of that takes few pages.
    async fn read_by_resource(
        &mut self,
        id: &str,
        whole: Span,
        wanted_from: Timestamp,
        arn: &str,
    ) -> Result<Timestamp, Error> {
        let (mut span, mut token, mut pages) = (Span { from: wanted_from, ..whole }, None, 0);
        for _ in 0..MAX_PAGES_PER_RESOURCE {
            if self.is_late() {
                break;
            }
            let page = match self.page(LookupAttribute::ResourceName(id), span, token).await {
                Ok(page) => page,
                Err(error) if error.kind == ErrorKind::AccessDenied => return Err(error.into()),
                Err(error) => {
                    self.ctx.report_error(arn, error.into()).await;
                    break;
                }
            };
            page.items.iter().for_each(|call| self.log.add_for_resource(call, id));
            let (covered, length) = (span.covered_by(&page), span.to.duration_since(span.from));
            (span, token, pages) = match page.next {
                None if span.to == whole.to => return Ok(whole.to),
                None => {
                    let next_length = if pages < MAX_PAGES_PER_SPAN / 4 { length * 2 } else { length };
                    (Span { from: span.to, to: whole.to.min(span.to + next_length) }, None, 0)
                }
                Some(_) if pages + 1 == MAX_PAGES_PER_SPAN && span.from < whole.from => (whole, None, 0),
                Some(_) if pages + 1 == MAX_PAGES_PER_SPAN && length > SECOND * 60 => {
                    (Span { to: span.from + (covered / 2).max(SECOND * 30), ..span }, None, 0)
                }
                next => (span, next, pages + 1),
            };
        }
        // A span of no length that was not read must not count as complete.
        Ok(span.from.min(whole.to - SECOND))
    }

    async fn page(
        &self,
        attribute: LookupAttribute<'_>,
        span: Span,
        token: Option<String>,
    ) -> Result<Page<CloudTrailEvent>, AwsError> {
        // A span that reaches the present has no end, so that a call made during the reading is seen too.
        let to = Some(span.to).filter(|to| *to < self.read_at);
        // CloudTrail's times are whole seconds, and it refuses a span of no length.
        self.ctx.aws.lookup_events_page(attribute, span.from - SECOND, to, token).await
    }

    fn is_late(&self) -> bool {
        self.stop_at.is_some_and(|stop_at| self.ctx.now() >= stop_at)
    }
}
