use std::borrow::Cow;

use super::{Inputs, Pattern, canonical_order, check_pattern, is_scratch};

fn inputs<'a>(written: &'a [impl AsRef<str>]) -> Inputs<'a> {
    written.iter().map(|text| Pattern::new(text.as_ref())).collect()
}

fn ordered<'a>(written: &[&'a str]) -> Vec<Cow<'a, str>> {
    canonical_order(written.iter().map(|&text| text.into()).collect())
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
        assert!(check_pattern(text, true).is_some(), "{text}");
    }
    let names =
        ["app/(group)/*", "@slot/(..)photo", "!app/(a)", "[[...slug]]", "+page", r"!\(a)", r"c+\(1)", "{a..b,c}"];
    for text in names {
        assert!(check_pattern(text, true).is_none(), "{text}");
    }
}
