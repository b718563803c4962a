//! What a command starts, and which files its words name.

use edgewise_core::Draft;
use edgewise_core::resolve::Options;
use edgewise_core::shell::{Command, Direction, Host, Uses, parse, uses};
use edgewise_core::source::Format;
use serde_json::{Value, json};

fn of_node(node: Value) -> Uses {
    let text = json!({"nodes": {"a": node}}).to_string();
    let draft = Draft::read("graph.json", text.into(), Some(Format::Json), &Options::default());
    assert!(draft.findings.is_empty(), "{:?}", draft.findings);
    let variable = |name: &str| match name {
        "HOME" => Some("/home/me".to_owned()),
        "PATH" => Some("/usr/bin".to_owned()),
        _ => None,
    };
    uses(draft.nodes.definition(0), Host { root: "/work", variable: &variable })
}

fn of(run: impl Into<Value>) -> Uses {
    of_node(json!({"run": run.into()}))
}

/// Each program's path from the root, or else its name.
fn programs(uses: &Uses) -> String {
    let names = uses.programs.iter().map(|program| program.path.as_deref().unwrap_or(&program.name));
    let mut names: Vec<&str> = names.filter(|&name| name != "/bin/sh").collect();
    names.sort_unstable();
    names.join(" ")
}

fn commands(script: &str) -> String {
    let script = parse(script);
    assert!(!script.is_malformed, "{script:?}");
    let line = |command: &Command| command.words.iter().map(|word| &*word.text).collect::<Vec<_>>().join(",");
    script.commands().map(line).collect::<Vec<_>>().join(" / ")
}

#[test]
fn a_script_is_split_into_its_commands() {
    let cases = [
        ("A=1 a 'b c' \"d\"e\\ f 2>&1 | g && h &", "a,b c,de f / g / h"),
        ("# it's a note\na \\\n b#c", "a,b#c"),
        ("if ! a; then { b; }; elif c; then :; fi", "a / b / c / :"),
        ("a \"x $(b \")\") `c`\" $((1 << 2)) <(d)", "b,) / c / d / a,x $(...) $(...),$((1 << 2))"),
        ("case $x in\n a|b) c;;\n (*) d; e\nesac; f", "case,$x,in / c / d / e / f"),
        ("x=$(case a in b) c;; esac); d", "case,a,in / c /  / d"),
        ("f() { a; }; function g { b; }; xs=(c d); (( i++ ))", "a / b / "),
        ("[[ a < b && (c) ]] && d", "[[,a,b,c,]] / d"),
        ("a <<A <<-'B' | b\ndon't $(c)\nA\n\t$(d)\n\tB\ne", "a / b / c / e"),
        ("while read x; do a; done < <(b)\r\nc é\\", "read,x / a / b /  / c,é\\"),
    ];
    for (script, expected) in cases {
        assert_eq!(commands(script), expected, "{script}");
    }
}

#[test]
fn redirections_are_told_from_words() {
    let script = parse("a '>' <in 2>>log >&2 <<END\ntext\nEND");
    let command = script.commands().next().unwrap();
    let found: Vec<_> = command.redirections.iter().map(|each| (each.direction, &*each.target.text)).collect();
    let expected =
        [(Direction::Read, "in"), (Direction::Write, "log"), (Direction::Duplicate, "2"), (Direction::Text, "text\n")];
    assert_eq!(found, expected);
    assert_eq!(command.words.len(), 2);
}

#[test]
fn broken_and_deep_scripts_say_so() {
    for script in ["a 'b", "a \"b", "a $(b", "a `b", "a ${b", "a)", "(a", "a >", "case a in"] {
        assert!(parse(script).is_malformed, "{script}");
    }
    for opening in ["(", "$(", "\"$(", "${a:-", "$(("] {
        assert!(parse(&opening.repeat(100_000)).is_malformed, "{opening}");
    }
    for script in ["a='eval \"$a\"; eval \"$a\"'; eval \"$a\"".into(), "env ".repeat(10_000) + "a"] {
        assert!(of(script).is_partial);
    }
    assert!(of("a=x;".to_owned() + &"a=$a$a;".repeat(99) + "$a").is_partial);
}

#[test]
fn programs_are_found_behind_folders_wrappers_and_shells() {
    let cases = [
        (json!("cd web && ./gen.sh > ../out"), "web/gen.sh"),
        (json!("(cd web; ./a); ./b; x=$(cd c); ./d"), "b d web/a"),
        (json!("cd a; cd ../b; cd -; ./c; pushd d; popd; ./e"), "a/c a/e"),
        (json!("r=$PWD; cd /tmp; $r/a; ./b"), "./b a"),
        (json!("~/bin/tool"), "/home/me/bin/tool"),
        (json!("env -u X A=b timeout -s KILL 9 nice -n 5 tool -x"), "env nice timeout tool"),
        (json!("ls | xargs -n1 -I {} exec command ./a {}"), "a ls xargs"),
        (json!("find . -exec ./a {} \\;; trap ./b EXIT; eval './c'"), "a b c find"),
        (json!("CC='ccache gcc'; $CC a.c; ${LD:-ld} a.o"), "ccache gcc ld"),
        (json!("A=a true; export B=b; ${A:-c}; $B"), "b c"),
        (json!("bash <<'E'\ncd a\n./b\nE\n./c"), "a/b bash c"),
        (json!(["bash", "-euo", "pipefail", "-c", "sh -ec 'cd a; ./b'; ./c"]), "a/b bash c sh"),
        (json!(["sh", "-c", "exec \"$@\"", "sh", "./a"]), "a sh"),
        (json!(["env", "-C", "a", "${{ paths.root }}/b"]), "b env"),
        (json!(["echo", "$(a)"]), "echo"),
        (json!("uv run --with x pytest; uv sync; npx --yes tsc; pnpm -C a exec ./b"), "a/b npx pnpm pytest tsc uv"),
    ];
    for (run, expected) in cases {
        let uses = of(run.clone());
        assert_eq!((&*programs(&uses), uses.is_partial), (expected, false), "{run}");
    }
    for script in ["$TOOL", "cd $(mktemp -d); ./a", "python $SCRIPT"] {
        assert!(of(script).is_partial, "{script}");
    }
}

#[test]
fn a_program_has_the_folder_and_the_path_in_force() {
    let run = "$CC; PATH=bin:$PATH b; cd ..; npx c";
    let uses = of_node(json!({"run": run, "cwd": "x/y", "env": {"CC": "a", "PATH": "${{ paths.root }}/t"}}));
    let find = |name| uses.programs.iter().find(|program| program.name == name).unwrap();
    let found = ["a", "b", "c"].map(|name| (&*find(name).folder, find(name).search.as_deref().unwrap()));
    let installed = "/work/x/node_modules/.bin:/work/node_modules/.bin:/work/t";
    assert_eq!(found, [("x/y", "/work/t"), ("x/y", "bin:/work/t"), ("x", installed)]);
    assert_eq!(uses.search.as_deref(), Some("/work/t"));
}

#[test]
fn scripts_are_told_from_other_files() {
    let cases = [
        ("python3.12 -u -W error train.py data.csv --config=c.toml", "train.py", "c.toml data.csv"),
        ("cd a && sh -e ../build.sh < in > out", "build.sh", "a/in"),
        (". ./env.sh; node -r ./hook.js x.js; source ~/.profile", "/home/me/.profile env.sh x.js", "hook.js"),
        ("uv run t.py; python -c 'a.b' in; perl -pi -e s/a/b/ f; node -e x", "t.py", "f in"),
        ("echo a; rm b; cat /etc/hosts ../c $X/d; pytest t.py::x", "", "t.py t.py::x"),
    ];
    for (script, scripts, files) in cases {
        let uses = of(script);
        assert_eq!((&*uses.scripts.join(" "), &*uses.files.join(" ")), (scripts, files), "{script}");
    }
    let scripts = of("python -m pkg.mod -c x").scripts;
    for path in ["pkg/mod.py", "pkg/__init__.py", "src/pkg/mod/__main__.py"] {
        assert!(scripts.contains(&path.into()), "{path}");
    }
    assert_eq!(of("cd a; cat *.txt '*.md'").globs, ["a/*.txt"]);
}

#[test]
fn any_jumble_of_syntax_gives_clean_paths() {
    let pieces: Vec<&str> =
        "  , ,\n,;,;;,&,|,(,),((,)),{,},$,${,$(,`,',\",\\,<,<<,<<-,>,#,=,:-,~,*,/,..,é,a,a=,\r,-c ,\
        cd ,sh ,env ,eval ,case , in ,esac,[[ ,]],function ,python -m,uv run ,pushd ,popd"
            .split(',')
            .collect();
    let mut seed = 1u64;
    for _ in 0..3000 {
        let mut script = "a;".to_owned();
        for _ in 0..14 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            script.push_str(pieces[(seed >> 33) as usize % pieces.len()]);
        }
        if script.contains("${{") {
            continue;
        }
        let uses = of(&*script);
        assert!(uses.programs.iter().any(|program| program.name == "a"), "{script:?}");
        assert!(uses.files.iter().flat_map(|file| file.split('/')).all(|name| !["", ".", ".."].contains(&name)));
    }
}
