//! Ids that users know, and names that nothing bears.

use edgewise_core::findings::{Code, Problem, Severity, Suggester, quote};
use edgewise_core::imported::Outline;
use edgewise_core::source::Place;
use edgewise_core::table::{Map, Texts};

/// Gives each of `count` nodes its shortest name that no other has. `name(node, 0)` is the
/// shortest, and `name(node, longest)` is the last resort.
pub(crate) fn distinct(count: usize, longest: usize, name: impl Fn(usize, usize) -> String) -> Vec<String> {
    let mut ids: Vec<String> = (0..count).map(|node| name(node, 0)).collect();
    for length in 1..=longest {
        let mut first: Map<&str, usize> = Map::default();
        let mut is_shared = vec![false; count];
        for (node, id) in ids.iter().enumerate() {
            if let Some(other) = first.insert(id, node) {
                is_shared[node] = true;
                is_shared[other] = true;
            }
        }
        if !is_shared.contains(&true) {
            break;
        }
        (0..count).filter(|&node| is_shared[node]).for_each(|node| ids[node] = name(node, length));
    }
    ids
}

/// Dependencies that name no node. Each name gets one finding, however many nodes need it.
#[derive(Debug, Default)]
pub(crate) struct Unknowns(Vec<(String, u32, Place)>);

impl Unknowns {
    pub fn add(&mut self, name: &str, dependent: u32, place: Place) {
        self.0.push((name.into(), dependent, place));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `what` is what the nodes are called, and `help` applies where no id is close.
    pub fn report(self, outline: &mut Outline, count: usize, what: &str, help: &str, severity: Severity) {
        if self.0.is_empty() {
            return;
        }
        let mut sorted: Vec<&str> = (0..count as u32).map(|node| outline.id(node)).collect();
        sorted.sort_unstable();
        let mut ids = Texts::default();
        sorted.into_iter().for_each(|id| ids.push(id));
        let mut suggester = Suggester::new(&ids);
        let mut problems = Vec::<Problem>::new();
        let mut numbers = Map::<&str, usize>::default();
        for (name, dependent, place) in &self.0 {
            let dependent = outline.id(*dependent);
            let number = *numbers.entry(name).or_insert(problems.len());
            if let Some(problem) = problems.get_mut(number) {
                problem.nodes.push(dependent.into());
                continue;
            }
            let close = suggester.closest(name).filter(|&close| close != dependent);
            let message = format!("{} needs {}, which is not {what}", quote(dependent), quote(name));
            let help = close.map_or(help.into(), |close| format!("did you mean {}?", quote(close)));
            problems.push(Problem {
                severity,
                ..Problem::new(Code::UnknownNode, message).at(*place).about([dependent]).help(help)
            });
        }
        outline.problems.append(&mut problems);
    }
}
