//! Turborepo lets two tasks name the same outputs, and never clears any. Here each output has one owner, and an
//! attempt starts without it. This settles the difference.

use edgewise_core::Draft;
use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::table::Set;

use super::config::Item;
use super::keys::Keys;
use super::{Members, Resolved, warning};

/// TypeScript's notes on what it has already written.
const NOTES: &str = "tsbuildinfo";

/// Whether one task waits for another of the same member, directly or not.
fn waits_for(tasks: &[Resolved], from: usize, to: usize) -> bool {
    let mut seen = vec![from];
    let mut next = 0;
    while let Some(&task) = seen.get(next) {
        next += 1;
        for need in tasks[task].keys.iter().flat_map(|keys| &keys.needs) {
            seen.extend(tasks.iter().position(|other| other.name == need.text).filter(|other| !seen.contains(other)));
        }
    }
    seen[1..].contains(&to)
}

fn keys<'t>(task: &'t mut Resolved) -> &'t mut Keys {
    task.keys.as_mut().expect("only tasks with keys are compared")
}

/// Makes a task run every time, and own nothing. Returns true if it was cached.
fn disown(keys: &mut Keys) -> bool {
    let place = keys.outputs.first().map_or(0, |output| output.place);
    keys.outputs.clear();
    if keys.inputs.is_empty() {
        keys.inputs.push(Item { text: "auto".into(), place });
    }
    std::mem::take(&mut keys.is_cached)
}

/// Where the tasks of several packages write one path, adds the outermost of them. Returns true if it added any.
pub(super) fn add_losers(draft: &Draft, members: &Members, disowned: &mut Set<String>) -> bool {
    let depth = |id: &&String| {
        let member = id.split_once('#').and_then(|(member, _)| members.draft.nodes.find(member));
        member.map_or(0, |member| members.folder(member).split_terminator('/').count())
    };
    let before = disowned.len();
    for conflict in draft.findings.iter().filter(|found| found.code == Code::OutputConflict && found.nodes.len() > 1) {
        let outermost = conflict.nodes.iter().map(|id| depth(&id)).min();
        disowned.extend(conflict.nodes.iter().filter(|id| Some(depth(id)) == outermost).cloned());
    }
    disowned.len() > before
}

/// For the tasks of one member.
pub(super) fn settle(tasks: &mut [Resolved], member: &str, disowned: &Set<String>, problems: &mut Vec<Problem>) {
    for task in tasks.iter_mut().filter(|task| !disowned.is_empty() && task.keys.is_some()) {
        let id = format!("{member}#{}", task.name);
        if disowned.contains(&id) && disown(keys(task)) {
            let message = format!("{} is not cached, since another package's task writes its outputs too", quote(&id));
            problems.push(warning(message, task.place, "give each task outputs of its own").about([&*id]));
        }
    }
    let writes =
        |task: &Resolved| task.script.is_some() && task.keys.as_ref().is_some_and(|keys| !keys.outputs.is_empty());
    let mut writers: Vec<usize> = (0..tasks.len()).filter(|&at| writes(&tasks[at])).collect();
    // The first of two has the better claim.
    writers.sort_by_cached_key(|&at| {
        let task = &mut tasks[at];
        (!keys(task).is_cached, task.name != "build", std::cmp::Reverse(keys(task).outputs.len()))
    });
    for (step, &first) in writers.iter().enumerate() {
        for &second in &writers[step + 1..] {
            settle_pair(tasks, first, second, member, problems);
        }
    }
}

fn settle_pair(tasks: &mut [Resolved], first: usize, second: usize, member: &str, problems: &mut Vec<Problem>) {
    let claimed = keys(&mut tasks[first]).clone();
    let shared = loop {
        let other = keys(&mut tasks[second]);
        let Some(at) = other.shared_output(&claimed) else { return };
        if !other.outputs[at].text.contains(NOTES) {
            break other.outputs[at].clone();
        }
        let notes = other.outputs.remove(at);
        other.ignores.push(notes);
    };
    // The owner must be the one that ends last, or it would find the other's files among its own at each run.
    let is_second_later = waits_for(tasks, second, first) && keys(&mut tasks[second]).is_cached;
    let (owner, loser) = if is_second_later { (second, first) } else { (first, second) };
    if waits_for(tasks, owner, loser) {
        keys(&mut tasks[owner]).keeps = true;
    }
    let names = [loser, owner].map(|at| quote(tasks[at].name));
    let id = format!("{member}#{}", tasks[loser].name);
    if disown(keys(&mut tasks[loser])) {
        let message = format!("{} is not cached, since {} writes {} too", names[0], names[1], quote(&shared.text));
        problems.push(warning(message, shared.place, "give each task outputs of its own").about([&*id]));
    }
}
