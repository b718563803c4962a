//! Each `when` is a real choice, and no node needs two choices that exclude each other.

use std::rc::Rc;

use super::Subject;
use crate::findings::{Code, Problem, did_you_mean, quote, quote_all};
use crate::language::edge::{Terms, Trigger, When};
use crate::language::schema::Field;
use crate::structure::nodes::NodeId;

/// The most branches whose choices are followed for one node. Past it the earliest are let go,
/// which keeps the check linear: it may then miss a node that can't run, but never blames one that can.
const FOLLOWED: usize = 32;

/// For each branch upstream, the choices under which a node can succeed. The latest branch is last.
type Demands = Rc<Vec<(NodeId, When)>>;

pub(super) fn check(subject: &Subject) -> Vec<Problem> {
    let nodes = subject.nodes;
    if !nodes.terms.iter().any(Terms::is_conditional) {
        return Vec::new();
    }
    let mut problems = Vec::new();
    for node in nodes.all() {
        for edge in nodes.needs.span(node).filter(|&edge| !nodes.is_plain(edge)) {
            let branch = nodes.needs.items[edge];
            let choices = || nodes.definition(branch).texts(Field::Choices);
            for choice in nodes
                .terms(edge)
                .conditions()
                .flat_map(|when| &when.0)
                .filter(|&choice| !choices().any(|known| known == **choice))
            {
                let known: Vec<_> = choices().collect();
                let name = quote(nodes.id(branch));
                let (message, help) = match known.len() {
                    0 if !subject.is_certain(branch) => continue,
                    0 => (
                        format!("`when` needs a branch, and {name} has no `choices`"),
                        format!("give {name} a list of `choices`, or remove `when`"),
                    ),
                    _ => (
                        format!("{} is not a choice of {name}", quote(choice)),
                        did_you_mean(choice, known.iter().map(AsRef::as_ref)),
                    ),
                };
                let problem = Problem::new(Code::InvalidBranch, message)
                    .at(subject.edge_places[edge])
                    .see(subject.locate.place(branch, Field::Choices, ""), "the branch");
                problems
                    .push(subject.locate.with_uses(node, problem.about([nodes.id(node), nodes.id(branch)]).help(help)));
            }
        }
    }
    if problems.is_empty() { contradictions(subject) } else { problems }
}

fn contradictions(subject: &Subject) -> Vec<Problem> {
    let nodes = subject.nodes;
    let mut demands: Vec<Option<Demands>> = vec![None; nodes.len()];
    let mut problems = Vec::new();
    for (step, &node) in subject.order.iter().enumerate() {
        nodes.needs.prefetch_ahead(subject.order, step);
        if nodes
            .needs
            .span(node)
            .all(|edge| nodes.is_plain(edge) && demands[nodes.needs.items[edge] as usize].is_none())
        {
            continue;
        }
        let through = |parent: NodeId, when: &When| match (&demands[parent as usize], when.is_always()) {
            (upstream, true) => upstream.clone(),
            (upstream, false) => Some(Rc::new(
                upstream.iter().flat_map(|demands| demands.iter().cloned()).chain([(parent, when.clone())]).collect(),
            )),
        };
        let counted = nodes.edges(node).filter_map(|(parent, terms)| Some(through(parent, terms.counted.as_ref()?)));
        let required = nodes.edges(node).filter_map(|(parent, terms)| through(parent, terms.required.as_ref()?));
        let triggering: Vec<Demands> = match nodes.definition(node).trigger() {
            Trigger::AllSuccess => counted.flatten().collect(),
            Trigger::AnySuccess => {
                counted.reduce(|first, second| Some(either(&first?, &second?))).flatten().into_iter().collect()
            }
            Trigger::NoneFailed | Trigger::AllDone => Vec::new(),
        };
        let all = triggering.into_iter().chain(required).try_fold(None, |all, next| both(all, next).map(Some));
        // A node that can never run passes nothing on, so what follows it gets no finding of its own.
        demands[node as usize] = all.unwrap_or_else(|(branch, first, second)| {
            let id = nodes.id(node);
            let name = nodes.id(branch);
            let message = format!(
                "{} can never run: it needs {} to choose both {} and {}",
                quote(id),
                quote(name),
                quote_all(&first.0),
                quote_all(&second.0)
            );
            let problem = Problem::new(Code::InvalidBranch, message)
                .at(subject.locate.place(node, Field::Needs, ""))
                .see(subject.locate.place(branch, Field::Choices, ""), "the branch");
            let help = if subject.locate.is_made_up(node) {
                "it waits for all of its copies or members: give each of those its own edge to the branch, with `when`"
            } else {
                "to join the two sides of a branch, give this node `trigger: any_success` or `trigger: none_failed`"
            };
            problems.push(subject.locate.with_uses(node, problem.about([id, name]).help(help)));
            None
        });
    }
    problems
}

fn either(first: &Demands, second: &Demands) -> Demands {
    Rc::new(
        first
            .iter()
            .filter_map(|(branch, when)| Some((*branch, when.or(&second.iter().find(|other| other.0 == *branch)?.1))))
            .collect(),
    )
}

fn both(first: Option<Demands>, second: Demands) -> Result<Demands, (NodeId, When, When)> {
    let mut all = first.unwrap_or_else(|| second.clone());
    if !Rc::ptr_eq(&all, &second) {
        for (branch, when) in second.iter() {
            match all.iter().position(|known| known.0 == *branch) {
                Some(at) if all[at].1 == *when => {}
                Some(at) => {
                    Rc::make_mut(&mut all)[at].1 =
                        all[at].1.and(when).ok_or_else(|| (*branch, all[at].1.clone(), when.clone()))?
                }
                None => Rc::make_mut(&mut all).push((*branch, when.clone())),
            }
        }
    }
    if let excess @ 1.. = all.len().saturating_sub(FOLLOWED) {
        Rc::make_mut(&mut all).drain(..excess);
    }
    Ok(all)
}
