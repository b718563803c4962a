//! Programs that run another program or a script, and how each one's arguments say which.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Its operands are a command.
    Wrapper,
    /// A wrapper whose first operand is its own, as the duration of `timeout` is.
    WrapperWithOperand,
    /// A wrapper that first looks in this folder, which may lie in any folder around it.
    Installed(&'static str),
    Shell,
    Python,
    /// Its first operand is a script, unless the code is given with `-e`.
    Interpreter,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Launcher {
    pub role: Role,
    /// The word that must come first, such as the `run` of `uv run`. It may be empty.
    pub subcommand: &'static str,
    /// Its options that take a value, between spaces.
    valued: &'static str,
    /// Those of them that change the folder.
    moving: &'static str,
}

const VENV: Role = Role::Installed(".venv/bin");
const NODE_MODULES: Role = Role::Installed("node_modules/.bin");
const NODE_OPTIONS: &str = "-e -p -r -C --eval --print --require --import --loader --conditions --env-file --tsconfig";
const UV_OPTIONS: &str = "-p -w -i -f -P -C --python --with --with-editable --with-requirements --project --package \
    --extra --no-extra --group --no-group --only-group --env-file --index --default-index --index-url \
    --extra-index-url --find-links --cache-dir --config-file --color --resolution --prerelease --exclude-newer \
    --link-mode --upgrade-package --reinstall-package --refresh-package --python-platform";
const XARGS_OPTIONS: &str = "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars";

pub(super) fn launcher(program: &str) -> Option<Launcher> {
    let name = program.rsplit('/').next().unwrap_or(program);
    let unversioned = name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
    let (role, subcommand, valued, moving) = match unversioned {
        "sh" | "ash" | "bash" | "dash" | "ksh" | "zsh" => (Role::Shell, "", "-o -O --rcfile --init-file", ""),
        "python" | "pypy" => (Role::Python, "", "-c -m -W -X --check-hash-based-pycs", ""),
        "coverage" => (Role::Python, "run", "-m --rcfile --source --include --omit --data-file --context", ""),
        "node" | "nodejs" | "tsx" | "ts-node" => (Role::Interpreter, "", NODE_OPTIONS, ""),
        "bun" => (Role::Interpreter, "", NODE_OPTIONS, "--cwd"),
        "deno" => (Role::Interpreter, "run", "-c --config --import-map", ""),
        "ruby" | "perl" | "lua" | "julia" | "Rscript" => (Role::Interpreter, "", "-e -E -I -M -r", ""),
        "php" => (Role::Interpreter, "", "-c -d -r", ""),
        "builtin" | "command" | "nohup" | "setsid" | "busybox" | "ccache" | "sccache" | "cross-env" => {
            (Role::Wrapper, "", "", "")
        }
        "exec" => (Role::Wrapper, "", "-a", ""),
        "env" => (Role::Wrapper, "", "-u -S --unset --split-string", "-C --chdir"),
        "nice" | "ionice" => (Role::Wrapper, "", "-c -n --adjustment --class --classdata", ""),
        "stdbuf" => (Role::Wrapper, "", "-e -i -o --error --input --output", ""),
        "sudo" => (Role::Wrapper, "", "-g -p -u --group --prompt --user", "-D --chdir"),
        "time" => (Role::Wrapper, "", "-f -o --format --output", ""),
        "xargs" => (Role::Wrapper, "", XARGS_OPTIONS, ""),
        "xvfb-run" => (Role::Wrapper, "", "-e -f -n -p -s -w --server-args --server-num", ""),
        "timeout" => (Role::WrapperWithOperand, "", "-k -s --kill-after --signal", ""),
        "flock" => (Role::WrapperWithOperand, "", "-E -w --conflict-exit-code --timeout --wait", ""),
        "taskset" | "chrt" => (Role::WrapperWithOperand, "", "", ""),
        "bundle" => (Role::Wrapper, "exec", "", ""),
        "conda" | "mamba" | "micromamba" => (Role::Wrapper, "run", "-n -p --name --prefix", "--cwd"),
        "hatch" | "pixi" => (Role::Wrapper, "run", "-e --env --environment --manifest-path", ""),
        "uv" => (VENV, "run", UV_OPTIONS, "--directory"),
        "poetry" => (VENV, "run", "-P --project", "-C --directory"),
        "pdm" | "pipenv" => (VENV, "run", "-p --project", ""),
        "npx" | "bunx" => (NODE_MODULES, "", "-p -w --package --workspace", ""),
        "npm" | "yarn" => (NODE_MODULES, "exec", "-w --package --workspace", "--cwd"),
        "pnpm" => (NODE_MODULES, "exec", "-F --filter", "-C --dir"),
        _ => return None,
    };
    Some(Launcher { role, subcommand, valued, moving })
}

/// An option as it was given. A short one is a single letter, so `-eu` is two of them.
pub(super) struct Given<'w> {
    /// Without its dashes.
    pub name: &'w str,
    pub value: Option<&'w str>,
}

impl Launcher {
    pub fn changes_folder(&self, option: &str) -> bool {
        lists(self.moving, option)
    }

    /// Adds the options that the words start with to `given`, and returns the words after them.
    pub fn options<'w, W: AsRef<str>>(&self, mut words: &'w [W], given: &mut Vec<Given<'w>>) -> &'w [W] {
        while let Some(word) = words.first().map(W::as_ref) {
            let is_option = word.starts_with('-') || self.role == Role::Shell && word.starts_with('+');
            if !is_option || word == "-" && self.role != Role::Wrapper {
                break;
            }
            words = &words[1..];
            if word == "--" {
                break;
            }
            let mut add = |name: &'w str, attached: Option<&'w str>| {
                let takes_value = lists(self.valued, name) || self.changes_folder(name);
                let value =
                    if takes_value { attached.or_else(|| words.split_off_first().map(W::as_ref)) } else { None };
                given.push(Given { name, value });
                takes_value
            };
            if let Some(long) = word.strip_prefix("--") {
                match long.split_once('=') {
                    Some((name, value)) => given.push(Given { name, value: Some(value) }),
                    None => drop(add(long, None)),
                }
                continue;
            }
            for (at, letter) in word.char_indices().skip(1) {
                let (name, rest) = word[at..].split_at(letter.len_utf8());
                if add(name, Some(rest).filter(|rest| !rest.is_empty())) {
                    break;
                }
            }
            // What follows Python's code or module is no longer the interpreter's.
            if self.role == Role::Python && given.last().is_some_and(|last| matches!(last.name, "c" | "m")) {
                break;
            }
        }
        words
    }
}

fn lists(options: &str, name: &str) -> bool {
    options.split_ascii_whitespace().any(|option| option.trim_start_matches('-') == name)
}
