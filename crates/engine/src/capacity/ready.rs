//! Asks a cluster which nodes are Ready, once for all of its groups.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::lock::Mutex;
use remediator_core::capacity::{Group, ReadyNodes, cluster_to_ask};

use super::kubernetes::{ClusterApi, ready_instances};

type Answer = Mutex<Option<Rc<ReadyNodes>>>;

/// Each cluster has its own lock, so that an endpoint that does not answer delays no other cluster.
#[derive(Default)]
pub(super) struct ReadyCache(RefCell<BTreeMap<String, Rc<Answer>>>);

impl ReadyCache {
    /// `None` if the group is in no cluster, or its instances are not all in service.
    pub async fn of(&self, aws: &impl ClusterApi, group: &Group) -> Option<Rc<ReadyNodes>> {
        let cluster = cluster_to_ask(group)?;
        let answer = Rc::clone(self.0.borrow_mut().entry(cluster.to_owned()).or_default());
        let mut answer = answer.lock().await;
        if answer.is_none() {
            *answer = Some(Rc::new(ready_instances(aws, cluster).await.map_err(|error| error.message)));
        }
        answer.clone()
    }
}
