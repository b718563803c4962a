//! The first graph file of a workspace: from its turbo.json, or else from its members' scripts.

use std::path::Path;

use edgewise_core::data::Data;
use edgewise_core::findings::{self, Finding};
use edgewise_core::resolve::Options;
use edgewise_core::source::{Kind, Value};
use edgewise_core::tasks::Dialect;

use super::members::Members;
use super::turbo;
use crate::{Root, folders};

const HEAD: &str = "\
# A task makes one node for each member, such as `web#build`. `edgewise list` shows them, and `edgewise run TASK` runs one.
";
const WIDTH: usize = 116;

/// The scripts that become tasks, in order, with what each needs.
const SCRIPTS: [(&str, &str); 7] = [
    ("build", "^build"),
    ("test", "build"),
    ("lint", "^build"),
    ("typecheck", "^build"),
    ("check-types", "^build"),
    ("type-check", "^build"),
    ("dev", "^build"),
];
/// The packages that show a framework, and the outputs of its build.
const BUILD_OUTPUTS: [(&str, &str); 4] = [
    ("next", r#".next/**, "!.next/cache""#),
    ("nuxt", ".output/**"),
    ("@sveltejs/kit", ".svelte-kit/output/**, build/**"),
    ("react-scripts", "build/**"),
];
/// The tasks of the workspaces that have no scripts. Their tools build what a test needs themselves.
const NATIVE_TESTS: [(&str, &str); 3] =
    [("uv", r#"uv run --package "$EDGEWISE_MEMBER" pytest"#), ("cargo", "cargo test"), ("go", "go test ./...")];

/// The text of a graph file with tasks for the workspaces in a folder. Nothing if there is no task to write.
pub fn first_tasks(folder: &Path) -> Result<Option<String>, Vec<Finding>> {
    let root = Root::new(folder.into());
    let turbo = turbo::FILES.iter().find_map(|name| root.load(name));
    let members = Members::in_root(&root, turbo.is_some());
    if findings::has_errors(&members.draft.findings) && !members.draft.is_parsed {
        return Err(members.draft.findings.clone());
    }
    let Some(manifest) = crate::discover(folder, true)
        .into_iter()
        .find(|found| turbo.is_none() || found.importer == crate::Importer::Js)
    else {
        return Ok(None);
    };
    let Some(file) = turbo else {
        let tasks = from_scripts(&members, &root);
        return Ok((!tasks.is_empty()).then(|| format!("{HEAD}workspace: .\ntasks:\n{tasks}")));
    };
    let (tree, draft) = turbo::translate(&file, &root, &members, Dialect::Own, &Options::default());
    let tree = tree.ok_or(draft.findings)?;
    let mut text = format!("{HEAD}workspace: {}\n", manifest.path.file_name().unwrap_or_default().to_string_lossy());
    write_block(tree.root(), 0, &mut text);
    Ok(tree.root().get("tasks").is_some_and(|tasks| tasks.count() > 0).then_some(text))
}

fn from_scripts(members: &Members, root: &Root) -> String {
    let packages = || members.ordinary().filter_map(|member| members.package(member));
    let has = |name: &str| packages().any(|package| package.script(name).is_some());
    let mut text = String::new();
    for (name, needs) in SCRIPTS.into_iter().filter(|(name, _)| has(name)) {
        text += &format!("  {name}:\n    script: {name}\n");
        if has("build") {
            text += &format!("    needs: {needs}\n");
        }
        if name == "build" {
            let mut outputs = vec!["dist/**"];
            let is_used = |framework| packages().any(|package| package.depends_on(framework));
            outputs.extend(BUILD_OUTPUTS.iter().filter(|known| is_used(known.0)).map(|known| known.1));
            text += &format!("    outputs: [{}]  # name all that the builds write\n", outputs.join(", "));
        }
        if name == "dev" {
            text += "    service: true\n";
        }
    }
    let imported = members.draft.imported.as_deref().expect("the members were read");
    let mut is_name_taken = has("test");
    for (tag, command) in NATIVE_TESTS {
        let mut tagged =
            members.ordinary().filter(|&member| imported.details(member).tags.iter().any(|own| own == tag)).peekable();
        if tagged.peek().is_none() {
            continue;
        }
        // pytest fails where it finds no test.
        let has_tests = |&member: &u32| root.path(&folders::child(members.folder(member), "tests")).is_dir();
        let (tested, untested): (Vec<u32>, Vec<u32>) = tagged.partition(|member| tag != "uv" || has_tests(member));
        if tested.is_empty() {
            continue;
        }
        let left_out =
            untested.iter().map(|&member| format!(", {}", scalar(&format!("!{}", members.draft.nodes.id(member)))));
        let name = if std::mem::replace(&mut is_name_taken, true) { format!("test-{tag}") } else { "test".into() };
        text +=
            &format!("  {name}:\n    run: {command}\n    members: [\"tag:{tag}\"{}]\n", left_out.collect::<String>());
    }
    text
}

/// Text for YAML, in quotes unless it is surely read as it is.
fn scalar(text: &str) -> String {
    let is_common = |next: char| next.is_ascii_alphanumeric() || "_-./*#^".contains(next);
    let opens_well = text.starts_with(|first: char| first.is_ascii_alphabetic() || "_/^".contains(first));
    let is_word = ["true", "false", "null"].contains(&&*text.to_ascii_lowercase());
    if opens_well && !is_word && text.chars().all(is_common) { text.into() } else { Data::Text(text.into()).to_json() }
}

fn write_block(mapping: Value, depth: usize, out: &mut String) {
    let indent = "  ".repeat(depth);
    for (key, value) in mapping.entries() {
        let mut line = format!("{indent}{}:", scalar(key.text()));
        match value.kind() {
            Kind::Map => {
                *out += &(line + "\n");
                write_block(value, depth + 1, out);
                continue;
            }
            Kind::List => {
                line += " [";
                for (at, item) in value.items().map(|item| scalar(item.text())).enumerate() {
                    if at > 0 && line.len() + item.len() > WIDTH {
                        *out += &(line + ",\n");
                        line = format!("{indent}  ");
                    } else if at > 0 {
                        line += ", ";
                    }
                    line += &item;
                }
                line += "]";
            }
            Kind::Text => line += &format!(" {}", scalar(value.text())),
            _ => line += &format!(" {}", value.text()),
        }
        *out += &(line + "\n");
    }
}
