//! Mistakes that GitHub accepts without a word.

use edgewise_core::findings::{Code, Problem, closest, did_you_mean, quote, quote_all};
use edgewise_core::imported::Outline;
use edgewise_core::source::Place;
use edgewise_core::table::Set;

use super::Workflow;
use super::expression::Access;
use super::job::{Job, tests_result};
use crate::files::entries;

pub(super) fn check(workflow: &Workflow, outline: &mut Outline) {
    for job in &workflow.jobs {
        let mut reported = Set::default();
        for (access, place) in job.reads.iter().filter(|(access, _)| access.parts.len() > 1 && access.parts[1] != "*") {
            if let Some((subject, problem)) =
                misread(workflow, job, access).filter(|(subject, _)| !reported.contains(subject))
            {
                reported.insert(subject);
                outline.problems.push(problem.at(locate(workflow.text, *place, access.written)));
            }
        }
    }
    uncollected(workflow, outline);
}

/// Where an expression stands in a value that may span many lines.
fn locate(text: &str, value: Place, written: &str) -> Place {
    value + text.get(value as usize..).and_then(|rest| rest.find(written)).unwrap_or(0) as Place
}

/// What is wrong with one read of `needs`, and the job or output that it is about.
fn misread(workflow: &Workflow, job: &Job, access: &Access) -> Option<(String, Problem)> {
    let id = job.key.text();
    let name = access.parts[1];
    let found = workflow.find(name);
    let Some(other) = found.filter(|other| job.needs.binary_search(other).is_ok()) else {
        let listed = job.needs.iter().map(|&other| workflow.jobs[other as usize].key.text());
        let help = match (found, closest(name, listed.take(1000))) {
            (Some(_), _) => format!("add {} to the job's `needs`; until then the value is empty", quote(name)),
            (None, Some(close)) => format!("did you mean {}?", quote(close)),
            (None, None) => "the workflow has no such job, so the value is always empty".into(),
        };
        let message = format!("{} reads {}, but does not need {}", quote(id), quote(access.written), quote(name));
        let problem = Problem::new(Code::UndeclaredNeed, message).about([id]).about(found.map(|_| name));
        return Some((name.to_lowercase(), problem.help(help)));
    };
    let other = &workflow.jobs[other as usize];
    let output = *access.parts.get(3).filter(|&&output| output != "*" && access.has(2, "outputs"))?;
    let declared: Vec<&str> = entries(other.body, "outputs").map(|(key, _)| key.text()).collect();
    // A reusable workflow declares its outputs in its own file.
    if other.body.get("uses").is_some() || declared.iter().any(|known| known.eq_ignore_ascii_case(output)) {
        return None;
    }
    let message = format!("{} reads the output {}, which {} does not declare", quote(id), quote(output), quote(name));
    let problem = Problem::new(Code::UnknownOutput, message)
        .about([id, other.key.text()])
        .see(other.key.place(), "the other job");
    Some((access.written.to_lowercase(), problem.help(did_you_mean(output, declared.iter().copied()))))
}

/// It stands for the whole workflow: it runs however its needs ended, and looks at all their results.
fn is_verdict(workflow: &Workflow, job: &Job) -> bool {
    let results = || job.reads.iter().map(|(access, _)| access).filter(|access| tests_result(access));
    let named: Set<u32> = results().filter_map(|access| workflow.find(access.parts.get(1)?)).collect();
    job.details().only_collects
        && ["always()", "!cancelled()"].iter().any(|call| job.condition.tests(call))
        && (results().any(|access| access.parts.get(1).is_none_or(|&id| id == "*"))
            || job.needs.iter().all(|need| named.contains(need)))
}

/// Whether its failure should fail the workflow, rather than being allowed or a matter of its own.
fn is_check(job: &Job) -> bool {
    let Job { key, body, condition, .. } = job;
    let details = job.details();
    let mut names = [key.text()].into_iter().chain(details.name.as_deref());
    let is_optional = names.any(|name| name.to_ascii_lowercase().contains("optional"));
    let acts = details.has_environment || details.has_write_permissions && body.get("permissions").is_some();
    !(details.may_fail
        || is_optional
        || acts
        || details.only_collects
        || condition.tests("failure()")
        || condition.is_never_met())
}

fn uncollected(workflow: &Workflow, outline: &mut Outline) {
    let verdicts: Vec<u32> =
        (0..).zip(&workflow.jobs).filter(|(_, job)| is_verdict(workflow, job)).map(|found| found.0).collect();
    // Several such jobs share the work, so only what none of them covers is missed.
    let Some(&widest) = verdicts.iter().rev().max_by_key(|&&node| workflow.needs.row(node).len()) else { return };
    let is_covered = workflow.needs.reachable(verdicts.iter().copied());
    let is_after = workflow.needs.reversed().reachable(verdicts.iter().copied());
    let checks = workflow.jobs.iter().enumerate().filter(|&(node, job)| !is_after[node] && is_check(job));
    let (covered, missed): (Vec<_>, Vec<_>) = checks.partition(|&(node, _)| is_covered[node]);
    // One that covers less than half sums up a group of jobs, not the workflow.
    if missed.is_empty() || covered.len() < missed.len().max(2) {
        return;
    }
    let job = &workflow.jobs[widest as usize];
    let missed: Vec<&str> = missed.iter().map(|(_, job)| job.key.text()).collect();
    let message =
        format!("{} collects the results of the other jobs, but misses {}", quote(job.key.text()), quote_all(&missed));
    let place = job.body.entries().find(|(key, _)| key.is("needs")).map_or(job.key, |(key, _)| key).place();
    let help = "it passes even if those fail: add them to its `needs`, or give them `continue-on-error: true`";
    outline
        .problems
        .push(Problem::new(Code::UncollectedJob, message).at(place).about([job.key.text()]).about(missed).help(help));
}
