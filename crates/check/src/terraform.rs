//! Runs every check on a Terraform plan.

use std::collections::HashSet;

use crate::eval::{Config, EvalError};
use crate::findings::{Findings, Place};
use crate::node_group::DesiredOutOfBounds;
use crate::options::Options;
use crate::source::Source;
use crate::tfplan::{Resource, TerraformPlan};
use crate::{
    block_devices, desired_size, group, node_group, orphan_risk, replaced_group, scheduled_actions, tag_lint,
    template_volumes,
};

const EXAMINED_TYPES: [&str; 6] = [
    "aws_autoscaling_group",
    "aws_autoscaling_schedule",
    "aws_eks_node_group",
    "aws_instance",
    "aws_spot_instance_request",
    "aws_volume_attachment",
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CheckError {
    #[error("its configuration cannot be evaluated: {0}")]
    Eval(#[from] EvalError),
    #[error(transparent)]
    Desired(#[from] DesiredOutOfBounds),
    #[error("the source declares none of the plan's resources and modules: pass the directory in which it was planned")]
    WrongSource,
}

pub fn terraform(plan: &TerraformPlan, source: &Source, options: Options) -> Result<Findings, CheckError> {
    if !source.matches(plan) {
        return Err(CheckError::WrongSource);
    }
    let config = Config::new(plan, source);
    let attached = block_devices::Attached::find(plan);
    let tag_resources = block_devices::TagResources::find(plan);
    let (mut outcomes, rejections) = node_group::check(&config, options)?;
    let (groups, unchecked) = group::collect(&config);
    outcomes.extend(unchecked);
    outcomes.extend(desired_size::check(&config, options));
    outcomes.extend(scheduled_actions::check(&config));
    outcomes.extend(block_devices::check(&config, &attached, &tag_resources, options));
    outcomes.extend(orphan_risk::check(&config, &attached, &tag_resources));
    outcomes.extend(template_volumes::check(&config));
    outcomes.extend(replaced_group::check(&config));
    outcomes.extend(tag_lint::check(plan));
    if let Some(error) = config.error() {
        return Err(error.clone().into());
    }

    let reported: HashSet<_> = outcomes.iter().map(|outcome| &outcome.resource).collect();
    let of_type = plan.all().iter().filter(|resource| EXAMINED_TYPES.contains(&resource.kind.as_str()));
    let others = plan.all().iter().chain(plan.destroyed());
    let others = others.filter(|it| !EXAMINED_TYPES.contains(&it.kind.as_str()) && reported.contains(&it.address));
    let examined: Vec<_> = of_type.chain(others).collect();
    let places = examined.iter().filter_map(|resource| Some((resource.address.clone(), place(source, resource)?)));
    Ok(Findings { examined: examined.len(), places: places.collect(), outcomes, rejections, groups })
}

fn place(source: &Source, resource: &Resource) -> Option<Place> {
    source.enclosing(resource).next()?;
    let ignores = source.enclosing(resource).flat_map(|(block, _)| block.ignores.clone()).collect();
    Some(Place { location: source.location(resource), ignores })
}
