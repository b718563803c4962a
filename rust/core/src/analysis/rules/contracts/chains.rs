//! The contracts that look at chains of imports: `forbidden`, `layers` and `independence`.

use super::super::forbidden::Ban;
use super::graph::{self, is_in, packages_above};
use super::{Check, Step};
use crate::findings::{Code, Problem, quote};
use crate::imported::contract::{Layer, Written};
use crate::plumbing::table::Set;
use crate::structure::nodes::{NodeId, Nodes};

const NO_GROUP: u32 = u32::MAX;

/// Modules that may not reach others.
struct Separation {
    sources: Vec<NodeId>,
    targets: Vec<NodeId>,
    /// By node, the package of the contract's that it lies in. A chain from one back to the same is allowed.
    /// Empty if no source is a target.
    groups: Vec<u32>,
}

impl Separation {
    fn new(sources: impl Iterator<Item = NodeId>, targets: impl Iterator<Item = NodeId>) -> Self {
        let sorted = |nodes: &mut dyn Iterator<Item = NodeId>| {
            let mut nodes: Vec<NodeId> = nodes.collect();
            nodes.sort_unstable();
            nodes.dedup();
            nodes
        };
        Self { sources: sorted(&mut { sources }), targets: sorted(&mut { targets }), groups: Vec::new() }
    }

    /// Between packages, of which none lies inside one on the other side.
    fn of_packages(nodes: &Nodes, sources: &[NodeId], targets: &[NodeId]) -> Self {
        let groups = groups(nodes, sources.iter().chain(targets));
        Self { groups, ..Self::new(members(nodes, sources), members(nodes, targets)) }
    }
}

fn members(nodes: &Nodes, packages: &[NodeId]) -> impl Iterator<Item = NodeId> {
    packages.iter().flat_map(|&package| graph::whole(nodes, package))
}

fn groups<'p>(nodes: &Nodes, packages: impl Iterator<Item = &'p NodeId>) -> Vec<u32> {
    let mut groups = vec![NO_GROUP; nodes.len()];
    for &package in packages {
        graph::whole(nodes, package).for_each(|module| groups[module as usize] = package);
    }
    groups
}

/// Those of the sorted `packages` that a module lies inside.
fn around(nodes: &Nodes, module: NodeId, packages: &[NodeId]) -> impl Iterator<Item = NodeId> {
    let above = packages_above(nodes.ids.get(module)).filter_map(|package| nodes.find(package));
    above.filter(|package| packages.binary_search(package).is_ok())
}

impl Check<'_, '_> {
    fn report_chains(&mut self, separations: Vec<(Separation, &(dyn Fn(NodeId) -> bool + Sync))>, help: &str) {
        let ending = self.ending();
        let help = self.help(help);
        let mut excuses = self.ledger.excuses(self.subject, self.charge());
        for (separation, is_passable) in separations {
            let ban = Ban {
                draft: self.subject.draft,
                sources: &separation.sources,
                targets: &separation.targets,
                is_passable,
                groups: &separation.groups,
                is_exempt: &self.is_exempt,
                counts_dev: true,
            };
            self.problems.extend(ban.problems(&mut |link| excuses.cover(link), &ending, &help));
        }
    }

    pub(super) fn forbidden(
        &mut self,
        sources: &[Written],
        forbidden: &[Written],
        allows_indirect: bool,
        as_packages: bool,
    ) -> Step {
        let nodes = self.nodes();
        let sources = self.find_all(sources)?;
        let targets = self.forbidden_modules(forbidden)?;
        let separations = if as_packages {
            package_separations(nodes, &sources, &targets)
        } else {
            vec![Separation::new(sources.into_iter(), targets.into_iter())]
        };
        let is_passable: &(dyn Fn(NodeId) -> bool + Sync) = &|_| !allows_indirect;
        let help = "remove the import, or move what is needed to a module that is allowed";
        self.report_chains(separations.into_iter().map(|separation| (separation, is_passable)).collect(), help);
        Ok(())
    }

    /// An external package that nothing imports is no node, and no fault.
    fn forbidden_modules(&self, names: &[Written]) -> Step<Vec<NodeId>> {
        let mut present = Vec::new();
        for name in names {
            let is_own = self.contracts.root_packages.iter().any(|root| is_in(&name.text, &root.text));
            if is_own || name.text.contains('*') {
                present.push(name.clone());
            } else if !self.contracts.includes_external_packages {
                let help = "add `include_external_packages = true` beside `root_package`";
                return Err(self.refusal(Code::InvalidValue, name, "is in no root package", help));
            } else if name.text.contains('.') {
                let help = "name the whole package";
                return Err(self.refusal(Code::InvalidValue, name, "lies inside an external package", help));
            } else if self.nodes().find(&name.text).is_some() {
                present.push(name.clone());
            }
        }
        self.find_all(&present)
    }

    pub(super) fn independence(&mut self, modules: &[Written]) -> Step {
        let nodes = self.nodes();
        let packages = self.find_all(modules)?;
        if let Some(&inner) = packages.iter().find(|&&module| around(nodes, module, &packages).next().is_some()) {
            let name = Written { text: nodes.id(inner).into(), place: modules[0].place };
            let help = "name only one of the two";
            return Err(self.refusal(Code::InvalidValue, &name, "lies inside another of the `modules`", help));
        }
        let is_in_none = groups(nodes, packages.iter());
        let is_passable = |node: NodeId| is_in_none[node as usize] == NO_GROUP;
        let help = "these modules may not import each other: move what they share to a module of its own";
        self.report_chains(vec![(Separation::of_packages(nodes, &packages, &packages), &is_passable)], help);
        Ok(())
    }

    pub(super) fn layers(&mut self, layers: &[Layer], containers: &[Written], exhaustive: Option<&[Written]>) -> Step {
        if containers.is_empty() {
            return self.layers_in("", layers);
        }
        for container in self.find_all(containers)? {
            self.layers_in(&format!("{}.", self.nodes().id(container)), layers)?;
            if let Some(ignored) = exhaustive {
                self.report_undeclared(container, layers, ignored);
            }
        }
        Ok(())
    }

    fn layers_in(&mut self, prefix: &str, layers: &[Layer]) -> Step {
        let nodes = self.nodes();
        let mut above = Vec::new();
        let mut separations = Vec::new();
        for layer in layers {
            let mut packages = Vec::new();
            for (name, is_optional) in &layer.modules {
                let name = Written { text: format!("{prefix}{}", name.text), place: name.place };
                match nodes.find(&name.text) {
                    Some(package) => packages.push(package),
                    None if *is_optional => {}
                    None => return Err(self.missing(&name)),
                }
            }
            if layer.is_independent && packages.len() > 1 {
                separations.push(Separation::of_packages(nodes, &packages, &packages));
            }
            separations.push(Separation::new(members(nodes, &packages), members(nodes, &above)));
            above.append(&mut packages);
        }
        let layered: Set<NodeId> = members(nodes, &above).collect();
        let is_passable: &(dyn Fn(NodeId) -> bool + Sync) = &|node| !layered.contains(&node);
        let help = "a layer may import only those below it: remove the import, or move what is needed down";
        self.report_chains(separations.into_iter().map(|separation| (separation, is_passable)).collect(), help);
        Ok(())
    }

    fn report_undeclared(&mut self, container: NodeId, layers: &[Layer], ignored: &[Written]) {
        let nodes = self.nodes();
        let declared = || layers.iter().flat_map(|layer| &layer.modules).map(|(name, _)| name).chain(ignored);
        for child in graph::children(nodes, container) {
            let id = nodes.id(child);
            let is_declared = declared().any(|name| id.rsplit('.').next() == Some(&name.text));
            if !is_declared && !self.ledger.cover(self.subject, self.charge(), id, "-") {
                let problem =
                    Problem::new(Code::ForbiddenEdge, format!("{} is in no layer{}", quote(id), self.ending()));
                let help = self.help("add it to the contract's `layers`, or to `exhaustive_ignores`");
                self.problems.push(problem.at(self.draft().node_places[child as usize]).about([id]).help(help));
            }
        }
    }
}

/// Where a source and a forbidden package lie one inside the other, the inner one is no part of the outer.
fn package_separations(nodes: &Nodes, sources: &[NodeId], targets: &[NodeId]) -> Vec<Separation> {
    let mut separations = Vec::new();
    let mut nested = Set::default();
    for &target in targets {
        for source in around(nodes, target, sources) {
            nested.insert(source);
            let is_outer = |&module: &NodeId| !is_in(nodes.ids.get(module), nodes.ids.get(target));
            separations
                .push(Separation::new(graph::whole(nodes, source).filter(is_outer), graph::whole(nodes, target)));
        }
    }
    let is_nested = |&source: &NodeId| nested.contains(&source) || around(nodes, source, targets).next().is_some();
    let (nested, apart): (Vec<NodeId>, Vec<NodeId>) = sources.iter().partition(|source| is_nested(source));
    for source in nested {
        let is_outer = |&module: &NodeId| !is_in(nodes.ids.get(module), nodes.ids.get(source));
        separations.push(Separation::new(graph::whole(nodes, source), members(nodes, targets).filter(is_outer)));
    }
    separations.push(Separation::of_packages(nodes, &apart, targets));
    separations
}
