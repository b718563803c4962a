//! What one job reads, sends and is allowed to do.

use edgewise_core::imported::{Crossing, Details};
use edgewise_core::source::{Kind, Place, Value};

use super::expression::{Access, accesses, as_pattern, expressions};
use crate::files::{at, items, text};

pub(super) struct Job<'t> {
    pub key: Value<'t>,
    pub body: Value<'t>,
    /// The jobs that it lists, sorted.
    pub needs: Vec<u32>,
    /// Each read of `needs`, with the place of the value that holds it.
    pub reads: Vec<(Access<'t>, Place)>,
    /// Patterns for the names of the artifacts and caches that it stores.
    pub sends: Vec<(Crossing, String)>,
    pub receives: Vec<(Crossing, String)>,
    /// Its `if`, in lower case and without blanks or `${{ }}`.
    pub condition: String,
    pub details: Details,
}

/// Every context that a value's expressions read. The depth of values is limited when they are parsed.
fn collect<'t>(value: Value<'t>, is_condition: bool, found: &mut Vec<(Access<'t>, Place)>) {
    let own = expressions(value.text(), is_condition).into_iter().flat_map(accesses);
    found.extend(own.map(|access| (access, value.place())));
    value.items().for_each(|item| collect(item, false, found));
    let may_hold_condition = ["steps", "runs-on", "run", "uses"].iter().any(|key| value.get(key).is_some());
    value.entries().for_each(|(key, inner)| collect(inner, may_hold_condition && key.is("if"), found));
}

fn all_in<'t>(value: Option<Value<'t>>) -> Vec<(Access<'t>, Place)> {
    let mut found = Vec::new();
    value.into_iter().for_each(|value| collect(value, false, &mut found));
    found
}

/// Whether a read of `needs` takes in how a job ended.
pub(super) fn tests_result(access: &Access) -> bool {
    access.has(0, "needs") && (access.parts.len() <= 2 || access.has(2, "result"))
}

impl<'t> Job<'t> {
    pub fn read(key: Value<'t>, body: Value<'t>, workflow: Value<'t>) -> Job<'t> {
        let mut reads = all_in(Some(body));
        let permissions = body.get("permissions").or(workflow.get("permissions"));
        // Where permissions are stated, they say all that the job's own token can do.
        let is_secret = |(access, _): &(Access, Place)| {
            access.has(0, "secrets") && !(access.has(1, "GITHUB_TOKEN") && permissions.is_some())
        };
        let has_secrets =
            body.get("secrets").is_some() || reads.iter().chain(&all_in(workflow.get("env"))).any(is_secret);
        reads.retain(|(access, _)| access.has(0, "needs"));
        let condition = text(body, "if").unwrap_or_default().replace("${{", "").replace("}}", "");
        let condition = condition.split_whitespace().collect::<String>().to_ascii_lowercase();
        let is_local = |step: Value| text(step, "uses").is_some_and(|action| action.starts_with("./"));
        let details = Details {
            name: text(body, "name").map(String::from),
            is_conditional: !["", "true", "always()", "success()", "!cancelled()"].contains(&condition.as_str()),
            has_matrix: at(body, &["strategy", "matrix"]).is_some(),
            has_environment: body.get("environment").is_some_and(|environment| environment.kind() != Kind::Null),
            has_write_permissions: permissions
                .is_some_and(|all| all.is("write-all") || all.entries().any(|(_, level)| level.is("write"))),
            has_secrets,
            only_collects: only_collects(body),
            is_opaque: body.get("uses").is_some() || items(body, "steps").any(is_local),
            ..Details::default()
        };
        let mut job =
            Job { key, body, needs: Vec::new(), reads, sends: Vec::new(), receives: Vec::new(), condition, details };
        items(body, "steps").for_each(|step| job.note_transfers(step));
        job
    }

    fn note_transfers(&mut self, step: Value) {
        let action = action(step);
        let input = |key| text(step.get("with")?, key);
        let artifact = |key, default| (Crossing::Artifact, as_pattern(input(key).unwrap_or(default)));
        let is_this_run = input("run-id").is_none_or(|run| run.contains("github.run_id"));
        match action.as_str() {
            "actions/upload-artifact" => self.sends.push(artifact("name", "artifact")),
            "actions/upload-pages-artifact" => self.sends.push(artifact("name", "github-pages")),
            "actions/deploy-pages" => self.receives.push(artifact("artifact_name", "github-pages")),
            "actions/download-artifact" if is_this_run => {
                self.receives.push(artifact("name", input("pattern").unwrap_or("*")))
            }
            "actions/upload-artifact/merge" => {
                self.receives.push(artifact("pattern", "*"));
                self.sends.push(artifact("name", "merged-artifacts"));
            }
            _ => {}
        }
        if let Some((part, key)) = action.strip_prefix("actions/cache").zip(input("key")) {
            let cache = (Crossing::Cache, key.split_whitespace().collect::<String>());
            self.sends.extend((part != "/restore").then(|| cache.clone()));
            self.receives.extend((part != "/save").then_some(cache));
        }
    }
}

fn action(step: Value) -> String {
    text(step, "uses").and_then(|action| action.split('@').next()).unwrap_or_default().to_ascii_lowercase()
}

/// It has jobs to wait for, and each step either looks at their results or does nothing.
fn only_collects(body: Value) -> bool {
    let looks = |value: Option<Value>| all_in(value).iter().any(|(access, _)| tests_result(access));
    let is_idle = |line: &str| {
        let command = line.split_whitespace().next().unwrap_or("#");
        (command.starts_with('#') || ["echo", "exit", "true", "false", ":"].contains(&command))
            && !line.contains(['>', '|', '&', '`'])
            && !line.contains("$(")
    };
    let is_collecting = |step: Value| match text(step, "run") {
        Some(script) => script.lines().all(is_idle) || looks(Some(step)) || looks(body.get("env")),
        None => action(step) == "actions/checkout" || looks(Some(step)),
    };
    body.get("needs").is_some()
        && body.get("steps").is_some()
        && body.get("outputs").is_none()
        && items(body, "steps").all(is_collecting)
}
