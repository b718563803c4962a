//! GitLab CI. A job with `needs` waits for just those; any other waits for every earlier stage.

mod extends;
mod include;
mod item;

use std::sync::Arc;

use edgewise_core::findings::{Code, Problem, Severity, did_you_mean, quote};
use edgewise_core::imported::{Crossing, Details, Family, Kinds, Outline};
use edgewise_core::source::Place;
use edgewise_core::table::Map;

use self::extends::Resolver;
use self::item::Item;
use crate::files::invalid;
use crate::names::Unknowns;
use crate::{File, Root, Step};

const KEYWORDS: [&str; 12] = [
    "default",
    "include",
    "stages",
    "variables",
    "workflow",
    "spec",
    "image",
    "services",
    "cache",
    "before_script",
    "after_script",
    "types",
];
const LOOKED_FOR: [&str; 3] = [
    "artifacts, which a job downloads unless `dependencies` or `needs:artifacts` says otherwise",
    "variables in a dotenv report, which travel with the artifacts",
    "a result that is tested by `when: on_failure`",
];

struct Job {
    body: Item,
    /// The position of its stage, if that is known.
    stage: Option<usize>,
    /// Where its stage is given, or else its name.
    stage_place: Place,
    sends: Vec<(Crossing, Arc<str>)>,
}

struct Pipeline<'m> {
    resolver: Resolver<'m>,
    jobs: Vec<Job>,
    numbers: Map<&'m str, u32>,
}

pub(crate) fn read(file: &File, root: &Root, outline: &mut Outline) -> Step {
    outline.origin.family = Family::Pipeline;
    outline.origin.looked_for.extend(LOOKED_FOR.map(String::from));
    let merged = include::merge(file, root, outline)?;
    let mut pipeline = Pipeline { resolver: Resolver::new(&merged), jobs: Vec::new(), numbers: Map::default() };
    let resolver = &pipeline.resolver;
    let listed = resolver.list(&merged.top, "stages");
    let middle =
        listed.as_ref().map_or(vec!["build", "test", "deploy"], |stages| stages.iter().map(Item::text).collect());
    let middle = middle.into_iter().filter(|stage| ![".pre", ".post"].contains(stage));
    let stages: Vec<&str> = [".pre"].into_iter().chain(middle).chain([".post"]).collect();
    let positions: Map<&str, usize> = stages.iter().enumerate().rev().map(|(at, &stage)| (stage, at)).collect();
    let defaults = resolver.get(&merged.top, "default").unwrap_or(Item::NULL);

    for entry in
        merged.top.entries().iter().filter(|entry| !entry.key.starts_with('.') && !KEYWORDS.contains(&&*entry.key))
    {
        let Some(body) = resolver.extended(&entry.key, 0).filter(Item::is_map) else {
            let message = format!("{} is neither a keyword nor a job, which is a mapping", quote(&entry.key));
            outline.problems.push(*invalid(
                message,
                entry.place,
                "check the indentation, or start its name with `.` to hide it",
            ));
            continue;
        };
        let node = outline.node(&entry.key, entry.place);
        pipeline.numbers.insert(&entry.key, node);
        let written = resolver.get(&body, "stage");
        let (name, stage_place) = written.as_ref().map_or(("test", entry.place), |stage| (stage.text(), stage.place));
        let stage = positions.get(name).copied();
        if stage.is_none() && merged.is_complete {
            let message = format!("the stage {} of {} is not in `stages`", quote(name), quote(&entry.key));
            outline
                .problems
                .push(invalid(message, stage_place, &did_you_mean(name, stages.iter().copied())).about([&*entry.key]));
        }
        let inherited =
            |key| resolver.get(&body, key).or_else(|| resolver.get(&defaults, key).filter(|_| inherits(&body, key)));
        *outline.details(node) =
            Details { tags: vec![name.into()], ..details(resolver, &body, inherited("id_tokens").is_some()) };
        let sends = inherited("artifacts").map(|artifacts| sends(resolver, &artifacts)).unwrap_or_default();
        pipeline.jobs.push(Job { body, stage, stage_place, sends });
    }

    let unknown = pipeline.connect(outline)?;
    let (help, severity) = match merged.is_complete {
        true => ("add the job, or write `optional: true`", Severity::Error),
        false => ("it may be in an include that was not read", Severity::Warning),
    };
    unknown.report(outline, pipeline.jobs.len(), "a job of this pipeline", help, severity);
    outline.problems.append(pipeline.resolver.problems.get_mut());
    Ok(())
}

fn inherits(body: &Item, key: &str) -> bool {
    let allowed = body.get("inherit").and_then(|inherit| inherit.get("default"));
    body.get("trigger").is_none()
        && allowed
            .is_none_or(|allowed| allowed.says(true) || allowed.one_or_many().iter().any(|name| name.text() == key))
}

fn details(resolver: &Resolver, body: &Item, has_tokens: bool) -> Details {
    let has = |key| body.get(key).is_some();
    let when = resolver.get(body, "when").unwrap_or(Item::NULL);
    Details {
        is_conditional: has("rules")
            || has("only")
            || has("except")
            || matches!(when.text(), "manual" | "on_failure" | "never"),
        has_matrix: has("parallel"),
        has_environment: has("environment"),
        has_write_permissions: has("release") || has("pages"),
        has_secrets: has("secrets") || has("identity") || has_tokens,
        is_opaque: has("trigger"),
        ..Details::default()
    }
}

fn sends(resolver: &Resolver, artifacts: &Item) -> Vec<(Crossing, Arc<str>)> {
    let names = |item: &Item, key| {
        let listed = resolver.list(item, key).filter(|listed| !listed.is_empty())?;
        Some(listed.iter().map(Item::text).collect::<Vec<_>>().join(", "))
    };
    let untracked = artifacts.get("untracked").filter(|flag| flag.says(true)).map(|_| "untracked files".into());
    let dotenv = resolver.get(artifacts, "reports").and_then(|reports| names(&reports, "dotenv"));
    let all = [(Crossing::Artifact, names(artifacts, "paths").or(untracked)), (Crossing::Dotenv, dotenv)];
    all.into_iter().filter_map(|(kind, names)| Some((kind, names?.into()))).collect()
}

impl Pipeline<'_> {
    /// The copies of a `parallel` job are called `name 1/3` or `name: [value]`.
    fn find(&self, name: &str) -> Option<u32> {
        let copied = || {
            let numbered = name.rsplit_once(' ').filter(|(_, number)| number.contains('/'));
            let node = *self.numbers.get(name.rsplit_once(": [").or(numbered)?.0)?;
            self.jobs[node as usize].body.get("parallel").map(|_| node)
        };
        self.numbers.get(name).copied().or_else(copied)
    }

    fn connect(&self, outline: &mut Outline) -> Step<Unknowns> {
        let mut by_stage: Vec<(usize, u32)> =
            (0..).zip(&self.jobs).filter_map(|(node, job)| Some((job.stage?, node))).collect();
        by_stage.sort_unstable();
        let earlier = |job: &Job| &by_stage[..by_stage.partition_point(|other| Some(other.0) < job.stage)];
        let implied = self.jobs.iter().filter(|job| job.body.get("needs").is_none()).map(|job| earlier(job).len());
        outline.make_room(implied.sum(), 0)?;
        let mut unknown = Unknowns::default();
        for (node, job) in (0..).zip(&self.jobs) {
            let mut sources: Option<Vec<u32>> = None;
            for name in self
                .resolver
                .list(&job.body, "dependencies")
                .inspect(|_| sources = Some(Vec::new()))
                .unwrap_or_default()
            {
                match self.find(name.text()) {
                    Some(other) => sources.get_or_insert_default().push(other),
                    None => unknown.add(name.text(), node, name.place),
                }
            }
            let is_on_failure = self.resolver.get(&job.body, "when").is_some_and(|when| when.text() == "on_failure");
            let link = |outline: &mut Outline, other: u32, kinds, place, takes_artifacts: bool| {
                outline.edge(other, node, kinds, place);
                if takes_artifacts && sources.as_ref().is_none_or(|sources| sources.contains(&other)) {
                    self.jobs[other as usize]
                        .sends
                        .iter()
                        .for_each(|(kind, names)| outline.evidence(other, node, *kind, names.clone()));
                }
                if is_on_failure {
                    outline.evidence(other, node, Crossing::Result, "when: on_failure");
                }
            };
            let Some(needs) = self.resolver.list(&job.body, "needs") else {
                earlier(job).iter().for_each(|&(_, other)| link(outline, other, Kinds::STAGE, job.stage_place, true));
                continue;
            };
            for need in needs.iter().filter(|need| need.get("project").is_none() && need.get("pipeline").is_none()) {
                let name = self.resolver.get(need, "job").unwrap_or_else(|| need.clone());
                let says = |key, truth| need.get(key).is_some_and(|flag| flag.says(truth));
                let Some(other) = self.find(name.text()) else {
                    if !says("optional", true) {
                        unknown.add(name.text(), node, name.place);
                    }
                    continue;
                };
                link(outline, other, Kinds::REQUIRED, name.place, !says("artifacts", false));
                if job.stage.is_some() && self.jobs[other as usize].stage > job.stage {
                    let ids = [outline.id(node), outline.id(other)];
                    let message = format!("{} needs {}, which is in a later stage", quote(ids[0]), quote(ids[1]));
                    let problem = Problem::new(Code::InvalidValue, message).at(name.place).about(ids);
                    let problem =
                        problem.help("GitLab refuses a pipeline that has both: move one of them to another stage");
                    outline.problems.push(Problem { severity: Severity::Warning, ..problem });
                }
            }
        }
        Ok(unknown)
    }
}
