//! What crosses each `needs` edge of a workflow.

use edgewise_core::imported::{Crossing, Outline};
use edgewise_core::table::Set;

use super::Workflow;
use super::expression::may_overlap;
use super::job::{Job, tests_result};

pub(super) const LOOKED_FOR: [&str; 4] = [
    "a job output that is referenced through `needs`",
    "a result that is tested through `needs`, or by `failure()`",
    "an artifact that is uploaded and downloaded with GitHub's own actions",
    "a cache that is saved and restored under the same key",
];

pub(super) fn gather(workflow: &Workflow, outline: &mut Outline) {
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
        if job.condition.replace("!failure()", "").contains("failure()") {
            job.needs.iter().for_each(|&dependency| outline.evidence(dependency, node, Crossing::Result, "failure()"));
        }
        if !job.receives.is_empty() {
            transfers(workflow, node, job, outline);
        }
    }
}

fn transfers(workflow: &Workflow, node: u32, job: &Job, outline: &mut Outline) {
    let taken = |sender: u32| {
        let is_taken = |(kind, name): &&(Crossing, String)| {
            let fits =
                |wanted: &String| if *kind == Crossing::Cache { wanted == name } else { may_overlap(wanted, name) };
            job.receives.iter().any(|(other, wanted)| other == kind && fits(wanted))
        };
        workflow.jobs[sender as usize].sends.iter().filter(is_taken)
    };
    for &dependency in &job.needs {
        taken(dependency).for_each(|(kind, name)| outline.evidence(dependency, node, *kind, name.as_str()));
        // An edge also carries what is uploaded further up, by a job that is not listed itself.
        let (mut stack, mut seen) = (vec![dependency], Set::default());
        while let Some(next) = stack.pop() {
            for &sender in workflow.needs.row(next) {
                if job.needs.binary_search(&sender).is_err() && seen.insert(sender) {
                    stack.push(sender);
                    for (kind, name) in taken(sender).filter(|sent| sent.0 == Crossing::Artifact) {
                        let id = workflow.jobs[sender as usize].key.text();
                        outline.evidence(dependency, node, *kind, format!("{name}, from {id} upstream"));
                    }
                }
            }
        }
    }
}
