//! What one job reads, sends and is allowed to do.

use edgewise_core::imported::Details;
use edgewise_core::source::{Kind, Place, Value};

use super::condition;
use super::expression::{Access, accesses, as_pattern, expressions};
use super::stores::Stores;
use crate::files::{at, items, one_or_many, text};
use crate::shell;

/// Actions that only prepare a runner, or look up how other jobs ended.
const IDLE_ACTIONS: [&str; 5] = [
    "actions/checkout",
    "githubsecuritylab/actions-permissions/monitor",
    "re-actors/alls-green",
    "step-security/harden-runner",
    "technote-space/workflow-conclusion-action",
];
/// Actions that change something outside the workflow, and need no secret in the file for that.
const PUBLISHING_ACTIONS: [&str; 7] = [
    "actions/deploy-pages",
    "googleapis/release-please-action",
    "jamesives/github-pages-deploy-action",
    "ncipollo/release-action",
    "peaceiris/actions-gh-pages",
    "pypa/gh-action-pypi-publish",
    "softprops/action-gh-release",
];

pub(super) struct Job<'t> {
    pub key: Value<'t>,
    pub body: Value<'t>,
    /// The jobs that it lists, sorted.
    pub needs: Vec<u32>,
    /// Each read of `needs`, with the place of the value that holds it.
    pub reads: Vec<(Access<'t>, Place)>,
    pub stores: Stores,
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
            let is_own_token = access.has(0, "secrets") && access.has(1, "GITHUB_TOKEN")
                || access.has(0, "github") && access.has(1, "token");
            if is_own_token { permissions.is_none() } else { access.has(0, "secrets") }
        };
        let has_secrets =
            body.get("secrets").is_some() || reads.iter().chain(&all_in(workflow.get("env"))).any(is_secret);
        reads.retain(|(access, _)| access.has(0, "needs"));
        let condition = text(body, "if").unwrap_or_default().replace("${{", "").replace("}}", "");
        let condition = condition.split_whitespace().collect::<String>().to_ascii_lowercase();
        let is_local = |step: Value| text(step, "uses").is_some_and(|action| action.starts_with("./"));
        let needs = body.get("needs").into_iter().flat_map(one_or_many).map(Value::text);
        let details = Details {
            name: text(body, "name").map(String::from),
            is_conditional: !["", "true", "always()", "success()", "!cancelled()"].contains(&condition.as_str()),
            trigger: condition::trigger(&condition, needs),
            may_fail: body.get("continue-on-error").is_some_and(|flag| flag.kind() == Kind::Bool && flag.is_true()),
            has_matrix: at(body, &["strategy", "matrix"]).is_some(),
            has_environment: body.get("environment").is_some_and(|environment| environment.kind() != Kind::Null),
            has_write_permissions: permissions
                .is_some_and(|all| all.is("write-all") || all.entries().any(|(_, level)| level.is("write"))),
            has_secrets,
            publishes: items(body, "steps").any(publishes),
            only_collects: only_collects(body),
            is_opaque: body.get("uses").is_some() || items(body, "steps").any(is_local),
            is_unread: body.get("uses").is_some(),
            ..Details::default()
        };
        let mut stores = Stores::default();
        items(body, "steps").for_each(|step| stores.note(step));
        Job { key, body, needs: Vec::new(), reads, stores, condition, details }
    }
}

pub(super) fn action(step: Value) -> String {
    text(step, "uses").and_then(|action| action.split('@').next()).unwrap_or_default().to_ascii_lowercase()
}

/// A step's script, with `*` for each expression.
pub(super) fn script(step: Value) -> Option<String> {
    text(step, "run").map(as_pattern)
}

fn publishes(step: Value) -> bool {
    PUBLISHING_ACTIONS.contains(&action(step).as_str()) || script(step).is_some_and(|script| shell::publishes(&script))
}

/// It has jobs to wait for, and each step either looks at their results or does nothing.
fn only_collects(body: Value) -> bool {
    let looks = |value: Option<Value>| all_in(value).iter().any(|(access, _)| tests_result(access));
    let is_collecting = |step: Value| match script(step) {
        Some(script) => shell::is_idle(&script) || looks(Some(step)) || looks(body.get("env")),
        None => IDLE_ACTIONS.contains(&action(step).as_str()) || looks(Some(step)),
    };
    body.get("needs").is_some()
        && body.get("steps").is_some()
        && body.get("outputs").is_none()
        && items(body, "steps").all(is_collecting)
}
