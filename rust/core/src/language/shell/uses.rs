//! Follows a node's `run` through its commands, as a shell would if it took every branch in turn.

use super::launchers::{Given, Launcher, Role, launcher};
use super::parser::{Command, Direction, Step, parse};
use super::state::{Argument, DEPTH, Host, Place, State, UNKNOWN, is_known};
use super::word::assignment;
use crate::language::definition::Definition;
use crate::language::paths;
use crate::language::schema::Field;
use crate::source::Kind;

/// How many nested scripts are followed, since each can start several more.
const NESTED_SCRIPTS: usize = 256;

/// What a node's command uses. Each list is sorted and distinct, and nothing in it need exist.
///
/// Paths are clean and start at the root. One that lies outside the root is absolute.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Uses {
    /// The programs that it starts, including `/bin/sh` for a shell string, and wrappers such as `env`.
    pub programs: Vec<Program>,
    /// What it hands to an interpreter, or sources. `python -m` gives each place where the module may be.
    pub scripts: Vec<String>,
    /// Its other words that may name a file or folder inside the root that it reads.
    pub files: Vec<String>,
    /// Such words that the shell expands, as globs.
    pub globs: Vec<String>,
    /// The `PATH` in the node's `env`.
    pub search: Option<String>,
    /// It could not be read to its end, or only running can tell a program, a script or a folder.
    pub is_partial: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Program {
    /// As the shell sees it once it is expanded: `cc`, `./gen.sh` or `/usr/bin/cc`.
    pub name: String,
    /// The folder that it starts in.
    pub folder: String,
    /// The `PATH` that a bare name is looked up in, unless that is the host's.
    pub search: Option<String>,
    /// Where a name with a slash leads, if that is inside the root.
    pub path: Option<String>,
}

/// What a node's `run` starts, and which files its words name.
pub fn uses(definition: Definition, host: Host) -> Uses {
    follow(definition, host, true)
}

/// As [`uses`], without `files` and `globs`. Every lookup asks this, and those two are most of the cost.
pub fn starts(definition: Definition, host: Host) -> Uses {
    follow(definition, host, false)
}

fn follow(definition: Definition, host: Host, names_files: bool) -> Uses {
    let state = State { host, place: Place::default(), variables: Vec::new() };
    let mut shell = Shell { state, depth: 0, scripts: 0, names_files, uses: Uses::default() };
    shell.start(definition);
    let mut uses = shell.uses;
    uses.programs.sort_unstable();
    uses.programs.dedup();
    for paths in [&mut uses.scripts, &mut uses.files, &mut uses.globs] {
        paths.sort_unstable();
        paths.dedup();
    }
    uses.files.retain(|file| uses.scripts.binary_search(file).is_err());
    uses
}

struct Shell<'h> {
    state: State<'h>,
    depth: usize,
    scripts: usize,
    names_files: bool,
    uses: Uses,
}

impl Shell<'_> {
    fn start(&mut self, definition: Definition) {
        if let Some(folder) = definition.text(Field::Cwd) {
            self.change_folder(&folder);
        }
        if let Some(env) = definition.tree(Field::Env) {
            for (name, value) in env.root().entries() {
                self.state.set(name.text(), self.state.filled(value.text()));
            }
        }
        self.uses.search = self.state.search();
        if definition.json(Field::Run).is_some_and(|json| json.starts_with('"')) {
            self.add_program("/bin/sh");
            self.script(&definition.text(Field::Run).unwrap_or_default());
        } else if let Some(run) = definition.tree(Field::Run).filter(|run| run.root().kind() == Kind::List) {
            let words: Vec<_> = run.root().items().map(|word| Argument::new(self.state.filled(word.text()))).collect();
            self.execute(&words, None);
        }
    }

    fn script(&mut self, text: &str) {
        self.scripts += 1;
        if self.scripts > NESTED_SCRIPTS {
            self.uses.is_partial = true;
            return;
        }
        let script = parse(text);
        self.uses.is_partial |= script.is_malformed;
        let mut outer = Vec::new();
        for step in &script.steps {
            match step {
                Step::Command(command) => self.command(command),
                Step::EnterSubshell => outer.push(self.state.save()),
                Step::LeaveSubshell => outer.pop().into_iter().for_each(|saved| self.state.restore(saved)),
            }
        }
    }

    fn command(&mut self, command: &Command) {
        let mut words = Vec::with_capacity(command.words.len());
        let declares = command.words.first().is_some_and(|first| is_declaration(&first.text));
        for word in &command.words {
            self.state.expand(word, !declares, &mut words);
        }
        let mut input = None;
        for redirection in &command.redirections {
            match redirection.direction {
                Direction::Read => self.add_file(&self.state.value_of(&redirection.target)),
                Direction::Text => input = Some(self.state.value_of(&redirection.target)),
                Direction::Write | Direction::Duplicate => {}
            }
        }
        let before = self.state.variables.len();
        for word in &command.assignments {
            self.state.assign(&self.state.value_of(word));
        }
        let after = self.state.variables.len();
        if let Some((name, arguments)) = words.split_first() {
            if !self.run_builtin(&name.text, arguments) {
                self.execute(&words, input.as_deref());
            }
            // They were for this command alone.
            self.state.variables.drain(before..after);
        }
    }

    /// Returns false if the shell does not do this itself.
    fn run_builtin(&mut self, name: &str, arguments: &[Argument]) -> bool {
        let operand = || arguments.iter().map(Argument::as_ref).find(|&word| word == "-" || !word.starts_with('-'));
        match name {
            "cd" => self.change_folder(operand().unwrap_or(UNKNOWN)),
            "pushd" if self.state.place.pushed.len() < DEPTH => {
                self.state.place.pushed.push(self.state.place.folder.clone());
                self.change_folder(operand().unwrap_or(UNKNOWN));
            }
            "pushd" => self.change_folder(UNKNOWN),
            "popd" => self.state.place.folder = self.state.place.pushed.pop().unwrap_or(UNKNOWN.into()),
            "." | "source" => {
                operand().into_iter().for_each(|script| self.add_script(script));
                self.add_arguments(arguments);
            }
            "eval" => {
                let words: Vec<&str> = arguments.iter().map(Argument::as_ref).collect();
                self.deeper(|shell| shell.script(&words.join(" ")));
            }
            "trap" if arguments.len() > 1 => self.in_child(|shell| shell.script(&arguments[0].text)),
            "for" | "select" => {
                operand().into_iter().for_each(|name| self.state.set(name, UNKNOWN));
                self.add_arguments(arguments.get(2..).unwrap_or_default());
            }
            "read" | "unset" => {
                arguments.iter().for_each(|name| self.state.set(&name.text, UNKNOWN));
            }
            "[" | "[[" | "test" => {
                let tests =
                    arguments.windows(2).filter(|pair| matches!(&*pair[0].text, "-e" | "-f" | "-r" | "-s" | "-x"));
                tests.for_each(|pair| self.add_file(&pair[1].text));
            }
            ":" | "break" | "case" | "continue" | "echo" | "exit" | "false" | "printf" | "pwd" | "return" => {}
            "set" | "shift" | "shopt" | "trap" | "true" | "ulimit" | "umask" | "wait" => {}
            _ if is_declaration(name) => arguments.iter().for_each(|word| self.state.assign(&word.text)),
            _ => return false,
        }
        true
    }

    /// Starts a program. `input` is the text of a here-document.
    fn execute(&mut self, words: &[Argument], input: Option<&str>) {
        let Some((program, arguments)) = words.split_first() else { return };
        let name = &*program.text;
        if !matches!(name, "builtin" | "command" | "exec") {
            self.add_program(name);
        }
        match (name, launcher(name)) {
            (_, Some(launcher)) => self.in_child(|shell| shell.launch(launcher, arguments, input)),
            // These read no file that they are given.
            ("echo" | "mkdir" | "printf" | "rm" | "rmdir" | "tee" | "touch", _) => {}
            ("find", _) => {
                let mut parts = arguments.split(|word| matches!(&*word.text, "-exec" | "-execdir"));
                self.add_arguments(parts.next().unwrap_or_default());
                parts.for_each(|command| self.in_child(|shell| shell.execute(command, None)));
            }
            _ => self.add_arguments(arguments),
        }
    }

    fn launch(&mut self, launcher: Launcher, arguments: &[Argument], input: Option<&str>) {
        let mut options = Vec::new();
        let mut operands = launcher.options(arguments, &mut options);
        if !launcher.subcommand.is_empty() {
            match operands.split_first() {
                Some((first, rest)) if first.text == launcher.subcommand => {
                    operands = launcher.options(rest, &mut options);
                }
                _ => return self.add_arguments(arguments),
            }
        }
        for Given { name, value } in &options {
            match value {
                Some(folder) if launcher.changes_folder(name) => self.change_folder(folder),
                // Most values are counts and names, so only what looks like a path is taken for one.
                Some(value) if value.contains(['.', '/']) && !matches!(*name, "c" | "e" | "m") => self.add_file(value),
                _ => {}
            }
        }
        let given = |names: &[&str]| options.iter().find(|option| names.contains(&option.name));
        let is_code =
            |option: &Given| option.value.is_some() && matches!(option.name, "e" | "E" | "p" | "eval" | "print");
        let is_python_script = operands.first().is_some_and(|first| first.text.ends_with(".py"));
        match launcher.role {
            Role::Wrapper => match given(&["S", "split-string"]).and_then(|option| option.value) {
                Some(command) => {
                    self.script(command);
                    self.add_arguments(operands);
                }
                None => self.execute_wrapped(operands, input),
            },
            Role::WrapperWithOperand => match operands {
                [_, option, script] if option.text == "-c" => self.script(&script.text),
                _ => self.execute_wrapped(operands.get(1..).unwrap_or_default(), input),
            },
            Role::Installed(folder) => {
                self.state.search_first(folder);
                if given(&["m", "module"]).is_some() && !operands.is_empty() {
                    self.add_program("python");
                    self.add_module(&operands[0].text);
                    self.add_arguments(&operands[1..]);
                } else if is_python_script {
                    self.add_program("python");
                    self.interpret(operands);
                } else {
                    self.execute_wrapped(operands, input);
                }
            }
            Role::Shell if given(&["c"]).is_some() => self.run_inline(operands),
            Role::Shell if operands.is_empty() || given(&["s"]).is_some() => self.script(input.unwrap_or_default()),
            Role::Python if given(&["c", "m"]).is_some() => {
                given(&["m"]).and_then(|option| option.value).into_iter().for_each(|module| self.add_module(module));
                self.add_arguments(operands);
            }
            Role::Interpreter if options.iter().any(is_code) => {
                self.add_arguments(operands);
            }
            Role::Interpreter if operands.len() > 1 && operands[0].text == "run" => self.interpret(&operands[1..]),
            Role::Shell | Role::Python | Role::Interpreter => self.interpret(operands),
        }
    }

    fn execute_wrapped(&mut self, words: &[Argument], input: Option<&str>) {
        let assignments = words.iter().take_while(|word| assignment(&word.text).is_some()).count();
        words[..assignments].iter().for_each(|word| self.state.assign(&word.text));
        self.execute(&words[assignments..], input);
    }

    /// `sh -c SCRIPT NAME ARGUMENT...`
    fn run_inline(&mut self, operands: &[Argument]) {
        let Some((script, parameters)) = operands.split_first() else { return };
        let texts: Vec<&str> = parameters.iter().map(Argument::as_ref).collect();
        for (number, text) in texts.iter().enumerate().take(10) {
            self.state.set(&number.to_string(), *text);
        }
        self.state.set("@", texts.get(1..).unwrap_or_default().join(" "));
        self.add_arguments(parameters.get(1..).unwrap_or_default());
        self.script(&script.text);
    }

    /// `SCRIPT ARGUMENT...`, where the script `-` is the standard input.
    fn interpret(&mut self, operands: &[Argument]) {
        if let Some(script) = operands.first().filter(|script| script.text != "-") {
            self.add_script(&script.text);
        }
        self.add_arguments(operands);
    }

    fn deeper(&mut self, run: impl FnOnce(&mut Self)) {
        if self.depth == DEPTH {
            self.uses.is_partial = true;
            return;
        }
        self.depth += 1;
        run(self);
        self.depth -= 1;
    }

    /// Runs what can't change this shell's folder or variables.
    fn in_child(&mut self, run: impl FnOnce(&mut Self)) {
        let saved = self.state.save();
        self.deeper(run);
        self.state.restore(saved);
    }

    fn change_folder(&mut self, to: &str) {
        self.state.change_folder(to);
        self.uses.is_partial |= !is_known(&self.state.place.folder);
    }

    fn add_program(&mut self, name: &str) {
        let is_path = name.contains('/');
        let is_relative = is_path && !name.starts_with('/');
        let knows_folder = is_known(&self.state.place.folder);
        if !is_known(name) || is_relative && !knows_folder {
            self.uses.is_partial = true;
            return;
        }
        // Most absolute names, and `/bin/sh` among them, are plainly outside.
        let may_be_inside = is_relative || name.starts_with(self.state.host.root);
        self.uses.programs.push(Program {
            name: name.into(),
            folder: if knows_folder { self.state.place.folder.clone() } else { String::new() },
            search: if is_path { None } else { self.state.search() },
            path: may_be_inside.then(|| self.state.resolve_inside(name)).flatten(),
        });
    }

    fn add_script(&mut self, word: &str) {
        let path = self.state.resolve(word);
        self.uses.is_partial |= path.is_none();
        self.uses.scripts.extend(path.filter(|path| !path.is_empty()));
    }

    /// Adds the files that `python -m` may run: the module, and the packages around it.
    fn add_module(&mut self, module: &str) {
        let module = module.replace('.', "/");
        let search = self.state.own_variable("PYTHONPATH").unwrap_or_default().to_owned();
        let folders = [".", "src"].into_iter().chain(search.split(':').filter(|folder| !folder.is_empty()));
        for folder in folders.take(DEPTH) {
            self.add_script(&format!("{folder}/{module}.py"));
            self.add_script(&format!("{folder}/{module}/__main__.py"));
            for package in [&*module].into_iter().chain(paths::ancestors(&module).take(DEPTH)) {
                self.add_script(&format!("{folder}/{package}/__init__.py"));
            }
        }
    }

    fn add_arguments(&mut self, arguments: &[Argument]) {
        if !self.names_files {
            return;
        }
        for argument in arguments {
            let word = &*argument.text;
            // `--config=PATH` and `if=PATH`
            if let Some((_, value)) = word.split_once('=') {
                self.add_file(value);
            }
            if word.starts_with('-') {
                continue;
            }
            if argument.is_glob {
                self.add_glob(word);
            }
            self.add_file(word);
            // A file of further arguments, and a test in a file.
            if let Some(file) =
                word.strip_prefix('@').or_else(|| Some(&word[..word.find(':')?]).filter(|_| word.contains("::")))
            {
                self.add_file(file);
            }
        }
    }

    fn add_file(&mut self, word: &str) {
        if self.names_files && !word.is_empty() && !word.contains('\n') {
            self.uses.files.extend(self.state.resolve_inside(word));
        }
    }

    fn add_glob(&mut self, word: &str) {
        let glob = self.state.resolve_inside(word);
        self.uses.globs.extend(glob.filter(|glob| fast_glob::validate(glob).is_ok()));
    }
}

/// Whether a command's arguments set variables.
fn is_declaration(name: &str) -> bool {
    matches!(name, "declare" | "export" | "local" | "readonly" | "typeset")
}
