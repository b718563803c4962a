//! Runs a script of package.json as its package manager would.
//!
//! Starting a manager takes longer than many scripts do. So a script goes straight to the shell, with the manager's
//! hooks, variables and `PATH`, unless the script or a setting could tell the difference.

use edgewise_core::tasks::{Command, Script};
use edgewise_core::{shell, template};

use crate::workspace::js::{Manager, Package, Tooling};
use crate::{Root, folders};

/// Settings under which a manager runs scripts in another way. They are written without `-`, and in lower case.
const SETTINGS: [&str; 12] = [
    "enableprepostscripts",
    "executionenv",
    "extrabinpaths",
    "ifpresent",
    "ignorescripts",
    "injectenvironmentfiles",
    "modulesdir",
    "nodeoptions",
    "scriptshell",
    "shellemulator",
    "usenodeversion",
    "[run]",
];
const SETTINGS_FILES: [&str; 5] = [".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "pnpm-workspace.yaml"];
/// With one of these, the manager sets up Node.js or the variables itself.
const SET_UP_FILES: [&str; 3] = [".pnp.cjs", ".pnp.js", ".env.yarn"];
/// These ask the manager that started them where it is, or come with it.
const NEED_MANAGER: [&str; 6] = ["node-gyp", "npm-run-all", "npm-run-all2", "run-p", "run-s", "wireit"];

/// For each framework: the packages that show it, and the variables that it builds into its outputs.
const FRAMEWORKS: [(&[&str], &[&str]); 15] = [
    (&["astro"], &["PUBLIC_*"]),
    (&["blitz"], &["NEXT_PUBLIC_*"]),
    (&["react-scripts", "react-dev-utils"], &["REACT_APP_*"]),
    (&["expo"], &["EXPO_PUBLIC_*"]),
    (&["gatsby"], &["GATSBY_*"]),
    (&["next"], &["NEXT_PUBLIC_*", "NEXT_DEPLOYMENT_ID"]),
    (&["nitropack", "nitropack-nightly", "nitro", "nitro-nightly"], &["NITRO_*", "SERVER_*"]),
    (&["nuxt", "nuxt-edge", "nuxt3", "nuxt3-edge"], &["NUXT_*", "NITRO_*", "SERVER_*"]),
    (&["@redwoodjs/core"], &["REDWOOD_ENV_*"]),
    (&["@remix-run/dev", "@remix-run/react", "@remix-run/serve", "@react-router/dev"], &["REMIX_*"]),
    (&["@sanity/cli"], &["SANITY_STUDIO_*"]),
    (&["solid-start"], &["VITE_*"]),
    (&["@sveltejs/kit"], &["VITE_*", "PUBLIC_*"]),
    (&["vite"], &["VITE_*"]),
    (&["@vue/cli-service"], &["VUE_APP_*"]),
];

/// How one workspace's scripts are run.
pub(super) struct Runner {
    tooling: Tooling,
    /// The workspace's folder, from the graph's root.
    folder: String,
    is_always_needed: bool,
}

impl Runner {
    pub fn new(workspace: &Root, folder: &str) -> Self {
        let tooling = Tooling::of(workspace);
        let plain = |name: &str| Some(workspace.load(name)?.text.to_ascii_lowercase().replace('-', ""));
        let texts: Vec<String> = SETTINGS_FILES.into_iter().filter_map(plain).collect();
        let lines = || texts.iter().flat_map(|text| text.lines()).map(str::trim_start);
        let has_setting = lines().any(|line| SETTINGS.iter().any(|setting| line.starts_with(setting)));
        // Plug'n'Play is Yarn's default, and its files are not there before the first install.
        let has_node_modules = lines().any(|line| line.starts_with("nodelinker") && line.contains("nodemodules"));
        let is_always_needed = has_setting
            || tooling.pins_runtime
            || tooling.manager == Manager::Yarn && !has_node_modules
            || SET_UP_FILES.iter().any(|name| workspace.path(name).exists());
        Self { tooling, folder: folder.into(), is_always_needed }
    }

    fn program(&self) -> &'static str {
        match self.tooling.manager {
            Manager::Npm | Manager::Unknown => "npm",
            Manager::Pnpm => "pnpm",
            Manager::Yarn1 | Manager::Yarn => "yarn",
            Manager::Bun => "bun",
        }
    }

    /// Whether `preNAME` and `postNAME` run. Nothing if that depends on a version that is not known.
    fn runs_hooks(&self) -> Option<bool> {
        match self.tooling.manager {
            Manager::Yarn => Some(false),
            Manager::Pnpm => self.tooling.major.map(|major| major >= 9),
            _ => Some(true),
        }
    }

    /// `folder` is the package's, from the graph's root.
    pub fn script(&self, package: &Package, folder: &str, name: &str) -> Option<Script> {
        let own = package.script(name)?;
        let hook = |prefix: &str| {
            let event = format!("{prefix}{name}");
            package.script(&event).filter(|_| self.runs_hooks() != Some(false)).map(|text| (event, text))
        };
        let steps: Vec<(String, &str)> =
            [hook("pre"), Some((name.into(), own)), hook("post")].into_iter().flatten().collect();
        let mut env = self.variables(package, folder);
        env.push(("npm_lifecycle_event".into(), template::escape(name).into()));
        env.push(("npm_lifecycle_script".into(), template::escape(own).into()));
        let is_direct = !self.is_always_needed
            && !package.has_own_settings
            && (steps.len() == 1 || self.runs_hooks().is_some())
            && steps.iter().all(|(_, text)| self.is_same_in_shell(text, &env));
        let used = FRAMEWORKS.iter().filter(|(signs, _)| signs.iter().any(|sign| package.depends_on(sign)));
        let reads_env = used.flat_map(|framework| framework.1).copied().collect();
        if is_direct {
            return Some(Script { command: Command::Shell(self.shell_text(&steps, name, folder)), env, reads_env });
        }
        let mut words = vec![self.program().into(), "run".into(), name.into()];
        // Only npm takes what follows for its own options.
        words.extend((self.program() == "npm").then(|| "--".into()));
        Some(Script { command: Command::Arguments(words), env: Vec::new(), reads_env })
    }

    fn variables(&self, package: &Package, folder: &str) -> Vec<(String, String)> {
        let absolute = |path: &str| {
            let slash = if path.is_empty() { "" } else { "/" };
            ["${{ paths.root }}", slash, &template::escape(path)].concat()
        };
        let version = self.tooling.version.as_deref().unwrap_or("?");
        let mut env = vec![
            ("EDGEWISE_WORKSPACE".into(), absolute(&self.folder)),
            ("INIT_CWD".into(), absolute(folder)),
            ("npm_config_user_agent".into(), template::escape(&format!("{}/{version}", self.program())).into()),
            ("npm_package_json".into(), absolute(&folders::child(folder, "package.json"))),
        ];
        match self.tooling.manager {
            Manager::Pnpm => env.push(("PNPM_SCRIPT_SRC_DIR".into(), absolute(folder))),
            Manager::Yarn => env.push(("PROJECT_CWD".into(), absolute(&self.folder))),
            _ => {}
        }
        for (key, value) in &package.variables {
            let is_given =
                matches!(&**key, "name" | "version") || !matches!(self.tooling.manager, Manager::Yarn | Manager::Bun);
            env.extend(is_given.then(|| (format!("npm_package_{key}"), template::escape(value).into())));
        }
        env
    }

    /// Whether `sh` with these variables does what the manager would do with a script.
    fn is_same_in_shell(&self, text: &str, env: &[(String, String)]) -> bool {
        let is_part = |next: char| next.is_ascii_alphanumeric() || matches!(next, '_' | '-');
        let mut words = text.split(|next| !is_part(next));
        let is_managers = |word: &str| {
            let is_variable = word.starts_with("npm_") || word.starts_with("BERRY_") || word == "NODE";
            is_variable && !env.iter().any(|(name, _)| name == word) || NEED_MANAGER.contains(&word)
        };
        if words.clone().any(is_managers) || shell::parse(text).is_malformed {
            return false;
        }
        // Yarn has a shell of its own, and Bun takes bash. Both put themselves in the place of some programs.
        let is_plain = || {
            let is_common = |next: char| is_part(next) || " ./:,=@+%&|'\"".contains(next);
            text.chars().all(is_common) && !text.replace("&&", "").contains('&')
        };
        match self.tooling.manager {
            Manager::Yarn => is_plain() && !words.any(|word| matches!(word, "run" | "yarn" | "yarnpkg")),
            Manager::Bun => {
                is_plain() && !words.any(|word| matches!(word, "npm" | "npx" | "pnpm" | "pnpx" | "yarn" | "source"))
            }
            _ => true,
        }
    }

    /// The folders whose `node_modules/.bin` is searched: all around the package, or for pnpm and Yarn just two.
    fn search_path(&self, folder: &str) -> String {
        let inside = folder.strip_prefix(&self.folder).unwrap_or_default();
        let depth = inside.split('/').filter(|name| !name.is_empty()).count();
        let has_between = matches!(self.tooling.manager, Manager::Npm | Manager::Bun | Manager::Unknown);
        let mut path = String::from("$INIT_CWD/node_modules/.bin:");
        for up in (1..depth).filter(|_| has_between) {
            path += &format!("$INIT_CWD/{}node_modules/.bin:", "../".repeat(up));
        }
        if folder != self.folder {
            path += "$EDGEWISE_WORKSPACE/node_modules/.bin:";
        }
        path + "$PATH"
    }

    /// A manager's shell goes on after a failed line, so `-e` is turned off. It stays on between the hooks.
    fn shell_text(&self, steps: &[(String, &str)], name: &str, folder: &str) -> String {
        let path = format!("export PATH=\"{}\"", self.search_path(folder));
        if let [(_, only)] = steps {
            // Mostly the executor finds the place for arguments itself, and only when there are any.
            let only = if shell::with_arguments(only, 1).is_some() { (*only).into() } else { with_arguments(only) };
            return format!("set +e; {path}\n{only}");
        }
        let quoted = |text: &str| format!("'{}'", text.replace('\'', "'\\''"));
        let mut lines = vec![path];
        for (event, text) in steps {
            lines.push(if event == name {
                // Arguments after `--` are for the script itself, and not for its hooks.
                format!("(set +e\n{}\n)", with_arguments(text))
            } else {
                let event = quoted(event);
                let script = quoted(text);
                format!("(set +e; export npm_lifecycle_event={event} npm_lifecycle_script={script}\n{text}\n)")
            });
        }
        lines.join("\n")
    }
}

/// A manager puts arguments at the end of the text, whatever stands there. Where that would be no valid script, or
/// they would be lost, the text stays as it is, and arguments are refused.
fn with_arguments(text: &str) -> String {
    let text = text.trim_end();
    let last_word = text.rsplit([' ', ';']).next().unwrap_or_default();
    let is_closed = text.ends_with([';', '&', ')', '}', '\\']) || matches!(last_word, "done" | "fi" | "esac");
    if is_closed || text.contains(['\n', '#']) || text.contains("<<") {
        return shell::with_arguments(text, 1).unwrap_or(text.into()).into();
    }
    format!("{text} \"$@\"")
}
