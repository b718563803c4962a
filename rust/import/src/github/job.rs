//! What one job reads, sends and is allowed to do.

use edgewise_core::imported::{Details, Gap};
use edgewise_core::source::{Kind, Place, Value};

use super::condition::Condition;
use super::expression::{Access, accesses, expressions};
use super::local::{LocalFiles, local_path};
use super::steps::Steps;
use crate::conduct::Conduct;
use crate::files::{at, entries, one_or_many, text};
use crate::stores::ImageUse;

const WORKFLOW_KEYS: [&str; 9] =
    ["concurrency", "defaults", "description", "env", "jobs", "name", "on", "permissions", "run-name"];
const JOB_KEYS: [&str; 21] = [
    "cancel-timeout-minutes",
    "concurrency",
    "container",
    "continue-on-error",
    "defaults",
    "env",
    "environment",
    "if",
    "name",
    "needs",
    "outputs",
    "permissions",
    "runs-on",
    "secrets",
    "services",
    "snapshot",
    "steps",
    "strategy",
    "timeout-minutes",
    "uses",
    "with",
];

pub(super) struct Job<'t> {
    pub key: Value<'t>,
    pub body: Value<'t>,
    /// The jobs that it lists, sorted.
    pub needs: Vec<u32>,
    /// Each read of `needs`, with the place of the value that holds it.
    pub reads: Vec<(Access<'t>, Place)>,
    pub condition: Condition,
    pub conduct: Conduct,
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
    pub fn read(key: Value<'t>, body: Value<'t>, workflow: Value<'t>, local: &mut LocalFiles) -> Job<'t> {
        let mut reads = all_in(Some(body));
        let permissions = body.get("permissions").or(workflow.get("permissions"));
        // Where permissions are stated, they say all that the job's own token can do.
        let is_secret = |(access, _): &(Access, Place)| {
            let is_own_token = access.has(0, "secrets") && access.has(1, "GITHUB_TOKEN")
                || access.has(0, "github") && access.has(1, "token");
            if is_own_token { permissions.is_none() } else { access.has(0, "secrets") }
        };
        let has_secrets =
            body.get("secrets").is_some() || reads.iter().chain(&all_in(workflow.get("env"))).any(is_secret);
        reads.retain(|(access, _)| access.has(0, "needs"));
        let condition = Condition::new(text(body, "if").unwrap_or_default());
        let needs = body.get("needs").into_iter().flat_map(one_or_many).map(Value::text);
        let details = Details {
            name: text(body, "name").map(String::from),
            is_conditional: condition.can_skip(),
            trigger: condition.trigger(needs),
            may_fail: body.get("continue-on-error").is_some_and(|flag| flag.kind() == Kind::Bool && flag.is_true()),
            heeds_ancestors: condition.heeds_ancestors(),
            has_matrix: at(body, &["strategy", "matrix"]).is_some(),
            has_environment: body.get("environment").is_some_and(|environment| environment.kind() != Kind::Null),
            has_write_permissions: permissions
                .is_some_and(|all| all.is("write-all") || all.entries().any(|(_, level)| level.is("write"))),
            has_secrets,
            // A snapshot is an image of the runner, for later jobs to run on.
            publishes: body.get("snapshot").is_some(),
            is_self_hosted: body.get("runs-on").is_some_and(is_self_hosted),
            ..Details::default()
        };
        let mut conduct = Conduct { details, ..Conduct::default() };
        conduct.note_keys(body.entries().map(|(key, _)| key.text()), &JOB_KEYS);
        conduct.note_keys(workflow.entries().map(|(key, _)| key.text()), &WORKFLOW_KEYS);
        conduct.note_name(key.text());
        conduct.note_name(text(body, "name").unwrap_or_default());
        for container in body.get("container").into_iter().chain(entries(body, "services").map(|entry| entry.1)) {
            conduct.stores.use_image(ImageUse::of(text(container, "image").unwrap_or(container.text())));
        }
        if let Some(uses) = body.get("uses") {
            match local_path(uses.text()).and_then(|path| local.workflow(path)) {
                Some(called) => conduct.add(called),
                None => conduct.note_gap(Gap::Workflow(uses.text().into())),
            }
        }
        if let Some(steps) = body.get("steps") {
            let shell = [body, workflow].into_iter().find_map(|holder| at(holder, &["defaults", "run", "shell"]));
            let working = Steps { conduct: &mut conduct, local, shell: shell.map(Value::text) }.note_all(steps);
            conduct.details.only_collects = only_collects(body, &working) && conduct.details.gaps.is_empty();
        }
        Job { key, body, needs: Vec::new(), reads, condition, conduct }
    }

    pub fn details(&self) -> &Details {
        &self.conduct.details
    }
}

/// `runs-on` is a label, a list of them, or a group of runners.
fn is_self_hosted(runs_on: Value) -> bool {
    runs_on.get("group").is_some()
        || one_or_many(runs_on.get("labels").unwrap_or(runs_on)).any(|label| label.text().contains("self-hosted"))
}

/// It has jobs to wait for, and each step that does any work looks at their results.
fn only_collects(body: Value, working: &[Value]) -> bool {
    let looks = |value: Option<Value>| all_in(value).iter().any(|(access, _)| tests_result(access));
    let is_collecting = |&step: &Value| looks(Some(step)) || step.get("run").is_some() && looks(body.get("env"));
    body.get("needs").is_some() && body.get("outputs").is_none() && working.iter().all(is_collecting)
}
