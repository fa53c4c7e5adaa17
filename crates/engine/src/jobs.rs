//! The only place that chooses a job's code from a [`Job`]. The CLI uses it.
//!
//! Each function calls its own job's `handle` directly, so that it links no other job's code.

use remediator_core::capacity::ScheduledGroup;
use std::rc::Rc;

use remediator_core::change::Change;
use remediator_core::event::Input;
use remediator_core::kubernetes::inventory::Cluster;
use remediator_core::scope::Job;

use crate::capacity::{self, CapacityApi};
use crate::launches::{self, LaunchesApi};
use crate::runtime::context::Context;
use crate::runtime::error::Error;
use crate::volumes::{self, ModifyApi, ScannedVolumes};

pub enum Command<'a> {
    Handle(Input),
    /// Plans a sweep, and adds what it read to the inventory.
    Scan(&'a mut ScannedResources),
    /// Says what will happen to the resource with this name, id or ARN.
    Explain(&'a str),
    Undo(&'a Change),
}

/// The resources that `scan` lists, besides its outcomes.
#[derive(Default)]
pub struct ScannedResources {
    /// An input: the clusters whose PersistentVolumes the user has supplied.
    pub cluster_files: Vec<Rc<Cluster>>,
    pub scheduled: Vec<ScheduledGroup>,
    pub volumes: ScannedVolumes,
}

/// Runs a command for the context's job. False if `Explain` names nothing that the job knows.
pub async fn dispatch(
    ctx: &Context<'_, impl CapacityApi + ModifyApi + LaunchesApi>,
    command: Command<'_>,
) -> Result<bool, Error> {
    let result = match (ctx.job, command) {
        (Job::Capacity, Command::Explain(name)) => return capacity::explain(ctx, name).await,
        (Job::Capacity, Command::Handle(input)) => capacity::handle(ctx, input).await,
        (Job::Capacity, Command::Scan(inventory)) => capacity::scan(ctx, &mut inventory.scheduled).await,
        (Job::Capacity, Command::Undo(change)) => capacity::undo(ctx, change).await,
        (Job::Volumes, Command::Explain(name)) => return volumes::explain(ctx, name).await,
        (Job::Volumes, Command::Handle(input)) => volumes::handle(ctx, input).await,
        (Job::Volumes, Command::Scan(inventory)) => {
            volumes::scan(ctx, inventory.cluster_files.clone(), &mut inventory.volumes).await
        }
        (Job::Volumes, Command::Undo(change)) => volumes::undo(ctx, change).await,
        (Job::Launches, Command::Explain(name)) => return launches::explain(ctx, name).await,
        (Job::Launches, Command::Handle(input)) => launches::handle(ctx, input).await,
        (Job::Launches, Command::Scan(_)) => launches::scan(ctx).await,
        (Job::Launches, Command::Undo(change)) => launches::undo(ctx, change).await,
    };
    result.map(|()| true)
}
