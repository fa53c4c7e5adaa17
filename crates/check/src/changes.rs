//! For `--changed-only`: the resources that neither the plan nor an edit of the source since a revision affects.
//!
//! An edit that Terraform ignores is often not in the resource's own block, so the comparison follows references to
//! locals, variables, module calls and data sources. Whatever cannot be compared counts as changed.

use std::collections::{HashMap, HashSet};

use hcl_edit::expr::{Expression, Traversal, TraversalOperator};
use hcl_edit::visit::{Visit, visit_expr};

use crate::source::{ModuleSource, Source, UNPARSED, VariableFile};
use crate::tfplan::path::{Call, module_key};
use crate::tfplan::{Resource, TerraformPlan};

/// The types of which a finding about another resource reads more than the id.
const FOLLOWED_TYPES: [&str; 8] = [
    "aws_autoscaling_group",
    "aws_ebs_volume",
    "aws_eks_node_group",
    "aws_instance",
    "aws_launch_configuration",
    "aws_launch_template",
    "aws_network_interface",
    "aws_subnet",
];
const META_ARGUMENTS: [&str; 5] = ["source", "version", "count", "for_each", "providers"];

/// The configuration at the revision.
pub struct Baseline {
    /// Without the downloaded modules, which differ only if their calls do.
    pub source: Source,
    /// Those that differ.
    pub variable_files: Vec<VariableFile>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Part {
    Local(String),
    /// A top-level block, by its address.
    Block(String),
    /// The same, and whether the plan changes it.
    Referenced(String),
    /// What the call of this module gives one variable.
    Input(String),
    /// What the call of this module and the calls above it say about its source and its instances.
    Call,
}

/// A part of the module at this path. The calls have no keys.
type Node = (Vec<Call>, Part);

struct Comparison<'c> {
    plan: &'c TerraformPlan<'c>,
    new: &'c Source,
    old: &'c Baseline,
    /// The blocks that have an instance that the plan changes, by module key and address.
    planned: HashSet<(String, &'c str)>,
}

/// Their addresses.
pub fn unchanged_resources(plan: &TerraformPlan, source: &Source, baseline: &Baseline) -> HashSet<String> {
    let changed = || plan.all().iter().chain(plan.destroyed()).filter(|resource| resource.is_changed());
    let planned = changed().map(|it| (module_key(&it.module), it.block.as_str())).collect();
    let comparison = Comparison { plan, new: source, old: baseline, planned };
    let (mut inspected, mut blocks) = (HashMap::new(), HashMap::new());
    let mut is_edited = |resource: &Resource| {
        let module: Vec<_> = resource.module.iter().map(|call| Call { key: None, ..call.clone() }).collect();
        let node = (module, Part::Block(resource.block.clone()));
        *blocks.entry(node).or_insert_with_key(|node| comparison.reaches_edit(node, &mut inspected))
    };
    plan.all().iter().filter(|it| !it.is_changed() && !is_edited(it)).map(|it| it.address.clone()).collect()
}

impl Comparison<'_> {
    fn reaches_edit(&self, start: &Node, inspected: &mut HashMap<Node, Option<Vec<Node>>>) -> bool {
        let (mut pending, mut seen) = (vec![start.clone()], HashSet::new());
        while let Some(node) = pending.pop() {
            let Some(next) = inspected.entry(node).or_insert_with_key(|node| self.inspect(node)) else { return true };
            pending.extend(next.iter().filter(|node| seen.insert((*node).clone())).cloned());
        }
        false
    }

    /// The module now and at the revision.
    fn versions(&self, module: &[Call]) -> Option<(&ModuleSource, &ModuleSource)> {
        let new = self.new.module(module)?;
        Some((new, if self.new.is_downloaded(module) { new } else { self.old.source.module(module)? }))
    }

    /// What the part depends on, or `None` if the part itself differs.
    fn inspect(&self, (module, part): &Node) -> Option<Vec<Node>> {
        let mut references = References { plan: self.plan, module, found: Vec::new(), has_unparsed: false };
        match part {
            Part::Referenced(address) if self.planned.contains(&(module_key(module), address)) => return None,
            Part::Referenced(address) => references.add(Part::Block(address.clone())),
            Part::Input(name) if module.is_empty() => {
                return (!self.old.variable_files.iter().any(|file| file.changes(name))).then(Vec::new);
            }
            Part::Call if module.is_empty() => {}
            Part::Input(name) => return self.inspect_call(module, |argument| argument == name),
            Part::Call => return self.inspect_call(module, |argument| META_ARGUMENTS.contains(&argument)),
            // Without its source, any part of a downloaded module may use any input.
            _ if self.new.module(module).is_none() && self.is_remote(module) => {
                return self.inspect_call(module, |_| true);
            }
            Part::Local(name) => {
                let (new, old) = self.versions(module)?;
                references.visit_expr(new.local(name).filter(|new| old.local(name) == Some(new))?);
            }
            Part::Block(address) => {
                let (new, old) = self.versions(module)?;
                let (new, old) = (new.block(address)?, old.block(address)?);
                references.visit_body(Some(&new.body).filter(|body| **body == old.body && new.ignores == old.ignores)?);
                references.add(Part::Call);
            }
        }
        references.finish()
    }

    fn is_remote(&self, module: &[Call]) -> bool {
        let source =
            |depth: usize| Some(&self.plan.module(&module[..depth])?.module_calls.get(&module[depth].name)?.source);
        (0..module.len()).filter_map(source).any(|source| !source.starts_with('.'))
    }

    fn inspect_call(&self, module: &[Call], is_wanted: impl Fn(&str) -> bool) -> Option<Vec<Node>> {
        let (call, caller) = module.split_last()?;
        if self.new.module(caller).is_none() && self.is_remote(caller) {
            return Some(vec![(caller.to_vec(), Part::Block(format!("module.{}", call.name)))]);
        }
        let (address, (new, old)) = (format!("module.{}", call.name), self.versions(caller)?);
        let (new, old) = (new.block(&address)?, old.block(&address)?);
        let [arguments, old_arguments] = [new, old].map(|block| {
            let wanted = block.body.attributes().filter(|it| is_wanted(it.key.as_str()));
            wanted.map(|it| (it.key.as_str(), &it.value)).collect::<HashMap<_, _>>()
        });
        let mut references = References { plan: self.plan, module: caller, found: Vec::new(), has_unparsed: false };
        arguments.values().for_each(|value| references.visit_expr(value));
        references.add(Part::Call);
        references.finish().filter(|_| arguments == old_arguments && new.ignores == old.ignores)
    }
}

/// Collects what expressions refer to.
struct References<'r> {
    plan: &'r TerraformPlan<'r>,
    module: &'r [Call],
    found: Vec<Node>,
    has_unparsed: bool,
}

impl References<'_> {
    fn add(&mut self, part: Part) {
        self.found.push((self.module.to_vec(), part));
    }

    fn finish(self) -> Option<Vec<Node>> {
        (!self.has_unparsed).then_some(self.found)
    }

    fn add_traversal(&mut self, traversal: &Traversal) -> Option<()> {
        let mut names = traversal.operators.iter().filter_map(|operator| match operator.value() {
            TraversalOperator::GetAttr(name) => Some(name.as_str()),
            _ => None,
        });
        match (traversal.expr.as_variable()?.as_str(), names.next()?) {
            ("local", name) => self.add(Part::Local(name.to_owned())),
            ("var", name) => {
                self.add(Part::Block(format!("variable.{name}")));
                self.add(Part::Input(name.to_owned()));
            }
            ("data", kind) => self.add(Part::Block(format!("data.{kind}.{}", names.next()?))),
            ("module", name) => {
                let child = [self.module, &[Call { name: name.to_owned(), key: None }]].concat();
                let (outputs, named) = (self.plan.module(&child)?.outputs.get().as_object()?, names.next());
                let named = named.filter(|name| outputs.contains_key(*name));
                let used = outputs.keys().filter(|output| named.is_none_or(|name| name == *output));
                self.found.extend(used.map(|output| (child.clone(), Part::Block(format!("output.{output}")))));
            }
            (kind, name) if FOLLOWED_TYPES.contains(&kind) => self.add(Part::Referenced(format!("{kind}.{name}"))),
            _ => {}
        }
        Some(())
    }
}

impl Visit for References<'_> {
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::Traversal(traversal) => self.add_traversal(traversal).unwrap_or_default(),
            Expression::Variable(name) => self.has_unparsed |= name.as_str() == UNPARSED,
            _ => {}
        }
        visit_expr(self, expression);
    }
}
