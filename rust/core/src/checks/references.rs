//! A node may read the value only of a node that it needs for correctness.

use super::Subject;
use crate::findings::{Code, Problem, Suggester, quote};
use crate::source::Place;
use crate::structure::nodes::NodeId;
use crate::structure::reach;

/// One `${{ nodes.ID.value }}`.
pub(crate) struct Mention {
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
    for mention in mentions {
        match &mention.target {
            Err(id) if subject.locate.is_broken(id) => {}
            Err(id) => {
                let help = suggester.closest(id).map_or("refer to a node that this one needs".into(), |close| {
                    format!("did you mean {}?", quote(close))
                });
                report(
                    mention,
                    format!("{} reads the value of {}, which is not a node", quote(nodes.id(mention.node)), quote(id)),
                    help,
                );
            }
            &Ok(target) if subject.locate.is_made_up(target) => {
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
        let writer = quote(nodes.id(target));
        let help = if target == mention.node {
            "a node can't read its own value".into()
        } else {
            format!("add {writer} to the `needs` of {reader}, as a correctness edge")
        };
        report(
            mention,
            format!("{reader} reads the value of {writer}, but has no path of correctness edges to it"),
            help,
        );
    }
    problems
}
