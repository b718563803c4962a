//! What crosses each `needs` edge of a workflow.

use edgewise_core::imported::{Crossing, Outline};

use super::Workflow;
use super::job::tests_result;
use crate::transfers::mark_ways;

pub(super) const LOOKED_FOR: [&str; 4] = [
    "a job output that is referenced through `needs`",
    "a result that is tested through `needs`, or by `failure()` or `cancelled()`",
    "an artifact that is uploaded and downloaded with GitHub's own actions or `gh run download`",
    "a cache that `actions/cache` saves and may restore",
];

pub(super) fn gather(workflow: &Workflow, outline: &mut Outline) {
    let stores = |node: u32| &workflow.jobs[node as usize].stores;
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
            if job.condition.replace(&format!("!{call}"), "").contains(call) {
                job.needs.iter().for_each(|&dependency| outline.evidence(dependency, node, Crossing::Result, call));
            }
        }
        for &dependency in &job.needs {
            let taken = job.stores.taken_from(stores(dependency));
            taken.for_each(|(kind, name)| outline.evidence(dependency, node, kind, name));
        }
    }
    let readers = (0..workflow.jobs.len() as u32).filter(|&node| stores(node).takes_any());
    mark_ways(&workflow.needs, readers, |sender, reader| stores(reader).taken_from(stores(sender)).next(), outline);
}
