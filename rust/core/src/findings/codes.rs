/// An error refuses the graph; a warning does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
        }
    }
}

macro_rules! registry {
    ($($(#[doc = $line:literal])+ $variant:ident = $name:literal, $severity:ident;)+) => {
        /// Every kind of finding. The doc comment is its entry on the reference page.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code {
            $($(#[doc = $line])+ $variant,)+
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant),+];

            pub fn name(self) -> &'static str {
                match self { $(Code::$variant => $name),+ }
            }

            /// The severity that findings of this kind have unless they say otherwise.
            pub fn severity(self) -> Severity {
                match self { $(Code::$variant => Severity::$severity),+ }
            }

            /// What it means and how to mend it, in Markdown.
            pub fn explanation(self) -> String {
                let lines: &[&str] = match self { $(Code::$variant => &[$($line),+]),+ };
                lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join("\n")
            }
        }
    };
}

registry! {
    /// The file is not valid JSON, YAML or TOML, a line of an edge list is not clearly two names, or
    /// the bytes are not text. Nothing else is checked until the file parses.
    Syntax = "syntax", Error;
    /// The input is past one of the stated limits on size, nesting or expansion.
    LimitExceeded = "limit-exceeded", Error;
    /// A key that the schema does not have, or that means nothing where it stands. No key is ever
    /// ignored. Keep data of your own under `meta`.
    UnknownField = "unknown-field", Error;
    /// A value of the wrong type, out of range, or at odds with another key of the same node.
    InvalidValue = "invalid-value", Error;
    /// A mapping gives one key twice. The finding shows both places.
    DuplicateKey = "duplicate-key", Error;
    /// Two nodes have one id. Ids are compared in Unicode NFC, and the ids that subgraphs and
    /// matrices make count too.
    DuplicateId = "duplicate-id", Error;
    /// `needs` names a node that is not declared. There is one finding for each unknown name, and it
    /// lists every node that needs it.
    UnknownNode = "unknown-node", Error;
    /// Nodes need each other, so none of them can go first. There is one finding for each cyclic
    /// component. It shows a shortest cycle through the component's smallest id, and lists that
    /// cycle's nodes from dependency to dependent.
    Cycle = "cycle", Error;
    /// An edge with `intent: load` would slow every host to suit one. Remove it, give both nodes
    /// `resources`, and set the pool's size in the profile of the host that needs it.
    LoadEdge = "load-edge", Error;
    /// A node lists one dependency twice, with different intents. Keep `correctness` if the node is
    /// wrong without the dependency, else `cost_gate`.
    ConflictingIntent = "conflicting-intent", Error;
    /// A parameter has no default, and neither `--param` nor the instance's `with` gives a value.
    MissingParameter = "missing-parameter", Error;
    /// `--param` or an instance's `with` sets a parameter that is not declared.
    UnknownParameter = "unknown-parameter", Error;
    /// A parameter's value is not of its type, not among its `choices`, or outside its bounds.
    InvalidParameter = "invalid-parameter", Error;
    /// A `${{ }}` reference is malformed, names nothing, or names a node to which no correctness path
    /// leads.
    UnresolvedReference = "unresolved-reference", Error;
    /// A reference stands in a shell string, where its value would be read as shell syntax. Pass it
    /// through `env`, or write `run` as a list.
    ShellReference = "shell-reference", Error;
    /// `use` names no entry of `subgraphs`.
    UnknownSubgraph = "unknown-subgraph", Error;
    /// A subgraph uses itself, directly or through others.
    RecursiveSubgraph = "recursive-subgraph", Error;
    /// A `when` is no choice of its branch, stands on a cost gate or on an edge from a node without
    /// `choices`; or a node needs two choices that exclude each other, so that it can never run.
    InvalidBranch = "invalid-branch", Error;
    /// A node reads what another writes, and no path of correctness edges leads from the writer to
    /// the reader. A cost gate does not count, since a profile may race or relax it.
    MissingEdge = "missing-edge", Error;
    /// Two nodes write the same output or report, or one covers the root, the graph file, the settings
    /// or one of the node's own literal inputs. A node owns its outputs, and they are cleared before it runs.
    OutputConflict = "output-conflict", Error;
    /// A path is absolute, or climbs out of the graph's folder.
    PathOutsideRoot = "path-outside-root", Error;
    /// A selector matches no node, or the selection needs an `effect` node that it does not name.
    InvalidSelector = "invalid-selector", Error;
    /// The profile does not exist, or its settings contradict each other, as `race` or `relax` do
    /// under a finite budget.
    InvalidProfile = "invalid-profile", Error;
    /// A selected node asks for more of a resource than the profile's pool holds, so it could never
    /// start.
    PoolTooSmall = "pool-too-small", Error;
    /// The profile has a pool that no node of the graph uses, which is often a misspelling.
    UnusedPool = "unused-pool", Warning;
    /// A chain of edges breaks a `[[forbid]]`, `[[layers]]` or `[[acyclic]]` rule of the settings, or an
    /// import-linter contract. The finding lists the chain's nodes from dependency to dependent. Remove an
    /// edge, or accept it for now with `edgewise baseline`.
    ForbiddenEdge = "forbidden-edge", Error;
    /// A rule of the settings, or one of its selectors, matches nothing, so it guards nothing. This is
    /// what a misspelling or a renamed node leaves behind.
    UnmatchedRule = "unmatched-rule", Error;
    /// An import-linter contract was not checked, or not in full: its type or an option is unknown, or
    /// a root package lies outside the folder. Keep running import-linter for that contract.
    UncheckedContract = "unchecked-contract", Warning;
    /// The baseline accepts a violation that is gone. `edgewise baseline --prune` removes its line, so
    /// that it can't come back unseen.
    StaleBaseline = "stale-baseline", Warning;
    /// An importer met something that it can't follow without running a program or using the network,
    /// such as a remote `include`, or a source file that it can't read. The graph may lack nodes or edges because of it.
    UnresolvedImport = "unresolved-import", Warning;
    /// A member of a uv or JavaScript workspace imports another that its manifest does not name, so no
    /// install, order or `affected` counts that edge. It is only a warning if no user of the member would
    /// fail: the import is for types, is lazy, goes by a path, or stands in a test or a script.
    UndeclaredDependency = "undeclared-dependency", Error;
    /// A GitHub job reads `needs.JOB` and does not list that job under `needs`. GitHub gives it an
    /// empty value, and no error.
    UndeclaredNeed = "undeclared-need", Warning;
    /// A GitHub job reads an output that the job which it needs does not declare, so the value is
    /// always empty.
    UnknownOutput = "unknown-output", Warning;
    /// A GitHub job collects the results of most jobs, as a required status check does, and misses
    /// some. Those can fail while it passes.
    UncollectedJob = "uncollected-job", Warning;
    /// A file has changed that no node owns, and the policy for such files is `error`.
    UnownedFile = "unowned-file", Error;
    /// An attempt was seen to open a file in the root that neither its node's `inputs` nor an ancestor's
    /// outputs cover. The cache is still right here, but a host that can't observe would miss a change to
    /// that file. Add the file, or `auto`, to `inputs`. Only `run` finds this.
    UndeclaredInput = "undeclared-input", Warning;
    /// An attempt left a file in the root that its node's `outputs`, `reports` and `ignores` don't cover.
    /// The cache can't put that file back, so the node hits only while it is as the attempt left it. A
    /// source that it changes in place, as a formatter does, goes under `inputs`. Only `run` finds this.
    UndeclaredOutput = "undeclared-output", Warning;
    /// An attempt was seen to open another node's output, and no path of correctness edges leads from the
    /// writer to the reader, so what it gets depends on timing. If the output changes later in the same
    /// run, the reader fails. Add the writer to its `needs`. Only `run` finds this.
    HiddenEdge = "hidden-edge", Warning;
}

impl Code {
    pub fn named(name: &str) -> Option<Code> {
        Code::ALL.iter().copied().find(|code| code.name() == name)
    }

    /// Whether `[levels]` may make it a warning or turn it off. Other errors mean that the graph was not read whole,
    /// or that running it would give wrong results.
    pub fn can_be_lowered(self) -> bool {
        self.severity() == Severity::Warning
            || matches!(self, Code::Cycle | Code::LoadEdge | Code::ForbiddenEdge | Code::UnmatchedRule)
            || self == Code::UndeclaredDependency
    }
}

/// The page that documents every code.
pub fn reference_page() -> String {
    let mut page = String::from(
        "# Findings\n\n<!-- Generated from rust/core/src/findings/codes.rs by `make docs`. -->\n\n\
         One pass reports every finding, in file order. Each has a stable `code`, a `severity`, a\n\
         `message`, the `nodes` concerned, a `file`, `line` and `column`, and `help` that names the fix.\n\
         An error refuses the graph; a warning does not. [Levels](rules.md#levels) and a\n\
         [baseline](rules.md#the-baseline) change what `check` reports.\n",
    );
    for code in Code::ALL {
        page += &format!("\n## {}\n\n*{}*. {}\n", code.name(), code.severity().name(), code.explanation());
    }
    page
}
