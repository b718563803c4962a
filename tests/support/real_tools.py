"""Small projects for real tools, and checkouts to run them in. `.ci/tools` brings the packages."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
WHEELS = TOOLS / "wheels"
PYTHON = Path(sys.executable).resolve()
UV_OFFLINE = f'no-index = true\nfind-links = ["{WHEELS}"]\npython-downloads = "never"\n'
IGNORED = ".edgewise .venv node_modules __pycache__ *.egg-info *.tsbuildinfo dist out target"


class Checkout:
    """A project on a machine of its own: it has its own home folder, so every tool's cache starts cold."""

    def __init__(self, home, folder, store):
        self.root = home / folder
        self.root.mkdir(parents=True)
        own = {
            "HOME": home,
            "PATH": os.pathsep.join([str(TOOLS / "bin"), os.environ["PATH"]]),
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", Path.home() / ".rustup"),
            "LANG": "C.UTF-8",
            "EDGEWISE_CACHE_DIR": store,
        }
        self.env = {name: str(value) for name, value in own.items()}

    def write(self, files):
        """`None` removes a file."""
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if text is not None:
                path.write_text(textwrap.dedent(text).lstrip("\n"))

    def graph(self, node):
        self.write({"edgewise.json": json.dumps({"nodes": {"tool": node}})})

    def attempt(self, *command):
        words = list(map(str, command))
        return subprocess.run(words, cwd=self.root, env=self.env, capture_output=True, text=True, timeout=600)

    def call(self, *command):
        done = self.attempt(*command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def commit(self):
        self.call("git", "add", "-A")
        self.call("git", "-c", "user.name=Test", "-c", "user.email=test@example.test", "commit", "-m", "Change")

    def edgewise(self, *arguments):
        return self.attempt(sys.executable, "-m", "edgewise", *arguments)


def with_uv(*packages):
    def install(checkout):
        uv = [shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv") or "uv", "--offline"]
        if not (checkout.root / ".venv").exists():
            checkout.call(*uv, "venv", "--python", PYTHON)
        checkout.call(*uv, "pip", "install", "--no-index", "--find-links", WHEELS, *packages)

    return install


def with_pip(*packages):
    def install(checkout):
        checkout.call(PYTHON, "-m", "venv", "--without-pip", ".venv")
        pip = [PYTHON, "-m", "pip", "--python", ".venv/bin/python"]
        checkout.call(*pip, "install", "--no-compile", "--no-index", "--find-links", WHEELS, *packages)

    return install


def with_pnpm(name):
    def install(checkout):
        for file in ("package.json", "pnpm-lock.yaml"):
            shutil.copy(TOOLS / "pnpm" / name / file, checkout.root)
        store = ["--store-dir", (TOOLS / "pnpm" / "store").resolve()]
        checkout.call("pnpm-10", "install", "--offline", "--frozen-lockfile", "--ignore-scripts", *store)

    return install


@dataclass
class Tool:
    node: dict
    files: dict
    # What a careful user would declare.
    inputs: list
    # The first is harmless, and is run. Each must be a reason to run.
    edits: list
    # A source, and a text in it with a replacement of the same length that the tool refuses.
    fault: tuple
    install: Callable = lambda checkout: None
    needs: list = field(default_factory=list)


PYPROJECT = """
    [build-system]
    requires = ["setuptools"]
    build-backend = "setuptools.build_meta"

    [project]
    name = "shop"
    version = "1.0"
"""
PRICES = """
    from shop.rates import RATE


    def gross(net: int) -> int:
        return net * RATE
"""
SHOP = {
    "pyproject.toml": PYPROJECT,
    "src/shop/__init__.py": "",
    "src/shop/rates.py": "RATE = 200\n",
    "src/shop/prices.py": PRICES,
}
SHOP_TESTS = {
    "tests/helper.py": "NET = 3\n",
    "tests/gross.txt": "600\n",
    "tests/test_prices.py": """
        from pathlib import Path

        from helper import NET
        from shop.prices import gross


        def test_gross(tmp_path):
            (tmp_path / "gross").write_text(f"{gross(NET)}\\n")
            assert (tmp_path / "gross").read_text() == Path(__file__).with_name("gross.txt").read_text()
    """,
}
SHOP_EDITS = [
    {"src/shop/prices.py": PRICES + "\n\n    FREE = 0\n"},
    {"src/shop/rates.py": "RATE = 100 + 100\n"},
    {"pyproject.toml": PYPROJECT + '    description = "A shop"\n'},
]
TEST_EDITS = [
    *SHOP_EDITS,
    {"tests/helper.py": "NET = 1 + 2\n"},
    {"tests/gross.txt": "601\n"},
    {"tests/test_new.py": "def test_new(): ...\n"},
    {"conftest.py": "collect_ignore = []\n"},
    {"pytest.ini": "[pytest]\n"},
]
WRONG_RATE = ("src/shop/rates.py", "200", "abc")

MAKEFILE = """
    out/app: out/main.o out/rate.o
    \t$(CC) -o $@ $^
    out/%.o: src/%.c
    \t$(CC) -MMD -Ilocal -Iinclude -c -o $@ $<
    -include out/*.d
"""
CARGO_TOML = '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n'

TSCONFIG = {"strict": True, "lib": ["es5"], "types": [], "module": "esnext", "moduleResolution": "bundler"}
SCRIPTS = {
    "src/main.ts": 'import { rate } from "./rate";\nexport const gross = (net: number): number => net * rate;\n',
    "src/rate.ts": "export const rate = 200;\n",
}
SCRIPT_EDITS = [
    {"src/main.ts": SCRIPTS["src/main.ts"] + "export const free = 0;\n"},
    {"src/rate.ts": "export const rate = 100 + 100;\n"},
]
WRONG_SCRIPT = ("src/rate.ts", "200", "2 )")


def tsconfig(**options):
    return json.dumps({"compilerOptions": {**TSCONFIG, "skipLibCheck": True, **options}, "include": ["src"]})


def tsc(packages):
    return Tool(
        node={"run": "node_modules/.bin/tsc", "outputs": ["dist"]},
        files={**SCRIPTS, "tsconfig.json": tsconfig(outDir="dist", rootDir="src")},
        inputs=["src", "tsconfig.json"],
        edits=[*SCRIPT_EDITS, {"src/new.ts": "export {};\n"}, {"tsconfig.json": tsconfig(outDir="dist")}],
        fault=WRONG_SCRIPT,
        install=with_pnpm(packages),
        needs=["node", TOOLS / "pnpm" / packages],
    )


BY_NAME = {
    "pytest": Tool(
        node={"run": ".venv/bin/pytest -q -o pythonpath=src tests"},
        files={**SHOP, **SHOP_TESTS},
        inputs=["src", "tests"],
        edits=[*TEST_EDITS, with_uv("iniconfig==2.0.0")],
        fault=WRONG_RATE,
        install=with_pip("pytest"),
        needs=[WHEELS],
    ),
    "mypy": Tool(
        node={"run": ".venv/bin/mypy src"},
        files=SHOP,
        inputs=["src"],
        edits=[*SHOP_EDITS, {"src/shop/new.py": ""}, {"src/shop/rates.pyi": "RATE: str\n"}, {"mypy.ini": "[mypy]\n"}],
        fault=WRONG_RATE,
        install=with_uv("mypy"),
        needs=[WHEELS],
    ),
    "ruff": Tool(
        node={"run": ".venv/bin/ruff check"},
        files=SHOP,
        inputs=["**/*.py"],
        edits=[*SHOP_EDITS, {"new.py": ""}, {"ruff.toml": "line-length = 20\n"}, {"src/.ruff.toml": ""}],
        fault=WRONG_RATE,
        install=with_uv("ruff"),
        needs=[WHEELS],
    ),
    "uv run": Tool(
        node={"run": f"uv run --python {PYTHON} pytest -q tests"},
        files={
            **SHOP,
            **SHOP_TESTS,
            "pyproject.toml": PYPROJECT + '\n    [dependency-groups]\n    dev = ["pytest"]\n',
            "uv.toml": UV_OFFLINE,
        },
        inputs=["src", "tests"],
        edits=TEST_EDITS,
        fault=WRONG_RATE,
        install=lambda checkout: checkout.call("uv", "sync", "--python", PYTHON),
        needs=[WHEELS, "uv"],
    ),
    "python -m build": Tool(
        node={"run": ".venv/bin/python -m build --no-isolation", "outputs": ["dist"]},
        files=SHOP,
        inputs=["src"],
        edits=[*SHOP_EDITS, {"src/shop/new.py": ""}, {"MANIFEST.in": "graft notes\n"}, {"setup.cfg": ""}],
        fault=("pyproject.toml", '"1.0"', '"one"'),
        install=with_uv("build", "setuptools"),
        needs=[WHEELS],
    ),
    "make": Tool(
        node={"run": "make", "outputs": ["out"]},
        files={
            "Makefile": MAKEFILE + "    $(shell mkdir -p out)\n",
            "include/rate.h": "#define RATE 200\nint rate(void);\n",
            "src/rate.c": '#include "rate.h"\nint rate(void) { return RATE; }\n',
            "src/main.c": '#include <stdio.h>\n#include "rate.h"\nint main(void) { printf("%d", rate()); }\n',
        },
        inputs=["Makefile", "src", "include"],
        edits=[
            {"src/rate.c": '#include "rate.h"\nint rate(void) { return RATE + 1; }\n'},
            {"include/rate.h": "#define RATE 300\nint rate(void);\n"},
            {"local/rate.h": "#define RATE 400\nint rate(void);\n"},
            {"GNUmakefile": "all:\n"},
        ],
        fault=("include/rate.h", "200", "abc"),
        needs=["make", "cc"],
    ),
    "cargo": Tool(
        node={"run": "cargo test --offline"},
        files={
            "Cargo.toml": CARGO_TOML,
            "Cargo.lock": "# This file is automatically @generated by Cargo.\n"
            '# It is not intended for manual editing.\nversion = 4\n\n[[package]]\nname = "shop"\nversion = "1.0.0"\n',
            "src/main.rs": "mod rate;\nfn main() {}\n#[test]\nfn has_rate() { assert!(rate::RATE > 0); }\n",
            "src/rate.rs": 'pub const RATE: usize = 200 + include_str!("../tax.txt").len();\n',
            "tax.txt": "tax\n",
        },
        inputs=["src", "tax.txt"],
        edits=[
            {"src/main.rs": "mod rate;\nfn main() {}\n#[test]\nfn has_rate() { assert!(rate::RATE > 1); }\n"},
            {"src/rate.rs": "pub const RATE: usize = 0;\n"},
            {"tax.txt": "duty\n"},
            {"tests/new.rs": ""},
            {"build.rs": "fn main() {}\n"},
            {".cargo/config.toml": ""},
            {"../.cargo/config.toml": ""},
            {"Cargo.toml": CARGO_TOML + "[features]\n"},
        ],
        fault=("src/rate.rs", "200", "abc"),
        needs=["cargo"],
    ),
    "go": Tool(
        # By default Go writes the commit into a program, which then rightly depends on it.
        node={"run": "go build -buildvcs=false -trimpath -o out/shop .", "outputs": ["out"]},
        files={
            "go.mod": "module shop\n\ngo 1.22\n",
            "main.go": 'package main\n\nimport "shop/rate"\n\nfunc main() { println(rate.Rate) }\n',
            "rate/rate.go": "package rate\n\nconst Rate = 200\n",
        },
        inputs=["**/*.go"],
        edits=[
            {"main.go": 'package main\n\nimport "shop/rate"\n\nfunc main() { println(rate.Rate + 1) }\n'},
            {"rate/rate.go": "package rate\n\nconst Rate = 300\n"},
            {"rate/new.go": "package rate\n"},
            {"go.mod": "module shop\n\ngo 1.23\n"},
            {"../.config/go/env": "GOFLAGS=-tags=other\n"},
        ],
        fault=("rate/rate.go", "200", "abc"),
        needs=["go"],
    ),
    "tsc 5": tsc("tsc-5"),
    "tsc 7": tsc("tsc-7"),
    "esbuild": Tool(
        node={"run": "node_modules/.bin/esbuild src/main.ts --bundle --outdir=dist", "outputs": ["dist"]},
        files=SCRIPTS,
        inputs=["src"],
        edits=[*SCRIPT_EDITS, {"src/rate.tsx": "export const rate = 1;\n"}, {"tsconfig.json": "{}"}],
        fault=WRONG_SCRIPT,
        install=with_pnpm("esbuild"),
        needs=["node", TOOLS / "pnpm" / "esbuild"],
    ),
    "vitest": Tool(
        node={"run": "node_modules/.bin/vitest run"},
        files={
            **SCRIPTS,
            "vitest.config.ts": "export default { test: { globals: true } };\n",
            "src/main.test.ts": 'import { gross } from "./main";\ntest("gross", () => expect(gross(3)).toBe(600));\n',
        },
        inputs=["src", "vitest.config.ts"],
        edits=[*SCRIPT_EDITS, {"src/new.test.ts": ""}, {"vitest.config.ts": "export default {};\n"}, {".env": "A=1\n"}],
        fault=WRONG_SCRIPT,
        install=with_pnpm("vitest"),
        needs=["node", TOOLS / "pnpm" / "vitest"],
    ),
}


def missing(tool):
    """What the tool needs and this machine lacks."""
    path = os.pathsep.join([str(TOOLS / "bin"), os.environ["PATH"]])
    return [
        need for need in tool.needs if not (need.exists() if isinstance(need, Path) else shutil.which(need, path=path))
    ]


def start(checkout, tool):
    """Writes, installs and commits the tool's project."""
    checkout.write({**tool.files, "notes/plan.txt": "Sell more.\n", ".gitignore": IGNORED.replace(" ", "\n")})
    tool.install(checkout)
    checkout.call("git", "init")
    checkout.commit()
