//! What crosses each `needs` edge of a workflow.

use edgewise_core::edge::Trigger;
use edgewise_core::imported::{Crossing, Outline};

use super::Workflow;
use super::job::{Job, tests_result};
use crate::transfers::{Transfer, mark_ways};

pub(super) const LOOKED_FOR: [&str; 6] = [
    "a job output that is referenced through `needs`",
    "a result that is tested through `needs`, or by `failure()` or `cancelled()`",
    "an artifact that is uploaded and downloaded with GitHub's own actions or `gh run download`",
    "a cache that `actions/cache` saves and may restore",
    "a container image that is built and may be used",
    "an `if` that also skips the jobs after it",
];

pub(super) fn gather(workflow: &Workflow, outline: &mut Outline) {
    let job_at = |node: u32| &workflow.jobs[node as usize];
    for (node, job) in (0..).zip(&workflow.jobs) {
        for (access, _) in &job.reads {
            let named = access.parts.get(1).filter(|&&id| id != "*").map(|id| workflow.find(id));
            let read: &[u32] = match &named {
                Some(Some(other)) if job.needs.binary_search(other).is_ok() => std::slice::from_ref(other),
                Some(_) => &[],
                None => &job.needs,
            };
            let kind = if tests_result(access) { Crossing::Result } else { Crossing::Output };
            read.iter().for_each(|&dependency| outline.evidence(dependency, node, kind, access.written));
        }
        for call in ["failure()", "cancelled()"] {
            if job.condition.tests(call) {
                job.needs.iter().for_each(|&dependency| outline.evidence(dependency, node, Crossing::Result, call));
            }
        }
        for &dependency in &job.needs {
            for (kind, detail) in taken(job_at(dependency), job) {
                outline.evidence(dependency, node, kind, detail);
            }
        }
    }
    let has_conditions = workflow.jobs.iter().any(|job| job.condition.can_skip());
    let readers =
        (0..workflow.jobs.len() as u32).filter(|&node| has_conditions || job_at(node).conduct.stores.takes_any());
    mark_ways(&workflow.needs, readers, |sender, reader| taken(job_at(sender), job_at(reader)).next(), outline);
}

/// What a job takes from one above it.
fn taken<'j>(sender: &'j Job, reader: &'j Job) -> impl Iterator<Item = Transfer> + 'j {
    // GitHub skips a job when any job above it is skipped, unless its own `if` says otherwise.
    let inherits = reader.details().trigger == Trigger::AllSuccess && reader.condition.lacks_part_of(&sender.condition);
    let condition = inherits.then(|| (Crossing::Condition, sender.condition.written.as_str().into()));
    reader.conduct.stores.taken_from(&sender.conduct.stores).chain(condition)
}
