"""The same graphs as the tools themselves give. Each test is skipped where its tool is not installed."""

import json
import os
import random

import pytest
import yaml

import edgewise as ew
from importers.test_printed import LANGUAGE
from importers.tools import tool
from importers.workspaces import cargo_workspace, edges, package, uses


def test_cargo(project):
    cargo_workspace(project)
    packages = json.loads(tool("cargo", "metadata", "--no-deps", "--offline", "--format-version", "1"))["packages"]
    names = {os.path.dirname(each["manifest_path"]): each["name"] for each in packages}
    theirs = {
        f"{each['name']} {names[need['path']]}"
        for each in packages
        for need in each["dependencies"]
        if need.get("path") in names
    }
    draft = ew.read(".")
    assert sorted(names.values()) == list(draft)
    # Without resolving, Cargo does not apply `[patch]`.
    assert theirs | {"app patched"} == set(edges(draft))


@pytest.fixture
def pnpm_workspace(project):
    chance = random.Random(1)
    project.write("package.json", json.dumps({"name": "root", "private": True}))
    project.write("pnpm-workspace.yaml", "packages: ['apps/*', 'libs/**', '!**/fixtures/**']")
    project.write("turbo.json", '{"tasks": {"build": {"dependsOn": ["^build"]}}}')
    package(project, "libs/a/fixtures/one")
    for number in range(30):
        earlier = [f"p{other}" for other in chance.sample(range(number), min(number, 3))]
        keys = {"dependencies": uses(*earlier[:2]), "devDependencies": uses(*earlier[2:]), "scripts": {"build": "true"}}
        package(project, f"{chance.choice(['apps', 'libs', 'libs/a/b'])}/p{number}", **keys)
    tool("pnpm", "install", "--offline")
    return ew.read(".")


def test_pnpm(pnpm_workspace):
    listed = [each for each in json.loads(tool("pnpm", "ls", "-r", "--json")) if each["name"] != "root"]
    assert sorted(each["name"] for each in listed) == list(pnpm_workspace)
    groups = {"dependencies": "required", "devDependencies": "dev"}
    with open("pnpm-lock.yaml") as file:
        linked = yaml.safe_load(file)["importers"]
    theirs = {
        f"{os.path.basename(folder)} {os.path.basename(need['version'].removeprefix('link:'))}": groups[key]
        for folder, own in linked.items()
        for key in groups
        for need in own.get(key, {}).values()
    }
    assert theirs == edges(pnpm_workspace)


def test_turbo(project, pnpm_workspace):
    version = tool("pnpm", "--version").strip()
    project.write("package.json", json.dumps({"name": "root", "private": True, "packageManager": f"pnpm@{version}"}))
    tasks = ew.parse(tool("turbo", "run", "build", "--dry=json"))
    assert {edge.replace("#build", "") for edge in edges(tasks)} == set(edges(pnpm_workspace))
    assert all(
        tasks.imported.node(f"{node.id}#build").folder == node.folder for node in pnpm_workspace.imported.nodes()
    )


def test_uv(project):
    head = '[project]\nname = "%s"\nversion = "1"\nrequires-python = ">=3"\n'
    sources = "[tool.uv.sources]\na-b = {workspace = true}\nc = {workspace = true}\n"
    project.write(
        "pyproject.toml", f'{head % "top"}dependencies = ["A_B"]\n{sources}[tool.uv.workspace]\nmembers = ["p/*"]'
    )
    project.write("p/a/pyproject.toml", head % "a-b" + '[dependency-groups]\ntest = ["c"]')
    project.write("p/c/pyproject.toml", head % "c" + '[project.optional-dependencies]\nmore = ["a.b"]')
    tool("uv", "lock", "--offline", "--no-cache")
    assert (
        edges(ew.read(".")) == edges(ew.read("uv.lock")) == {"top a-b": "required", "a-b c": "dev", "c a-b": "optional"}
    )


def test_graphviz():
    listing = tool("gvpr", 'N { print(name) } E { print(tail.name, " ", head.name) }', stdin=LANGUAGE)
    draft = ew.parse(LANGUAGE)
    assert set(listing.splitlines()) == {*draft, *edges(draft)}


def test_ninja(project):
    project.write("build.ninja", "rule cc\n  command = true\nbuild a.o: cc a.c\nbuild app: cc a.o b.c\n")
    assert ew.parse(tool("ninja", "-t", "graph")).validate().order() == ["a.c", "a.o", "b.c", "cc (app)", "app"]
