//! A node may read the value or the outputs only of a node that it needs for correctness.

use super::Subject;
use crate::findings::{Code, Problem, Suggester, quote};
use crate::source::Place;
use crate::structure::nodes::NodeId;
use crate::structure::reach;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mentioned {
    Value,
    /// One item in the list of a matrix's values.
    CopyValue,
    Outputs,
    /// In `defaults`, which are read before the nodes are.
    UnfilledOutputs,
}

impl Mentioned {
    fn noun(self) -> &'static str {
        if matches!(self, Self::Value | Self::CopyValue) { "value" } else { "outputs" }
    }
}

/// One node that a `${{ nodes... }}` names.
pub(crate) struct Mention {
    pub of: Mentioned,
    pub node: NodeId,
    pub place: Place,
    /// Or else the unknown id.
    pub target: Result<NodeId, Box<str>>,
}

pub(super) fn check(subject: &Subject, mentions: &[Mention]) -> Vec<Problem> {
    let nodes = subject.nodes;
    let mut problems = Vec::new();
    let mut report = |mention: &Mention, message: String, help: String| {
        let problem = Problem::new(Code::UnresolvedReference, message).at(mention.place).help(help);
        problems.push(subject.locate.with_uses(
            mention.node,
            problem.about([mention.node].into_iter().chain(mention.target.clone()).map(|node| nodes.id(node))),
        ));
    };
    let mut suggester = Suggester::new(&nodes.ids);
    let mut asked = Vec::new();
    let mut pairs = Vec::new();
    // In a canonical form or a derived graph, only the ids tell a matrix.
    let is_several = |node| {
        subject.locate.is_made_up(node) || nodes.definition(node).is_barrier() && nodes.needs_own_part(node, &['['])
    };
    for mention in mentions {
        match &mention.target {
            _ if mention.of == Mentioned::UnfilledOutputs => {
                report(mention, "`defaults` can't refer to outputs".into(), "give the key on each node".into());
            }
            Err(id) if subject.locate.is_broken(id) => {}
            Err(id) => {
                let help = suggester.closest(id).map_or("refer to a node that this one needs".into(), |close| {
                    format!("did you mean {}?", quote(close))
                });
                report(
                    mention,
                    format!(
                        "{} reads the {} of {}, which is not a node",
                        quote(nodes.id(mention.node)),
                        mention.of.noun(),
                        quote(id)
                    ),
                    help,
                );
            }
            &Ok(target) if mention.of != Mentioned::Outputs && is_several(target) => {
                let example = nodes
                    .needs
                    .row(target)
                    .last()
                    .map_or(String::new(), |&member| format!(", such as {}", quote(nodes.id(member))));
                report(
                    mention,
                    format!("{} stands for several nodes, and has no value of its own", quote(nodes.id(target))),
                    format!("refer to one of them{example}"),
                );
            }
            &Ok(target) if mention.of == Mentioned::Outputs && target == mention.node => {}
            Ok(_) if !subject.is_certain(mention.node) => {}
            &Ok(target) => {
                asked.push(mention);
                pairs.push((target, mention.node));
            }
        }
    }
    let answers = reach::correctness_paths(nodes, subject.order, &pairs);
    for ((mention, (target, _)), _) in asked.into_iter().zip(pairs).zip(answers).filter(|(_, has_path)| !has_path) {
        let reader = quote(nodes.id(mention.node));
        let noun = mention.of.noun();
        // The copies of a matrix share one finding.
        let id = nodes.id(target);
        let matrix = id.rmatch_indices('[').find_map(|(end, _)| nodes.find(&id[..end]));
        let writer = quote(nodes.id(matrix.filter(|_| mention.of == Mentioned::CopyValue).unwrap_or(target)));
        let help = if target == mention.node {
            "a node can't read its own value".into()
        } else {
            format!("add {writer} to the `needs` of {reader}, as a correctness edge")
        };
        report(
            mention,
            format!("{reader} reads the {noun} of {writer}, but has no path of correctness edges to it"),
            help,
        );
    }
    problems
}
