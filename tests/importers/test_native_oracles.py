"""Random workspaces, resolved offline by Cargo, uv and Go."""

import json
import os
import random
import sys
import tomllib
from pathlib import Path

import pytest

import edgewise as ew
from importers.tools import isolated, seeds, tool
from importers.workspaces import edges

FOLDERS = ["libs/a", "libs/b", "libs/.hidden", "libs/old", "libs/old/plugin", "libs/b/inner", "tools/cli", "../beside"]


@pytest.fixture
def write(project, monkeypatch):
    """Writes below the workspace's root, which has room beside it and is the current folder."""
    (project.root / "root").mkdir()
    monkeypatch.chdir("root")
    return lambda path, text: project.write(os.path.normpath(f"root/{path}"), text)


def name_of(folder):
    return os.path.basename(folder).lstrip(".") + "-pkg"


def members(draft):
    return {node.id: node.folder for node in draft.imported.nodes()}


@pytest.mark.parametrize("seed", seeds(5))
def test_cargo(write, tmp_path_factory, seed):
    chance = random.Random(seed)
    folders = chance.sample(FOLDERS, len(FOLDERS))
    patterns = chance.sample(["libs/*", "libs/[ab]", "libs/old/plugin", "./tools/cli/", "libs/b/in*"], 3)
    excluded = chance.sample(["libs/old", "libs/b/inner", "libs/o*", "tools"], chance.randint(0, 2))
    shared = "".join(f'{name_of(folder)} = {{ path = "{folder}" }}\n' for folder in folders)
    patches = {"Cargo.toml": "[patch.crates-io]\n", ".cargo/config.toml": "[patch.crates-io]\n"}
    is_listed = {}
    for at, folder in enumerate(folders):
        name = name_of(folder)
        patches[chance.choice(list(patches))] += f'{name} = {{ path = "{folder}" }}\n'
        # Only a sure member may inherit.
        is_listed[folder] = folder == "libs/a" and "libs/[ab]" in patterns
        text = f'[package]\nname = "{name}"\nversion = "1.2.3"\nedition = "2021"\n'
        if folder == "../beside" and chance.random() < 0.5:
            text += 'workspace = "../root"\n'
        for needed in chance.sample(folders[:at], min(at, 3)):
            other = name_of(needed)
            path = os.path.relpath(needed, folder) if folder != "../beside" else f"../root/{needed}"
            table = chance.choice(["dependencies", "dev-dependencies", "target.'cfg(unix)'.build-dependencies"])
            forms = [(other, f'path = "{path}"'), (f"as-{other}", f'package = "{other}"\npath = "{path}"')]
            forms += [(other, 'version = "1"'), (f"as-{other}", f'package = "{other}"\nversion = "~1.2"')]
            forms += [(other, 'version = "7"')] + [(other, "workspace = true")] * 3 * is_listed[folder]
            key, entry = chance.choice(forms)
            text += f"[{table}.{key}]\n{entry}\n"
        write(f"{folder}/Cargo.toml", text)
        write(f"{folder}/src/lib.rs", "")
        # The registry is a folder, and has a version that no patch does.
        write(f"../registry/{name}/Cargo.toml", f'[package]\nname = "{name}"\nversion = "7.0.0"')
        write(f"../registry/{name}/src/lib.rs", "")
        write(f"../registry/{name}/.cargo-checksum.json", '{"files": {}}')
    top = f"[workspace]\nresolver = '2'\nmembers = {patterns}\nexclude = {excluded}\n[workspace.dependencies]\n{shared}"
    write("Cargo.toml", top + patches["Cargo.toml"])
    replaced = '[source.crates-io]\nreplace-with = "folder"\n[source.folder]\ndirectory = "../registry"\n'
    write(".cargo/config.toml", replaced + patches[".cargo/config.toml"])

    env = {**os.environ, "CARGO_HOME": str(tmp_path_factory.mktemp("home"))}
    told = json.loads(tool("cargo", "metadata", "--offline", "--format-version", "1", env=env))
    inside = {each["id"]: each for each in told["packages"] if each["id"] in told["workspace_members"]}
    theirs = {
        f"{inside[node['id']]['name']} {inside[need['pkg']]['name']}": need["dep_kinds"][0]["kind"] or "required"
        for node in told["resolve"]["nodes"]
        for need in node["deps"]
        if node["id"] in inside and need["pkg"] in inside
    }
    draft = ew.read("Cargo.toml")
    assert members(draft) == {
        each["name"]: os.path.relpath(os.path.dirname(each["manifest_path"])) for each in inside.values()
    }
    assert (edges(draft), draft.findings) == (theirs, [])


@pytest.mark.parametrize("seed", seeds(5))
def test_uv(write, tmp_path_factory, seed):
    chance = random.Random(seed)
    patterns = chance.sample(["libs/*", "libs/[ab]", "libs/*/plugin", "./tools/cli", "libs/b/in*", "../beside"], 4)
    excluded = chance.sample(["libs/old", "libs/old*", "*/inner", "tools/*", "./libs/a"], chance.randint(0, 2))
    head = '[project]\nname = "{}"\nversion = "1"\nrequires-python = ">=3.11"\n'
    top = (
        head.format("top") * chance.randint(0, 1) + f"[tool.uv.workspace]\nmembers = {patterns}\nexclude = {excluded}\n"
    )
    env = isolated(tmp_path_factory.mktemp("home"), UV_PYTHON=sys.executable, UV_OFFLINE="1", UV_NO_CACHE="1")

    def lock():
        tool("uv", "lock", env=env)
        locked = tomllib.loads(Path("uv.lock").read_text())
        packages = {each["name"]: each for each in locked["package"]}
        return {name: packages[name] for name in locked.get("manifest", {}).get("members", packages)}

    # How a dependency must be written depends on whether it is a member, so uv is asked that first.
    write("pyproject.toml", top)
    for folder in FOLDERS:
        write(f"{folder}/pyproject.toml", head.format(name_of(folder)))
    listed = lock()
    folders = chance.sample(FOLDERS, len(FOLDERS))
    shared = ""
    for at, folder in enumerate(folders):
        if name_of(folder) not in listed:
            continue
        groups = [[], [], []]
        sources = ""
        # uv finds no workspace from a member that lies outside it, or inside another project.
        is_lost = folder.startswith("..") or os.path.dirname(folder) in FOLDERS
        for needed in [] if is_lost else chance.sample(folders[:at], min(at, 3)):
            other = name_of(needed)
            spelled = chance.choice([other, other.upper(), other.replace("-", "_"), other.replace("-", ".")])
            chance.choice(groups).append(spelled + chance.choice(["", ">=1", "; os_name == 'nt'"]))
            if other not in listed:
                sources += f'{other} = {{ path = "{os.path.relpath(needed, folder)}" }}\n'
            elif chance.random() < 0.5:
                sources += f'"{spelled}" = {{ workspace = true }}\n'
        shared += f"{name_of(folder)} = {{ workspace = true }}\n"
        text = "dependencies = {}\n[project.optional-dependencies]\nmore = {}\n[dependency-groups]\ntest = {}\n"
        text = head.format(name_of(folder)) + text.format(*map(json.dumps, groups))
        write(f"{folder}/pyproject.toml", f"{text}[tool.uv.sources]\n{sources}")
    write("pyproject.toml", f"{top}[tool.uv.sources]\n{shared}")
    listed = lock()

    theirs = {}
    for name, each in listed.items():
        kinds = {
            "required": each.get("dependencies", []),
            "optional": each.get("optional-dependencies", {}).get("more", []),
            "dev": each.get("dev-dependencies", {}).get("test", []),
        }
        theirs |= {f"{name} {need['name']}": kind for kind in kinds for need in kinds[kind] if need["name"] in listed}
    Path("uv.lock").unlink()
    draft = ew.read("pyproject.toml")
    assert members(draft) == {
        name: next(iter(each["source"].values())).replace(".", "", name == "top") for name, each in listed.items()
    }
    assert (edges(draft), draft.findings) == (theirs, [])


@pytest.mark.parametrize("seed", seeds(5))
def test_go(write, tmp_path_factory, seed):
    chance = random.Random(seed)
    folders = chance.sample([".", *FOLDERS], len(FOLDERS) + 1)
    used = chance.sample(folders, 6)
    modules = {folder: f"example.test/m{at}{chance.choice(['', '/v2'])}" for at, folder in enumerate(folders)}
    versions = {module: "v2.0.0" if module.endswith("/v2") else "v1.0.0" for module in modules.values()}

    def directive(verb, lines):
        if chance.random() < 0.5:
            return f"{verb} ( // all of them\n" + "".join(f"\t{line}\n" for line in lines) + ")\n"
        return "".join(f"{verb} {line} // one\n" for line in lines)

    def quoted(word):
        return chance.choice([word, f'"{word}"'])

    def path(folder, start="."):
        return os.path.join(".", os.path.relpath(folder, start))

    for at, folder in enumerate(folders):
        needed = chance.sample(folders[:at], min(at, 2))
        # In a workspace, a module may import another without requiring it.
        required = [each for each in needed if each not in used or folder not in used or chance.random() < 0.7]
        text = f"module {quoted(modules[folder])}\n\ngo 1.22\n"
        text += directive("require", [f"{quoted(modules[each])} {versions[modules[each]]}" for each in required])
        replaced = [f"{modules[each]} => {path(each, folder)}" for each in required if each not in used]
        write(f"{folder}/go.mod", text + directive("replace", replaced * (folder in used)))
        imports = directive("import", [f'_ "{modules[each]}"' for each in needed])
        write(f"{folder}/code.go", f'// Package code has no import "example.test/m0".\npackage code\n{imports}')
    # With no network, every version that is required must have a folder.
    replaced = [f"{module} {versions[module]} => {path(folder)}" for folder, module in modules.items()]
    write(
        "go.work",
        "go 1.22\n" + directive("use", [quoted(path(each)) for each in used]) + directive("replace", replaced),
    )

    env = isolated(tmp_path_factory.mktemp("home"), GOPROXY="off", GOTOOLCHAIN="local", GOFLAGS="-buildvcs=false")
    listed = dict(line.split() for line in tool("go", "list", "-m", "-f", "{{.Path}} {{.Dir}}", env=env).splitlines())
    draft = ew.read("go.work")
    assert members(draft) == {
        id: os.path.relpath(folder).replace(".", "", id == modules["."]) for id, folder in listed.items()
    }
    graph = [line.split() for line in tool("go", "mod", "graph", env=env).splitlines()]
    theirs = {
        f"{user} {needed.partition('@')[0]}" for user, needed in graph if {user, needed.partition("@")[0]} <= {*listed}
    }
    assert (edges(draft), draft.findings) == (dict.fromkeys(theirs, "required"), [])

    compiled = tool("go", "list", "-f", '{{.ImportPath}} {{join .Deps " "}}', *listed, env=env)
    closures = [line.split() for line in compiled.splitlines()]
    for folder, module in modules.items():
        affected = set(draft.affected(files=[f"{folder}/code.go"]))
        users = {closure[0] for closure in closures if module in closure}
        assert users <= affected, folder
        # A file also counts for those who use a module around it that is no member.
        if folder in used and os.path.dirname(folder) not in FOLDERS:
            assert users == affected, folder
