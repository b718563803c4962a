//! The contracts that look at single imports: `protected` and `private_modules`.

use super::graph::{self, is_in, packages_above};
use super::{Check, Link, Step};
use crate::imported::contract::Written;
use crate::plumbing::table::Set;
use crate::structure::nodes::{NodeId, Nodes};

fn links_into(nodes: &Nodes, dependency: NodeId) -> impl Iterator<Item = Link> {
    let link = move |&dependent| Some(Link { edge: nodes.edge(dependency, dependent)?, dependent, dependency });
    nodes.dependents().row(dependency).iter().filter_map(link)
}

fn is_private(name: &str) -> bool {
    name.starts_with('_') && !(name.starts_with("__") && name.ends_with("__"))
}

/// The package around the innermost private name in a module's, if it has one.
fn home_of(module: &str) -> Option<&str> {
    let splits = [module].into_iter().chain(packages_above(module)).filter_map(|name| name.rsplit_once('.'));
    splits.filter(|(_, last)| is_private(last)).map(|(package, _)| package).next()
}

impl Check<'_, '_> {
    pub(super) fn protected(&mut self, protected: &[Written], allowed: &[Written], as_packages: bool) -> Step {
        let nodes = self.nodes();
        let members = |module| graph::whole(nodes, module).take(if as_packages { usize::MAX } else { 1 });
        let allowed = if as_packages {
            self.find_all(allowed)?
        } else {
            allowed.iter().flat_map(|name| graph::matching(nodes, &name.text)).collect()
        };
        let allowed: Set<NodeId> = allowed.into_iter().flat_map(members).collect();
        let mut imports = Vec::new();
        for module in self.find_all(protected)? {
            let is_inside = |node| node == module || as_packages && is_in(nodes.ids.get(node), nodes.ids.get(module));
            let entering = members(module).flat_map(|member| links_into(nodes, member));
            imports.extend(entering.filter(|link| !is_inside(link.dependent) && !allowed.contains(&link.dependent)));
        }
        self.report_imports(imports, "only the contract's `allowed_importers` may import it: go through one of them");
        Ok(())
    }

    pub(super) fn private_modules(&mut self, packages: &[Written]) -> Step {
        let nodes = self.nodes();
        let packages = self.find_each(if packages.is_empty() { &self.contracts.root_packages } else { packages })?;
        let mut imports = Vec::new();
        for module in packages.into_iter().flat_map(|package| graph::whole(nodes, package)) {
            if let Some(home) = home_of(nodes.ids.get(module)) {
                imports.extend(links_into(nodes, module).filter(|link| !is_in(nodes.ids.get(link.dependent), home)));
            }
        }
        self.report_imports(imports, "a private module is for its own package: import what that package offers");
        Ok(())
    }
}
