"""With `inputs: auto`, real tools hit whenever they may, and miss whenever they must."""

import json
import os

import pytest

from support.real_tools import BY_NAME, SCRIPTS, Checkout, missing, start, tsconfig

pytestmark = pytest.mark.usefixtures("observed")


def run(checkout):
    """Whether the node was started. It must succeed, and give no finding."""
    done = checkout.edgewise("run", "--strict", "--format", "json")
    assert done.returncode == 0, done.stdout + done.stderr
    return bool(json.loads(done.stdout)["nodes"]["tool"]["attempts"])


def reasons_to_run(checkout):
    explanation = json.loads(checkout.edgewise("explain", "tool", "--format", "json").stdout)["now"]
    return explanation["reasons"] if explanation["expected"] == "run" else []


def assert_hit(checkout):
    assert not run(checkout), checkout.edgewise("explain", "tool").stdout


def first_checkout(tmp_path, tool, node):
    if lacking := missing(tool):
        pytest.skip(f"{lacking[0]} is missing")
    checkout = Checkout(tmp_path / "ann", "shop", tmp_path / "store")
    checkout.graph({"inputs": "auto", **({} if "outputs" in node else {"cache": True}), **node})
    start(checkout, tool)
    return checkout


def clone(checkout, tool, home):
    other = Checkout(home, "work/other-name", checkout.env["EDGEWISE_CACHE_DIR"])
    other.call("git", "clone", checkout.root, ".")
    tool.install(other)
    return other


@pytest.mark.parametrize("name", BY_NAME)
def test_a_tool(tmp_path, name):
    tool = BY_NAME[name]
    first = first_checkout(tmp_path, tool, tool.node)
    assert run(first)
    assert_hit(first)

    first.write({"notes/plan.txt": "Sell less.\n"})
    first.commit()
    assert_hit(first)
    cold = clone(first, tool, tmp_path / "bob")
    assert_hit(cold)

    # A result made with warm caches hits where they are cold.
    harmless, *edits = tool.edits
    first.write(harmless)
    assert run(first)
    cold.write(harmless)
    assert_hit(cold)

    for edit in edits:
        if callable(edit):
            edit(cold)
            assert reasons_to_run(cold)
        else:
            before = {path: (first.root / path).read_text() if (first.root / path).exists() else None for path in edit}
            new_folders = [(first.root / path).parent for path in edit if not (first.root / path).parent.exists()]
            first.write(edit)
            assert reasons_to_run(first), edit
            first.write(before)
            for folder in new_folders:
                folder.rmdir()
    assert_hit(first)

    first.graph({**json.loads((first.root / "edgewise.json").read_text())["nodes"]["tool"], "inputs": tool.inputs})
    assert run(first)

    # The tool may be fooled by an edit that keeps a file's size and date. Then its success must not be kept.
    path, right, wrong = tool.fault
    source = first.root / path
    stat = source.stat()
    source.write_text(source.read_text().replace(right, wrong))
    os.utime(source, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    first.edgewise("run")
    assert reasons_to_run(first)


@pytest.mark.parametrize("compiler", ["tsc 5", "tsc 7"])
@pytest.mark.parametrize("flag", ["--incremental", "-b"])
@pytest.mark.parametrize("keys", [{}, {"observe": False, "inputs": ["src"]}], ids=["observed", "unobserved"])
def test_notes_outside_the_outputs_give_no_partial_result(tmp_path, compiler, flag, keys):
    tool = BY_NAME[compiler]
    checkout = first_checkout(tmp_path, tool, {"run": f"node_modules/.bin/tsc {flag}", "outputs": ["dist"], **keys})
    checkout.write({"tsconfig.json": tsconfig(outDir="dist", rootDir="src", incremental=True)})
    # The first notes are from a build by hand, and the next from the node's own.
    checkout.call("node_modules/.bin/tsc", flag)
    for extra in ("one", "two"):
        assert (checkout.root / "tsconfig.tsbuildinfo").exists()
        checkout.write({"src/main.ts": SCRIPTS["src/main.ts"] + f"export const {extra} = 0;\n"})
        assert run(checkout)
        assert sorted(os.listdir(checkout.root / "dist")) == ["main.js", "rate.js"]
        assert extra in (checkout.root / "dist/main.js").read_text()
    assert_hit(checkout)


@pytest.mark.parametrize("compiler", ["tsc 5", "tsc 7"])
def test_a_type_check_before_a_bundler_never_fails_falsely(tmp_path, compiler):
    tool = BY_NAME[compiler]
    node = {"run": "node_modules/.bin/tsc -b && node_modules/.bin/vite build", "outputs": ["dist"]}
    checkout = first_checkout(tmp_path, tool, node)
    page = '<script type="module" src="/src/main.ts"></script>\n'
    notes = "node_modules/.tmp/tsconfig.tsbuildinfo"
    checkout.write({"index.html": page, "tsconfig.json": tsconfig(noEmit=True, tsBuildInfoFile=notes)})
    checkout.call("node_modules/.bin/tsc", "-b")
    # Each build has other names, since the bundler puts a digest in them.
    for rate in (300, 400):
        checkout.write({"src/rate.ts": f"export const rate = {rate};\nthrow rate;\n"})
        assert run(checkout)
        [bundle] = checkout.root.glob("dist/assets/*.js")
        assert str(rate) in bundle.read_text()
    assert_hit(checkout)
    checkout.commit()
    assert_hit(clone(checkout, tool, tmp_path / "bob"))
