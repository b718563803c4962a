//! What a list of patterns takes in.

use edgewise_core::Draft;
use edgewise_core::paths::{Inputs, Pattern, bytes, is_scratch};
use edgewise_core::resolve::Options;
use edgewise_core::schema::Field;
use edgewise_core::source::Format;
use serde_json::{Value, json};

fn inputs<'a>(written: &'a [impl AsRef<str>]) -> Inputs<'a> {
    written.iter().map(|text| Pattern::new(text.as_ref())).collect()
}

fn draft(node: Value) -> Draft {
    let graph = json!({"nodes": {"a": node}}).to_string();
    Draft::read("graph.json", graph.into(), Some(Format::Json), &Options::default())
}

/// As the canonical form has them.
fn ordered(written: &[impl AsRef<str>]) -> Vec<String> {
    let written: Vec<&str> = written.iter().map(AsRef::as_ref).collect();
    draft(json!({"inputs": written})).nodes.definition(0).texts(Field::Inputs).map(String::from).collect()
}

#[test]
fn inputs_take_in_what_the_manual_says() {
    let cases: &[(&[&str], &[&str], &[&str])] = &[
        (&["packages/*/src"], &["packages/a/src/x/i.js"], &["packages/a/lib/i.js", "packages/node_modules/src/i"]),
        (&["{lib,package.json}"], &["lib/i.js", "package.json"], &["library/i.js"]),
        (&["app/[id]"], &["app/[id]/page.js"], &["app/x/page.js"]),
        (&["a"], &["a/node_modules/x", "a/.venv/x"], &["a/.git/HEAD", "a/b/__pycache__/x", "a/node_modules/.cache/x"]),
        (&["a/**", "b/**/*"], &["a/node_modules/x", "b/node_modules/x"], &["a", "a/.edgewise/x", "b/x.egg-info/y"]),
        (&["**/*.js"], &["a.js", "a/b.js"], &["node_modules/a.js", "a/.venv/b.js", ".ruff_cache/a.js"]),
        (&["**/.gitignore"], &["a/.gitignore"], &[".git/a/.gitignore"]),
        (&["**/node_modules/*.js"], &["a/node_modules/b.js"], &[".venv/node_modules/b.js"]),
        (&[".git"], &[".git/HEAD"], &[".git/index"]),
        (&[".git/index", "*.egg-info", "**/__pycache__"], &[".git/index", "a.egg-info/b", "a/__pycache__/b"], &[]),
        (&["src", "!src/gen/**", "src/gen/*.def"], &["src/a", "src/gen/a.def"], &["src/gen/a.c"]),
        (&["!src/gen/**", "src", "src/gen/*.def"], &["src/a"], &["src/gen/a.def"]),
        (&["a", "!**/*.md", "!**/test"], &["a/b.js"], &["a/node_modules/b.md", "a/test/b.js"]),
    ];
    for (written, taken, left) in cases {
        let inputs = inputs(written);
        for path in *taken {
            assert!(inputs.takes(path.as_bytes()), "{written:?} must take {path}");
        }
        for path in *left {
            assert!(!inputs.takes(path.as_bytes()), "{written:?} must leave {path}");
        }
    }
}

#[test]
fn a_walk_passes_by_folders_that_hold_no_input() {
    let inputs = inputs(&["src", "!src/gen", "!src/old/**", "src/gen/a/*.def", "**/*.toml", "!*/*"]);
    assert!(inputs.may_take_inside(b""));
    for folder in ["src/old", "node_modules", ".git", "lib/x"] {
        assert!(!inputs.may_take_inside(folder.as_bytes()), "{folder}");
    }
}

#[test]
fn an_output_folder_is_owned_entirely() {
    for text in ["out", "o*", "out/**", "out/**/*"] {
        for path in ["out/node_modules/.cache/x", "out/.git/index", "out/__pycache__"] {
            assert!(Pattern::new(text).owns(path.as_bytes()), "{text} {path}");
        }
    }
    assert!(!Pattern::new("**/*.js").owns(b"node_modules/a.js"));
    assert!(!Pattern::new("**/*.js").may_own_inside(b"a/node_modules"));
}

#[test]
fn order_is_kept_only_where_it_matters() {
    assert_eq!(ordered(&["src", "!src/gen", "lib", "lib"]), ["!src/gen", "lib", "src"]);
    assert_eq!(ordered(&["s", "!s/*.md", "s/*.py"]), ["!s/*.md", "s", "s/*.py"]);
    assert_eq!(ordered(&["s", "b", "!s/g", "!b/x", "s/g/a", "c"]), ["!b/x", "b", "s", "!s/g", "c", "s/g/a"]);
}

#[test]
fn scratch_is_known_by_name_and_folder() {
    assert!(is_scratch(b"/a/node_modules/.vite/deps") && is_scratch(b"a.egg-info") && is_scratch(b".git/index"));
    assert!(!is_scratch(b".cache/a") && !is_scratch(b"index") && !is_scratch(b"Cargo.lock"));
}

#[test]
fn other_tools_globs_are_refused_and_real_names_are_not() {
    for text in ["*.@(a|b)", "!(x)", "a/!(x).js", "+(a)", "*.ts?(x)", "*.(js|ts)", "a{1..3}", "[[:digit:]]*"] {
        assert!(!draft(json!({"inputs": text})).findings.is_empty(), "{text}");
    }
    let names =
        ["app/(group)/*", "@slot/(..)photo", "!app/(a)", "[[...slug]]", "+page", r"!\(a)", r"c+\(1)", "{a..b,c}"];
    for text in names {
        assert!(draft(json!({"inputs": text})).findings.is_empty(), "{text}");
    }
}

const NAMES: [&str; 7] = ["a", "b", "a.js", "b.js", "node_modules", ".git", "__pycache__"];
const PARTS: [&str; 12] =
    ["a", "a", "b", "a.js", "*", "*", "**", "**", "*.js", "{a,b.js}", "node_modules", "__pycache__"];

/// A seeded source of paths and patterns.
struct Drawer(u64);

impl Drawer {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn path(&mut self, names: &[&str], longest: usize) -> String {
        let length = 1 + self.below(longest);
        (0..length).map(|_| names[self.below(names.len())]).collect::<Vec<_>>().join("/")
    }

    fn patterns(&mut self) -> Vec<String> {
        let count = 1 + self.below(4);
        (0..count).map(|_| ["!", "", ""][self.below(3)].to_owned() + &self.path(&PARTS, 3)).collect()
    }
}

/// Whether the parts match exactly these names. A last `**` needs at least one.
fn naive_match(parts: &[&str], names: &[&str]) -> bool {
    match (parts, names) {
        (["**"], _) => !names.is_empty(),
        (["**", rest @ ..], _) => (0..=names.len()).any(|skipped| naive_match(rest, &names[skipped..])),
        ([part, rest @ ..], [name, further @ ..]) => {
            let fits = match *part {
                "*" => true,
                "*.js" => name.ends_with(".js"),
                "{a,b.js}" => ["a", "b.js"].contains(name),
                _ => part == name,
            };
            fits && naive_match(rest, further)
        }
        _ => parts.is_empty() && names.is_empty(),
    }
}

/// The manual's rules, word for word, on a list as it is written.
fn naive_takes(written: &[String], path: &str) -> bool {
    let names: Vec<&str> = path.split('/').collect();
    let applies = |text: &&String| {
        let parts: Vec<&str> = text.trim_start_matches('!').split('/').collect();
        let holds = |names: &[&str], name| names.contains(&name) && !parts.contains(&name) && !text.starts_with('!');
        let is_start = |length: usize| match &parts[..] {
            [folder @ .., "**"] | [folder @ .., "**", "*"]
                if length < names.len() && naive_match(folder, &names[..length]) =>
            {
                true
            }
            _ => naive_match(&parts, &names[..length]),
        };
        let is_taken = (1..=names.len()).any(|length| is_start(length) && !holds(&names[..length], "node_modules"));
        is_taken && !holds(&names, ".git") && !holds(&names, "__pycache__")
    };
    let mut leading = written.iter().take_while(|text| text.starts_with('!'));
    !leading.any(|text| applies(&text)) && written.iter().rfind(applies).is_some_and(|last| !last.starts_with('!'))
}

#[test]
fn inputs_agree_with_a_naive_matcher() {
    let mut drawer = Drawer(1);
    let mut taken = 0;
    for _ in 0..1500 {
        let written = drawer.patterns();
        let canonical = ordered(&written);
        assert_eq!(ordered(&canonical), canonical);
        let inputs = inputs(&canonical);
        for _ in 0..20 {
            let path = drawer.path(&NAMES, 4);
            let is_taken = naive_takes(&written, &path);
            assert_eq!(inputs.takes(path.as_bytes()), is_taken, "{written:?} as {canonical:?} on {path}");
            let is_walked = bytes::ancestors(path.as_bytes()).all(|folder| inputs.may_take_inside(folder));
            assert!(is_walked || !is_taken, "a walk for {written:?} misses {path}");
            taken += usize::from(is_taken);
        }
    }
    assert!(taken > 3000, "{taken}");
}

#[test]
fn a_reader_needs_just_the_writers_that_a_naive_matcher_finds() {
    let mut drawer = Drawer(2);
    // Enough of them for each index to be used, and too deep for an input to lie inside one.
    let mut files: Vec<String> = (0..300).map(|_| drawer.path(&NAMES, 2) + "/a/b/" + NAMES[drawer.below(4)]).collect();
    files.sort();
    files.dedup();
    files.retain(|file| !file.starts_with(".git"));
    assert!(files.len() > 100);
    let is_refused = |written: &[String], needs: &[&String]| {
        let mut nodes = json!({"reader": {"inputs": written, "needs": needs}});
        files.iter().for_each(|file| nodes[file] = json!({"outputs": file}));
        let graph = json!({"nodes": nodes}).to_string();
        !Draft::read("graph.json", graph.into(), Some(Format::Json), &Options::default()).findings.is_empty()
    };
    for _ in 0..150 {
        let written = drawer.patterns();
        // An output may be a folder, which `X/**` reaches or leaves out where it would not a file.
        let readings = |file: &String| [naive_takes(&written, file), naive_takes(&written, &format!("{file}/inside"))];
        let mut needs: Vec<&String> = files.iter().filter(|file| readings(file).contains(&true)).collect();
        assert!(!is_refused(&written, &needs), "{written:?}");
        if needs.is_empty() {
            continue;
        }
        let dropped = needs.remove(drawer.below(needs.len()));
        assert!(readings(dropped).contains(&false) || is_refused(&written, &needs), "{written:?} reads {dropped}");
    }
}
