//! A node group can be named by a unique prefix, because Terraform modules add a generated suffix to its name.

use std::collections::BTreeSet;

use anyhow::bail;
use remediator_core::capacity::GroupId;
use remediator_core::text::join_and;
use remediator_engine::capacity::CapacityApi;

use crate::account::Session;

/// The cluster of a name that has the form `CLUSTER/PREFIX`.
pub fn cluster(name: &str) -> Option<&str> {
    let (cluster, prefix) = name.split_once('/')?;
    GroupId::nodegroup(cluster, prefix).map(|_| cluster)
}

/// The one of these `CLUSTER/GROUP` names that `name` is a prefix of. `None` if `name` is itself one of them.
pub fn unique(name: &str, groups: impl IntoIterator<Item = String>) -> anyhow::Result<Option<String>> {
    let mut matches: BTreeSet<_> = groups.into_iter().filter(|group| group.starts_with(name)).collect();
    match matches.len() {
        _ if matches.contains(name) => Ok(None),
        0 | 1 => Ok(matches.pop_first()),
        _ => bail!("{name:?} is the start of {}; give more of the name", join_and(matches)),
    }
}

/// The full name of the existing node group that `name` is a prefix of, or else `name`.
pub async fn complete(session: &Session, name: &str) -> anyhow::Result<String> {
    let Some(cluster) = cluster(name) else { return Ok(name.to_owned()) };
    // A full name needs no listing, so the command goes on if the cluster cannot be listed.
    let groups = session.aws.nodegroups(cluster).await.unwrap_or_default();
    let Some(full) = unique(name, groups.iter().map(|group| format!("{cluster}/{group}")))? else {
        return Ok(name.to_owned());
    };
    // The name of an Auto Scaling group can have the same form, and a full name wins.
    Ok(if session.aws.asgs(Some(&name.into())).await.is_ok_and(|asgs| !asgs.is_empty()) {
        name.to_owned()
    } else {
        full
    })
}
