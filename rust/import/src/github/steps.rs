//! What the steps of a job or of a composite action do.

use edgewise_core::imported::Gap;
use edgewise_core::source::{Kind, Value};

use super::expression::{as_key, as_pattern};
use super::local::{LocalFiles, local_path};
use crate::conduct::Conduct;
use crate::files::{entries, text};
use crate::stores::{ImageUse, Name, Stores};

/// A step has one of these keys.
const KINDS: [&str; 6] = ["run", "uses", "parallel", "wait", "wait-all", "cancel"];
const OTHER_KEYS: [&str; 10] = [
    "background",
    "continue-on-error",
    "env",
    "id",
    "if",
    "name",
    "shell",
    "timeout-minutes",
    "with",
    "working-directory",
];
const UPLOAD_INPUTS: [&str; 8] = [
    "archive",
    "compression-level",
    "if-no-files-found",
    "include-hidden-files",
    "name",
    "overwrite",
    "path",
    "retention-days",
];
const DOWNLOAD_INPUTS: [&str; 10] = [
    "artifact-ids",
    "digest-mismatch",
    "github-token",
    "merge-multiple",
    "name",
    "path",
    "pattern",
    "repository",
    "run-id",
    "skip-decompress",
];
/// Shells in which a command is a line of words. A script that uses more of PowerShell or cmd fails to parse.
const SHELLS: [&str; 9] = ["bash", "cmd", "dash", "msys2", "powershell", "pwsh", "sh", "wsl-bash", "zsh"];
/// Actions that only prepare a runner, or look up how other jobs ended.
const IDLE_ACTIONS: [&str; 5] = [
    "actions/checkout",
    "githubsecuritylab/actions-permissions/monitor",
    "re-actors/alls-green",
    "step-security/harden-runner",
    "technote-space/workflow-conclusion-action",
];
/// Actions that change something outside the workflow, and need no secret in the file for that.
const PUBLISHING_ACTIONS: [&str; 9] = [
    "actions/deploy-pages",
    "googleapis/release-please-action",
    "goreleaser/goreleaser-action",
    "jamesives/github-pages-deploy-action",
    "ncipollo/release-action",
    "peaceiris/actions-gh-pages",
    "pypa/gh-action-pypi-publish",
    "redhat-actions/push-to-registry",
    "softprops/action-gh-release",
];

/// The steps of a list, with those of each `parallel` group after the group.
fn flatten<'t>(list: Value<'t>) -> Vec<Value<'t>> {
    let mut steps = Vec::new();
    for step in list.items() {
        steps.push(step);
        steps.extend(step.get("parallel").map(flatten).unwrap_or_default());
    }
    steps
}

pub(super) struct Steps<'a, 'r> {
    pub conduct: &'a mut Conduct,
    pub local: &'a mut LocalFiles<'r>,
    /// The shell of a step that names none.
    pub shell: Option<&'a str>,
}

impl Steps<'_, '_> {
    /// Returns the steps that do more than print or prepare the runner.
    pub fn note_all<'t>(&mut self, list: Value<'t>) -> Vec<Value<'t>> {
        if !matches!(list.kind(), Kind::List | Kind::Null) {
            self.conduct.note_gap(Gap::Step(list.text().into()));
        }
        let mut working = flatten(list);
        working.retain(|&step| !self.note(step));
        working
    }

    /// Returns whether the step is idle.
    fn note(&mut self, step: Value) -> bool {
        let keys = || step.entries().map(|(key, _)| key.text());
        let other_keys = keys().filter(|key| !KINDS.contains(key));
        let Some((kind, value)) = step.entries().find(|(key, _)| KINDS.contains(&key.text())) else {
            let unknown = keys().find(|key| !OTHER_KEYS.contains(key)).or(keys().next());
            self.conduct.note_gap(Gap::Step(unknown.unwrap_or(step.text()).into()));
            return false;
        };
        self.conduct.note_keys(other_keys, &OTHER_KEYS);
        match (kind.text(), value.kind()) {
            ("run", _) if value.is_scalar() => self.note_script(step, value.text()),
            ("uses", _) => self.note_action(step, value.text()),
            ("parallel", Kind::List) | ("wait" | "wait-all" | "cancel", _) => true,
            (key, _) => {
                self.conduct.note_gap(Gap::Step(key.into()));
                false
            }
        }
    }

    fn note_script(&mut self, step: Value, script: &str) -> bool {
        let shell = text(step, "shell").or(self.shell).unwrap_or("bash");
        let is_shell = |word: &str| word.rsplit('/').next().is_some_and(|program| SHELLS.contains(&program));
        // An expression nearly always chooses between shells.
        if !shell.contains("${{") && !shell.split_whitespace().any(is_shell) {
            self.conduct.note_unread_script(script);
            return false;
        }
        self.conduct.note_script(&as_pattern(script))
    }

    fn note_action(&mut self, step: Value, uses: &str) -> bool {
        if let Some(path) = local_path(uses) {
            self.conduct.details.uses_local_action = true;
            match self.local.action(path) {
                Some(action) => self.conduct.add(action),
                None => self.conduct.note_gap(Gap::Action(uses.into())),
            }
            return false;
        }
        if let Some(image) = uses.strip_prefix("docker://") {
            self.conduct.stores.use_image(ImageUse::of(image));
            return false;
        }
        let action = uses.split_once('@').map_or("", |(action, _)| action).to_ascii_lowercase();
        let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_./".contains(character);
        if !action.contains('/') || action.starts_with(['.', '/']) || !action.chars().all(is_plain) {
            self.conduct.note_gap(Gap::Uses(uses.into()));
            return false;
        }
        self.conduct.details.publishes |= PUBLISHING_ACTIONS.contains(&action.as_str());
        self.conduct.note_acting_word(&action);
        let inputs = Inputs(step);
        self.note_artifacts(&action, inputs);
        self.note_images(&action, inputs);
        note_caches(&action, inputs, &mut self.conduct.stores);
        IDLE_ACTIONS.contains(&action.as_str())
    }

    fn note_artifacts(&mut self, action: &str, inputs: Inputs) {
        let stores = &mut self.conduct.stores;
        let mut upload = |written: &str| stores.upload(Name(as_pattern(written)), written);
        match action {
            "actions/upload-artifact" => {
                if inputs.may_be("archive", true, true) {
                    upload(inputs.get("name").unwrap_or("artifact"));
                }
                // A file that is not archived is named after itself.
                if inputs.may_be("archive", false, true) {
                    let path = inputs.get("path").unwrap_or_default();
                    let pattern = as_pattern(path);
                    let file = pattern.rsplit(['/', '\\']).next().unwrap_or_default();
                    // A folder may hold the one file.
                    let is_file = file.contains('.') && !pattern.contains('\n');
                    stores.upload(if is_file { Name::from_glob(file) } else { Name::any() }, path);
                }
                self.conduct.note_keys(inputs.names(), &UPLOAD_INPUTS);
            }
            "actions/download-artifact" => {
                // `run-id` counts only with a token, and an expression may still give this run.
                let is_other_run = inputs.get("github-token").is_some()
                    && inputs
                        .get("run-id")
                        .is_some_and(|run| !run.contains("${{") || run.contains("workflow_run") && !run.contains("||"));
                if !is_other_run {
                    stores.download(inputs.get("name").map_or_else(|| inputs.glob(), |name| Name(as_pattern(name))));
                }
                self.conduct.note_keys(inputs.names(), &DOWNLOAD_INPUTS);
            }
            "actions/upload-artifact/merge" => {
                upload(inputs.get("name").unwrap_or("merged-artifacts"));
                stores.download(inputs.glob());
            }
            "actions/upload-pages-artifact" => upload(inputs.get("name").unwrap_or("github-pages")),
            "actions/deploy-pages" => {
                stores.download(Name(as_pattern(inputs.get("artifact_name").unwrap_or("github-pages"))));
            }
            "actions/github-script" => {
                let script = inputs.get("script").unwrap_or_default();
                if script.to_ascii_lowercase().contains("artifact") {
                    self.conduct.note_unread_script(script);
                }
            }
            _ if action.contains("artifact") => self.conduct.note_gap(Gap::Action(action.into())),
            _ => stores.may_upload_unseen |= !action.starts_with("actions/") && !IDLE_ACTIONS.contains(&action),
        }
    }

    fn note_images(&mut self, action: &str, inputs: Inputs) {
        let builds = ["build-push-action", "bake-action", "buildah-build"].iter().any(|name| action.ends_with(name));
        if builds {
            let tags = inputs.get("tags").unwrap_or_default().split(['\n', ',']).map(str::trim);
            self.conduct.stores.build_images(tags.filter(|tag| !tag.is_empty()).collect());
            let outputs = inputs.get("outputs").unwrap_or_default();
            self.conduct.details.publishes |=
                inputs.may_be("push", true, false) || outputs.contains("push=") || outputs.contains("type=registry");
        }
        let names_image = ["image", "image-ref", "image-name"].iter().any(|name| inputs.get(name).is_some());
        if builds || names_image {
            self.conduct.stores.use_image(ImageUse::Any);
        }
    }
}

fn note_caches(action: &str, inputs: Inputs, stores: &mut Stores) {
    // Hosts of runners offer `actions/cache` under their own names.
    let name = action.split_once('/').map_or("", |(_, name)| name);
    let key = match name {
        "cache" | "cache/save" | "cache/restore" => inputs.get("key"),
        "rust-cache" => inputs.get("shared-key"),
        _ => None,
    };
    let Some(key) = key else { return };
    if name != "cache/restore" && inputs.may_be("save-if", true, true) {
        stores.save(as_key(key), &key.split_whitespace().collect::<Vec<_>>().join(" "));
    }
    if name != "cache/save" {
        let fallbacks = inputs.get("restore-keys").unwrap_or_default().lines().filter(|line| !line.trim().is_empty());
        // GitHub restores any cache whose key starts with one of these.
        for mut start in [key].into_iter().chain(fallbacks).map(as_key) {
            start.push_unknown("");
            stores.restore(start);
        }
    }
}

/// The `with` of a step.
#[derive(Clone, Copy)]
struct Inputs<'t>(Value<'t>);

impl<'t> Inputs<'t> {
    fn names(self) -> impl Iterator<Item = &'t str> {
        entries(self.0, "with").map(|(name, _)| name.text())
    }

    /// An action reads a name in any letter case, and takes an empty value for none.
    fn get(self, name: &str) -> Option<&'t str> {
        let (_, value) = entries(self.0, "with").find(|(key, _)| key.text().eq_ignore_ascii_case(name))?;
        Some(value.text().trim()).filter(|text| !text.is_empty())
    }

    /// Whether a flag may have this value. An expression may give either.
    fn may_be(self, name: &str, value: bool, default: bool) -> bool {
        match self.get(name) {
            None => default == value,
            Some(text) => !text.eq_ignore_ascii_case(if value { "false" } else { "true" }),
        }
    }

    fn glob(self) -> Name {
        Name::from_glob(&as_pattern(self.get("pattern").unwrap_or("*")))
    }
}
