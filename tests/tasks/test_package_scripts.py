"""A script does the same here as under its own package manager."""

import os
import shutil

import pytest

import edgewise as ew
from importers.tools import QUIET, isolated, tool

MANAGERS = {
    "npm": "npm@11.19.1",
    "pnpm": "pnpm@12.31.0",
    "pnpm-10": "pnpm@10.34.11",
    "pnpm-8": "pnpm@8.15.9",
    "yarn-1": "yarn@1.22.22",
    "yarn": "yarn@4.19.0",
    "bun": "bun@1.5.0",
}
PROBE = """\
#!/bin/sh
echo "$npm_lifecycle_event $npm_package_name $npm_package_version ${npm_config_user_agent%% *} $PWD $# $*" >> log
"""


def workspace(repo, manager, scripts):
    repo.manifest(
        "package.json", name="root", private=True, workspaces=["packages/*"], packageManager=MANAGERS[manager]
    )
    repo.member("a", [], scripts, config={"port": 80})
    repo.tasks({"x": {"script": "x", "cache": False}})
    if manager.startswith("pnpm"):
        repo.write("pnpm-workspace.yaml", "packages: [packages/*]")
    if manager == "yarn":
        repo.write(".yarnrc.yml", "nodeLinker: node-modules")
        repo.write("yarn.lock", "")
    repo.write("packages/a/probe", PROBE).chmod(0o755)


@pytest.fixture
def compare(empty_repo, tmp_path_factory):
    """Returns the node's `run`, once both ways have written the same log."""
    home = tmp_path_factory.mktemp("home")

    def run(manager, *arguments):
        program = shutil.which(manager) or pytest.skip(f"{manager} is not installed")
        (home / manager.split("-")[0]).symlink_to(program)
        env = isolated(home) | {"PATH": f"{home}:{os.environ['PATH']}"}
        if manager == "yarn":
            tool(manager, "install", env=env)
        log = empty_repo.root / "packages/a/log"
        tool(manager, "run", "x", *["--"] * (manager == "npm"), *arguments, env=env, cwd=log.parent)
        expected = log.read_text()
        log.unlink()
        done = empty_repo.project("run", "x", "--", *arguments, env=env | QUIET)
        assert done.status == 0, done.err
        assert log.read_text() == expected
        return ew.load()["a#x"].run

    return run


@pytest.mark.parametrize("manager", MANAGERS)
def test_hooks_variables_and_arguments(empty_repo, compare, manager):
    workspace(empty_repo, manager, {"prex": "./probe", "x": "false || ./probe first", "postx": "./probe"})
    assert isinstance(compare(manager, "a b", "it's", "--flag"), str)


@pytest.mark.parametrize("manager", [name for name in MANAGERS if name != "yarn"])
def test_the_nearest_program_is_found_and_a_failed_line_is_passed(empty_repo, compare, manager):
    workspace(empty_repo, manager, {"x": "false; near; far; echo $npm_package_config_port >> log"})
    for path, name in [("packages/a", "near"), (".", "near"), (".", "far")]:
        empty_repo.write(f"{path}/node_modules/.bin/{name}", f"#!/bin/sh\necho {path} >> log").chmod(0o755)
    compare(manager)


@pytest.mark.parametrize(
    ("manager", "script", "files"),
    [
        ("yarn", "echo src/**/index >> log", {}),
        ("bun", "echo {a,b} >> log", {}),
        ("npm", "echo $npm_command >> log", {}),
        ("npm", "echo $NODE_OPTIONS >> log", {".npmrc": "node-options=--no-warnings"}),
        ("yarn", "node -p process.versions.pnp >> log", {".yarnrc.yml": "nodeLinker: pnp"}),
    ],
)
def test_the_manager_is_started_where_it_makes_a_difference(empty_repo, compare, manager, script, files):
    workspace(empty_repo, manager, {"x": script})
    for name, text in files.items():
        empty_repo.write(name, text)
    assert compare(manager)[:3] == (manager, "run", "x")


@pytest.mark.parametrize(("failing", "ran"), [("prex", ["prex"]), ("x", ["prex", "x"])])
def test_a_failure_stops_the_hooks(empty_repo, failing, ran):
    scripts = {name: f"echo {name} >> log; exit {3 if name == failing else 0} # why" for name in ("prex", "x", "postx")}
    workspace(empty_repo, "npm", scripts)
    done = empty_repo.project("run", "x")
    assert (done.status, (empty_repo.root / "packages/a/log").read_text().split()) == (1, ran)
    assert "status 3" in done.err


def test_a_script_is_never_read_as_a_reference(empty_repo):
    workspace(empty_repo, "npm", {"x": "echo '${{ params.x }}' > log"})
    empty_repo.states("x")
    assert (empty_repo.root / "packages/a/log").read_text() == "${{ params.x }}\n"
