"""rust/core touches no file, clock, environment or process, and knows nothing of Python."""

import re
import tomllib
from pathlib import Path

import pytest

CORE = Path(__file__).resolve().parents[2] / "rust" / "core"

# Adding a crate here is a promise that core's use of it is pure.
PURE_CRATES = {
    *("annotate-snippets", "blake3", "csv-core", "encoding_rs", "fast-glob", "foldhash", "granit-parser", "jiter"),
    *("memchr", "regex-lite", "ryu-js", "serde", "serde_json", "strsim", "toml_parser", "unicode-normalization"),
}
MODULES = r"(?:fs|env|process|time|net|os|io|path)\b"
IMPURE = re.compile(
    rf"\bstd\s*::\s*(?:\*|{MODULES}|\{{(?:[^;]*?,)?\s*(?:\*|{MODULES}))|\bstd\s+as\b"
    r"|\b(?:pyo3|libc|available_parallelism|sleep|update_mmap\w*|Instant|SystemTime)\b"
    r'|\b(?:e?print(?:ln)?|dbg|env|option_env)!|\bextern\s+"'
)


def impurities(source):
    return IMPURE.findall(re.sub(r"^\s*//.*", "", source, flags=re.MULTILINE))


@pytest.mark.parametrize(
    "source",
    [
        "use std::fs::File;",
        "use std::{cmp::Ordering,\n    time::Duration};",
        "use std::{env, fmt};",
        "let id = std::process::id();",
        "use pyo3::prelude::*;",
        'eprintln!("here");',
        "thread::sleep(pause);",
    ],
)
def test_the_check_sees_impurity(source):
    assert impurities(source)


def test_the_core_is_pure():
    sources = {path.relative_to(CORE): path.read_text() for path in (CORE / "src").rglob("*.rs")}
    assert Path("src/lib.rs") in sources
    assert {path: found for path, source in sources.items() if (found := impurities(source))} == {}
    manifest = tomllib.loads((CORE / "Cargo.toml").read_text())
    assert manifest["dependencies"].keys() <= PURE_CRATES
    assert "target" not in manifest
