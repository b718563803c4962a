//! What each node is to an audit, whether it is native or imported.

use std::sync::Arc;

use crate::draft::Draft;
use crate::graph::Graph;
use crate::imported::{Details, Gap, Imported};
use crate::language::edge::Trigger;
use crate::language::schema::Field;
use crate::structure::nodes::{NodeId, Nodes};

/// Why no edge into a node is ever offered for relaxing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    Effect,
    Environment,
    WritePermissions,
    Secrets,
    Publishes,
    Collector,
    AfterFailure,
}

impl Protection {
    pub fn name(self) -> &'static str {
        ["effect", "environment", "write_permissions", "secrets", "publishes", "collector", "after_failure"]
            [self as usize]
    }

    /// What is said of the node.
    pub fn phrase(self) -> &'static str {
        [
            "is an effect",
            "deploys to an environment",
            "has write permissions",
            "has secrets",
            "publishes or deploys",
            "only collects results",
            "also runs after a failure",
        ][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Role {
    pub protection: Option<Protection>,
    /// A barrier that only stands for the nodes that it needs.
    pub is_hollow: bool,
    /// It does not run every time.
    pub is_conditional: bool,
    /// Its failure stops nothing.
    pub may_fail: bool,
    /// Itself, or one that it stands for, if that changes what no declaration shows.
    pub changer: Option<NodeId>,
    /// Itself or a job above it, if that may leave something unseen for later jobs.
    unseen_source: Option<NodeId>,
    /// Itself, or one that it stands for, if that has outputs.
    writer: Option<NodeId>,
    /// A protected node downstream of it.
    pub ward: Option<NodeId>,
}

#[derive(Debug)]
pub(crate) struct Roles {
    roles: Vec<Role>,
    imported: Option<Arc<Imported>>,
}

impl Roles {
    pub fn new(graph: &Graph, draft: Option<&Draft>) -> Self {
        let nodes = &**graph.nodes();
        let imported = draft.and_then(|draft| draft.imported.clone());
        let mut roles = vec![Role::default(); nodes.len()];
        for &node in graph.order() {
            let mut role = match &imported {
                Some(imported) => foreign(imported.details(node), node),
                None => native(nodes, node),
            };
            for (parent, terms) in nodes.edges(node) {
                let above = roles[parent as usize];
                role.is_conditional |= terms.is_conditional();
                // What needs a node that may be skipped is skipped with it, unless it has a trigger.
                role.is_conditional |= above.is_conditional
                    && imported.is_none()
                    && terms.is_correctness()
                    && !nodes.definition(node).has(Field::Trigger);
                role.unseen_source = role.unseen_source.or(above.unseen_source);
                if role.is_hollow {
                    role.changer = role.changer.or(above.changer);
                    role.writer = role.writer.or(above.writer);
                }
            }
            roles[node as usize] = role;
        }
        for &node in graph.order().iter().rev() {
            let role = roles[node as usize];
            if let Some(ward) = role.protection.map(|_| node).or(role.ward) {
                for &parent in nodes.needs.row(node) {
                    roles[parent as usize].ward.get_or_insert(ward);
                }
            }
        }
        Self { roles, imported }
    }

    #[inline]
    pub fn of(&self, node: NodeId) -> &Role {
        &self.roles[node as usize]
    }

    /// What the importer knows of a node. Nothing in a graph file.
    pub fn details(&self, node: NodeId) -> Option<&Details> {
        Some(self.imported.as_ref()?.details(node))
    }

    /// Whether an edge without evidence is a dependency that no file of its member uses.
    pub fn knows_uses(&self) -> bool {
        self.imported.as_ref().is_some_and(|imported| imported.knows_uses)
    }

    /// What was not understood at the ends of an edge, each with its node.
    pub fn gaps(&self, from: NodeId, to: NodeId) -> impl Iterator<Item = (NodeId, &Gap)> {
        [to, from].into_iter().flat_map(|node| {
            let gaps = self.details(node).map_or(&[][..], |details| &details.gaps);
            gaps.iter().map(move |gap| (node, gap))
        })
    }

    /// A job above `from` that may leave something unseen, and that `to` may wait for through `from` alone.
    pub fn unseen_source_behind(&self, nodes: &Nodes, from: NodeId, to: NodeId) -> Option<NodeId> {
        self.of(from).unseen_source?;
        let other_way = |parent: NodeId| nodes.edge(parent, to).is_some();
        let mut parents = nodes.needs.row(from).iter();
        parents.find_map(|&parent| self.of(parent).unseen_source.filter(|_| !other_way(parent)))
    }

    pub fn writer(&self, node: NodeId) -> Option<NodeId> {
        self.of(node).writer
    }
}

fn native(nodes: &Nodes, node: NodeId) -> Role {
    let definition = nodes.definition(node);
    let is_hollow = nodes.is_hollow(node);
    let is_installer = definition.has(Field::Inputs) && definition.json(Field::Cache) == Some("false");
    let protections = [
        (definition.has(Field::Effect), Protection::Effect),
        (definition.has(Field::Secrets), Protection::Secrets),
        (is_hollow, Protection::Collector),
    ];
    Role {
        protection: first(protections),
        is_hollow,
        changer: (definition.has(Field::Effect) || is_installer).then_some(node),
        writer: definition.has(Field::Outputs).then_some(node),
        ..Role::default()
    }
}

fn foreign(details: &Details, node: NodeId) -> Role {
    let protections = [
        (details.has_environment, Protection::Environment),
        (details.has_write_permissions, Protection::WritePermissions),
        (details.has_secrets, Protection::Secrets),
        (details.publishes, Protection::Publishes),
        (details.only_collects, Protection::Collector),
        (details.trigger == Trigger::AllDone, Protection::AfterFailure),
    ];
    let changes = details.has_environment || details.has_write_permissions || details.publishes;
    let is_hinted = details.hints.acts.is_some() || details.hints.prepares.is_some();
    Role {
        protection: first(protections),
        is_conditional: details.is_conditional,
        may_fail: details.may_fail,
        changer: changes.then_some(node),
        unseen_source: (changes || is_hinted || !details.gaps.is_empty()).then_some(node),
        ..Role::default()
    }
}

fn first(protections: impl IntoIterator<Item = (bool, Protection)>) -> Option<Protection> {
    protections.into_iter().find(|entry| entry.0).map(|entry| entry.1)
}
