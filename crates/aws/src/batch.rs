//! Merges reads of one kind that are made at the same time into one call.
//!
//! A request joins only a call that has not been sent yet, so its reply is never older than the request.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::Shared;
use tokio::sync::{Mutex, oneshot};
use tokio::task::yield_now;
use tokio::time::timeout;

/// Below DynamoDB's limit of 100 items for one call, and EC2's limit of 200 values for one filter.
const MAX_REQUESTS: usize = 25;
/// Requests are collected while an earlier call is in progress, but a call that hangs delays them only this long.
const MAX_WAIT: Duration = Duration::from_millis(100);

pub(crate) struct Batcher<Q, R> {
    /// The batch that still takes requests. Its first request owns it, and makes the call.
    open: RefCell<Weak<Batch<Q, R>>>,
    call_in_progress: Mutex<()>,
}

struct Batch<Q, R> {
    requests: RefCell<Vec<Q>>,
    replies: Replies<R>,
}

type Replies<R> = Shared<oneshot::Receiver<Rc<[R]>>>;

impl<Q, R> Default for Batcher<Q, R> {
    fn default() -> Self {
        Self { open: RefCell::default(), call_in_progress: Mutex::default() }
    }
}

impl<Q: Clone, R: Clone> Batcher<Q, R> {
    /// `send` returns one reply for each request, in order. A request must be safe to repeat.
    pub(crate) async fn submit(&self, request: Q, send: impl AsyncFnOnce(Vec<Q>) -> Vec<R>) -> R {
        while let Some((index, replies)) = self.join_open_batch(&request) {
            // An error means that the first request was cancelled.
            if let Ok(replies) = replies.await {
                return replies[index].clone();
            }
        }
        let (sender, receiver) = oneshot::channel();
        let batch = Rc::new(Batch { requests: RefCell::new(vec![request]), replies: receiver.shared() });
        self.open.replace(Rc::downgrade(&batch));
        let _in_progress = timeout(MAX_WAIT, self.call_in_progress.lock()).await;
        yield_now().await;
        let requests = batch.requests.take();
        drop(batch);

        let replies: Rc<[R]> = Box::pin(send(requests)).await.into();
        // This fails if no other request is waiting.
        drop(sender.send(Rc::clone(&replies)));
        replies[0].clone()
    }

    fn join_open_batch(&self, request: &Q) -> Option<(usize, Replies<R>)> {
        let batch = self.open.borrow().upgrade().filter(|batch| batch.requests.borrow().len() < MAX_REQUESTS)?;
        let mut requests = batch.requests.borrow_mut();
        requests.push(request.clone());
        Some((requests.len() - 1, batch.replies.clone()))
    }
}

/// The reply to each key, from one read of all of them.
pub(crate) fn replies_by_key<K: PartialEq, T: Clone, E: Clone>(
    keys: &[K],
    found: &Result<Vec<T>, E>,
    key_of: impl Fn(&T) -> &K,
) -> Vec<Result<Option<T>, E>> {
    let reply = |key| Ok(found.as_ref().map_err(E::clone)?.iter().find(|item| key_of(item) == key).cloned());
    keys.iter().map(reply).collect()
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use futures_util::future::join_all;

    use super::*;

    /// Doubles each number, and records the calls. A call with 0 never ends.
    #[derive(Default)]
    struct Doubler {
        batcher: Batcher<usize, usize>,
        calls: RefCell<Vec<Vec<usize>>>,
    }

    impl Doubler {
        async fn double(&self, number: usize) -> usize {
            let send = async |numbers: Vec<usize>| {
                self.calls.borrow_mut().push(numbers.clone());
                if numbers.contains(&0) {
                    pending::<()>().await;
                }
                numbers.iter().map(|number| number * 2).collect()
            };
            self.batcher.submit(number, send).await
        }
    }

    #[tokio::test]
    async fn concurrent_requests_share_calls_and_each_gets_its_own_reply() {
        let doubler = Doubler::default();
        let replies = join_all((1..=30).map(|number| doubler.double(number))).await;
        assert_eq!(replies, Vec::from_iter((2..=60).step_by(2)));
        assert_eq!(doubler.calls.take(), [Vec::from_iter(1..=25), Vec::from_iter(26..=30)]);
    }

    #[tokio::test]
    async fn a_later_request_neither_joins_a_call_that_was_sent_nor_waits_for_its_end() {
        let doubler = Doubler::default();
        let later = async {
            while doubler.calls.borrow().is_empty() {
                yield_now().await;
            }
            doubler.double(4).await
        };
        let reply = tokio::select! { reply = doubler.double(0) => reply, reply = later => reply };
        assert_eq!((reply, doubler.calls.take()), (8, vec![vec![0], vec![4]]));
    }

    #[tokio::test]
    async fn the_other_requests_are_sent_if_the_first_is_cancelled() {
        let doubler = Doubler::default();
        let (mut first, mut second) = (Box::pin(doubler.double(1)), Box::pin(doubler.double(2)));
        assert_eq!((first.as_mut().now_or_never(), second.as_mut().now_or_never()), (None, None));
        drop(first);
        assert_eq!((second.await, doubler.calls.take()), (4, vec![vec![2]]));
    }
}
