import json
import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from importers.workspaces import cargo_workspace, crate, js_workspace, package, uses

ALL = ["app", "core", "docs", "kit", "lone"]


@pytest.fixture
def repository(project, git):
    js_workspace(project)
    project.write("packages/app/index.js", "export const answer = 42\n" * 20)
    project.write(".gitignore", "*.log")
    git.commit()
    git("checkout", "-b", "work")
    return project


def kinds(affected):
    return {id: affected.reason(id).kind for id in affected}


def since(ref="main", path=".", **options):
    return ew.read(path).affected(since=ref, **options)


def test_a_change_goes_on_through_a_javascript_dev_dependency(project):
    affected = js_workspace(project).affected(files=["packages/core/src/a.js"])
    assert kinds(affected) == {"core": "file", "app": "needs", "kit": "dev", "docs": "needs"}
    assert affected.reason("core").file == "packages/core/src/a.js"
    assert affected.reason("kit").text == "needs core for development"
    assert ("lone" in affected, len(affected)) == (False, 4)


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7), st.booleans())), st.sets(st.integers(0, 7)))
def test_the_same_as_a_naive_search(links, changed):
    outline = ew.Outline("test", "none")
    for node in range(8):
        outline.node(str(node), folder=str(node))
    for dependency, dependent, is_dev in links:
        outline.edge(str(dependency), str(dependent), kind="dev" if is_dev else "required")
    draft = ew.Draft(outline._outline.finish(), ew.Draft.from_mapping({}).internal.origin)  # noqa: SLF001
    reached = set(changed)
    for _ in range(8):
        reached |= {dependent for dependency, dependent, is_dev in links if dependency in reached and not is_dev}
    reached |= {dependent for dependency, dependent, _ in links if dependency in reached}
    assert list(draft.affected(files=[f"{node}/file" for node in changed])) == sorted(map(str, reached))


def test_the_innermost_member_owns_a_file(project):
    cargo_workspace(project)
    crate(project, "crates/app/inner")
    crate(project, "crates/serde", '[dependencies]\ninner.path = "../app/inner"')
    draft = ew.read(".")
    assert list(draft.affected(files=["crates/app/inner/src/lib.rs"])) == ["inner", "serde"]
    assert kinds(draft.affected(files=["outside/vendored/src/lib.rs"])) == {"app": "file", "base": "dev"}
    assert draft.affected(files=["crates/application/x"]).unowned == ["crates/application/x"]
    assert set(kinds(draft.affected(files=[".cargo/config.toml"], unowned="ignore")).values()) == {"shared"}


def test_a_moved_file_affects_both_owners(repository, git):
    git("mv", "packages/app/index.js", "packages/lone/index.js")
    git.commit()
    assert kinds(since()) == {"app": "file", "lone": "file"}


def test_deleted_staged_untracked_and_ignored_files(repository, git):
    assert list(since()) == []
    os.remove("packages/app/index.js")
    repository.write("packages/docs/new.js", "")
    git("add", "packages/docs")
    repository.write("packages/lone/untracked/new.js", "")
    repository.write("packages/core/ignored.log", "")
    repository.write(".edgewise/state", "")
    assert list(since()) == ["app", "docs", "lone"]


@pytest.mark.parametrize("name", ["größe 大.js", 'a "b"\n\x1b[31m.js', os.fsdecode(b"\xff.js")])
def test_any_file_name(repository, git, name):
    repository.write(f"packages/lone/{name}", "")
    for _ in ("untracked", "committed"):
        done = repository("affected", "--since", "main")
        assert (done.out.split()[0], done.out.count("\n"), "\x1b" in done.out) == ("lone", 1, False)
        assert repository("affected", "--since", "main", "--format", "json").json["affected"] == ["lone"]
        git.commit()
    listed = subprocess.run(["git", "diff", "--name-only", "main"], capture_output=True, check=True).stdout
    assert repository("affected", "--files", "-", "--format", "ids", stdin=listed).out == "lone\n"


def test_the_base_branch_has_moved_on(repository, git):
    repository.write("packages/lone/mine.js", "")
    git.commit()
    git("checkout", "main")
    repository.write("packages/core/theirs.js", "")
    git.commit()
    git("checkout", "work")
    assert list(since()) == ["lone"]


def test_a_shallow_clone_is_an_error_that_says_how_to_fetch(repository, git, tmp_path_factory):
    git.commit()
    clone = tmp_path_factory.mktemp("clone")
    git("clone", "--depth", "1", "--no-single-branch", repository.root.as_uri(), clone)
    for ref in ("origin/main", "absent"):
        done = repository("affected", "--since", ref, "--format", "json", cwd=clone)
        assert (done.status, done.out, "git fetch --unshallow" in done.err) == (2, "", True)


def test_no_answer_without_a_ref_or_a_repository(project, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.root.parent))
    js_workspace(project)
    assert (project("affected").status, project("affected", "--since", "main").status) == (2, 2)


def test_a_ref_is_never_an_option(repository):
    with pytest.raises(ew.UsageError, match="knows no commit"):
        since("--output=written")
    assert not os.path.exists("written")


def test_a_workspace_in_a_folder_of_the_repository(project, git):
    project.write("web/package.json", '{"workspaces": ["a", "b", "../common"]}')
    package(project, "web/a", dependencies=uses("common"))
    package(project, "web/b")
    package(project, "common")
    git.commit()
    git("config", "diff.relative", "true")
    project.write("server/main.go", "")
    assert list(since(path="web")) == []
    package(project, "common", version="2.0.0")
    assert list(since(path="web")) == ["a", "common"]
    for file in ("web/b/x", "b/x", project.root / "web/b/x"):
        assert list(ew.read("web").affected(files=[file])) == ["b"]
    assert project("affected", "--files", "x", "--format", "ids", cwd="web/b").out == "b\n"


def test_a_submodule_that_holds_members(project, git, tmp_path_factory):
    inner = tmp_path_factory.mktemp("inner")
    package(project, str(inner / "lib"))
    for arguments in (["init"], ["add", "-A"], ["commit", "-m", "Start"]):
        git("-C", inner, *arguments)
    project.write("package.json", '{"workspaces": ["sub/*", "other"]}')
    package(project, "other")
    git("submodule", "add", inner, "sub")
    git.commit()
    git("-C", "sub", "commit", "--allow-empty", "-m", "Move on")
    assert list(since()) == ["lib"]


def test_a_file_that_no_node_owns(repository):
    repository.write("tsconfig.json", "")
    done = repository("affected", "--since", "main", "--format", "json")
    assert (done.json["affected"], done.json["unowned"], done.json["policy"]) == (ALL, ["tsconfig.json"], "affect")
    assert done.json["reasons"]["app"] == {"kind": "unowned", "file": "tsconfig.json"}
    ignoring = repository("affected", "--since", "main", "--unowned", "ignore")
    assert (ignoring.out, "`tsconfig.json`; they affect nothing" in ignoring.err) == ("", True)
    refusing = repository("affected", "--since", "main", "--unowned", "error", "--format", "json")
    assert (refusing.status, refusing.json["findings"][0]["code"]) == (1, "unowned-file")
    repository.write("packages/core/README.md", "")
    repository.write("edgewise.config.toml", '[affected]\nignore = ["**/*.md", "*.toml"]\nunowned = "error"')
    assert list(since(ignore="tsconfig.*")) == []
    with pytest.raises(ew.InvalidGraph, match="tsconfig"):
        since()


def test_a_broken_manifest_gives_no_answer(repository):
    repository.write("packages/app/package.json", "{")
    assert repository("affected", "--since", "main").status == 1


def test_the_matrix(project):
    js_workspace(project)
    done = project("affected", "--files", "packages/kit", "--format", "matrix")
    assert done.json == {
        "include": [{"id": "docs", "folder": "packages/docs"}, {"id": "kit", "folder": "packages/kit"}]
    }
    assert done.out.count("\n") == 1


def cargo_lock(version):
    packages = [
        ("kit", ["middle"]),
        ("middle", ["leaf"]),
        ("leaf", []),
        ("other", []),
        ("lone", ["other"]),
        ("docs", ["kit"]),
    ]
    return "version = 4\n" + "".join(
        f'[[package]]\nname = "{name}"\nversion = "{version if name == "leaf" else "1.0.0"}"\ndependencies = {needs}\n'
        + ('source = "registry+https://example.test"\n' if name not in ALL else "")
        for name, needs in packages
    )


def uv_lock(version):
    packages = [("kit", ["middle"]), ("middle", ["leaf"]), ("leaf", []), ("lone", []), ("docs", ["kit"])]
    return "version = 1\n" + "".join(
        f'[[package]]\nname = "{name}"\nversion = "{version if name == "leaf" else "1"}"\n'
        + (f'source = {{ editable = "packages/{name}" }}\n' if name in ALL else 'source = { registry = "r" }\n')
        + "".join(f'dependencies = [{{ name = "{need}" }}]\n' for need in needs)
        for name, needs in packages
    )


def pnpm_lock(version):
    importers = {".": {}, "packages/lone": {"dependencies": {"core": {"version": "link:../core"}}}}
    importers["packages/kit"] = {"dependencies": {"alias": {"specifier": "npm:middle@1", "version": "middle@1(p@1)"}}}
    snapshots = {"middle@1(p@1)": {"dependencies": {"leaf": version}}, f"leaf@{version}": {}}
    return json.dumps({"lockfileVersion": "9.0", "importers": importers, "snapshots": snapshots})


def npm_lock(version):
    packages = {
        "": {},
        "packages/kit": {"dependencies": {"middle": "1"}},
        "packages/lone": {"dependencies": {"leaf": "0"}},
        "node_modules/leaf": {"version": "0.1.0"},
        "node_modules/middle": {"dependencies": {"leaf": "1"}},
        "node_modules/middle/node_modules/leaf": {"version": version},
    }
    return json.dumps({"lockfileVersion": 3, "packages": packages})


def yarn_lock(version):
    return f"""
        __metadata: {{version: 8}}
        "kit@workspace:*, kit@workspace:packages/kit":
          {{resolution: "kit@workspace:packages/kit", dependencies: {{middle: "npm:1"}}}}
        "lone@workspace:packages/lone": {{resolution: "lone@workspace:packages/lone"}}
        "middle@npm:1": {{resolution: "middle@npm:1.0.0", dependencies: {{leaf: ^1}}}}
        "leaf@npm:^1": {{resolution: "leaf@npm:{version}"}}
    """


LOCKFILES = {
    "Cargo.lock": cargo_lock,
    "uv.lock": uv_lock,
    "pnpm-lock.yaml": pnpm_lock,
    "package-lock.json": npm_lock,
    "yarn.lock": yarn_lock,
}


@pytest.mark.parametrize("name", LOCKFILES)
def test_one_entry_of_a_lockfile(project, git, name):
    if name == "Cargo.lock":
        project.write("Cargo.toml", '[workspace]\nmembers = ["packages/*"]')
        for id in ALL:
            crate(project, f"packages/{id}", '[dependencies]\nkit.path = "../kit"' * (id == "docs"))
    elif name == "uv.lock":
        project.write("pyproject.toml", '[tool.uv.workspace]\nmembers = ["packages/*"]')
        for id in ALL:
            project.write(
                f"packages/{id}/pyproject.toml", f'[project]\nname = "{id}"\ndependencies = {["kit"] * (id == "docs")}'
            )
    else:
        js_workspace(project)
    project.write(name, LOCKFILES[name]("1.0.0"))
    git.commit()
    project.write(name, LOCKFILES[name]("1.0.1"))
    assert kinds(since()) == {"kit": "lockfile", "docs": "needs"}
    assert since().reason("kit").file == name
    # With nothing to compare with, or no entry that differs, it can't be told.
    assert list(ew.read(".").affected(files=[name], unowned="ignore")) == ALL
    for content in (LOCKFILES[name]("1.0.0") + "\n", "not a lockfile ["):
        project.write(name, content)
        assert list(since(unowned="ignore")) == ALL
    os.remove(name)
    assert list(since(unowned="ignore")) == ALL


def test_a_lockfile_as_the_graph(project, git):
    project.write("Cargo.lock", cargo_lock("1.0.0"))
    git.commit()
    project.write("Cargo.lock", cargo_lock("1.0.1"))
    assert list(since(path="Cargo.lock")) == ["docs", "kit", "leaf", "middle"]


NODES = {
    "lint": {"run": "./lint.sh --all", "inputs": ["lint.toml"]},
    "build": {"run": "mkdir dist", "inputs": ["src", "!src/**/*.md"], "outputs": ["dist"]},
    "test": {"run": "true", "inputs": ["tests/*.txt"], "needs": ["build", {"node": "lint", "intent": "cost_gate"}]},
    "site": {"run": "true", "cwd": "web [old]"},
    "all": {"needs": ["test", "site"]},
    "deploy": {"run": "touch deployed", "inputs": [], "effect": True, "needs": ["build"]},
}


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("src/deep/a.c", ["all", "build", "deploy", "test"]),
        ("src/deep/a.md", []),
        ("lint.toml", ["lint"]),
        ("lint.sh", ["lint"]),
        ("web [old]/page", ["all", "site"]),
        ("tests/deeper/a.txt", []),
        ("edgewise.json", sorted(NODES)),
    ],
)
def test_a_graph_file_says_what_its_nodes_read(project, file, expected):
    assert list(ew.load(project.graph(NODES)).affected(files=[file], unowned="ignore")) == expected


def test_nodes_that_do_not_say_what_they_read(project):
    nodes = {"any": {"run": "x"}, "fn": {"call": "m:f", "inputs": []}, "exact": {"run": "x", "inputs": ["src"]}}
    draft = ew.read(project.graph(nodes))
    assert kinds(draft.affected(files=["src/a"])) == {"any": "possible", "exact": "file"}
    assert kinds(draft.affected(files=["src/a.py"])) == {"any": "possible", "exact": "file", "fn": "possible"}
    project.write("helper.py", "")
    assert kinds(draft.affected(files=["helper.py"])) == dict.fromkeys(nodes, "unowned")
    assert list(draft.affected(files=["helper.py"], unowned="ignore")) == []
    assert list(ew.parse("a b").affected(files=["x"])) == ["a", "b"]


def test_a_change_to_the_graph_file(project, git):
    params = {"level": {"type": "integer"}}
    nodes = {**NODES, "lint": {"run": ["lint", "${{ params.level }}"], "inputs": []}, "any": {"run": "x"}}
    project.graph(nodes, params=params)
    git.commit()
    nodes |= {"site": {**NODES["site"], "run": "false"}, "build": {**NODES["build"], "timeout": 5}, "new": {}}
    project.graph(nodes, params=params)
    affected = ew.load(params={"level": 2}).affected(since="main")
    assert kinds(affected) == {"site": "definition", "new": "definition", "all": "needs"}


def test_as_a_selection_it_brings_in_needs_and_no_effect(project):
    project.graph(NODES)

    def planned(*arguments):
        done = project("plan", *arguments, "--format", "json")
        assert done.status == 0
        return sorted(node["id"] for node in done.json["nodes"])

    assert planned("--files", "src/a.c") == ["build", "lint", "test"]
    assert planned("deploy", "--files", "src/a.c") == ["build", "deploy"]
    assert planned("site", "--files", "src/a.c") == []
    assert "deploy" not in project("affected", "--files", "src/a.c", "--format", "matrix").out
    done = project("run", "--files", "README.md", "--unowned", "ignore", "--format", "json")
    assert (done.status, done.states, "affect nothing" in done.err) == (0, {}, True)


def test_a_plan_of_nothing_is_still_of_the_graph(project):
    project.write("edgewise.config.toml", '[affected]\nignore = ["README.md"]')
    project.graph(NODES)
    plan = project("plan", "--files", "README.md", "--format", "json").json
    assert (plan["graph"], plan["nodes"]) == (ew.load().fingerprint(), [])
    assert plan["plan"] != project("plan", "--format", "json").json["plan"]
    for command in ("plan", "simulate", "run"):
        assert project(command, "--files", "README.md").status == 0
    assert (project("show", "last").status, project("verify", "last").status) == (0, 0)


def test_a_change_passes_through_a_crate_that_is_no_member(project):
    cargo_workspace(project)
    crate(project, "outside/vendored", '[dependencies]\ndeeper.path = "../deeper"')
    crate(project, "outside/deeper", '[dependencies]\nserde.path = "../../crates/serde"')
    draft = ew.read(".")
    for file in ("outside/deeper/src/lib.rs", "crates/serde/src/lib.rs"):
        assert "app" in draft.affected(files=[file], unowned="ignore")


def test_a_patch_that_is_no_member_may_reach_any_member(project):
    crate(project, ".", '[workspace]\nmembers = ["a"]\n[patch.crates-io]\nlibc.path = "vendor/libc"', name="top")
    crate(project, "a", '[dependencies]\nrand = "0.8"')
    crate(project, "vendor/libc")
    assert kinds(ew.read(".").affected(files=["vendor/libc/src/lib.rs"]))["a"] == "shared"


def test_a_patched_member_is_followed_through_fetched_crates(project):
    project.write("Cargo.toml", '[workspace]\nmembers = ["*"]\n[patch.crates-io]\ncore.path = "core"')
    for name, needs in {"core": "", "a": 'plugin = "1"', "b": 'rand = "1"', "c": ""}.items():
        crate(project, name, f"[dependencies]\n{needs}")
    local, fetched = {"core": [], "a": ["plugin"], "b": ["rand"], "c": []}, {"plugin": ["core"], "rand": []}
    entries = [
        f'[[package]]\nname = "{name}"\nversion = "1.0.0"\ndependencies = {needs}\n'
        + 'source = "registry+https://registry.test"\n' * (name in fetched)
        for name, needs in (local | fetched).items()
    ]
    project.write("Cargo.lock", "".join(entries))
    affected = ew.read("Cargo.toml").affected(files=["core/src/lib.rs"])
    assert list(affected) == ["a", "core"]
    assert affected.reason("a").text == "may need core, through a link that is no edge"


@pytest.mark.parametrize(
    ("specifier", "root", "is_linked"),
    [
        ("catalog:", {}, True),
        ("^9", {"pnpm": {"overrides": {"app>@x/base@>=2": "workspace:*"}}}, True),
        ("^9", {"resolutions": {"app/@x/base": "link:packages/base"}}, True),
        ("^9", {"overrides": {"@x/base": "9.1.0"}}, False),
    ],
)
def test_a_member_that_stands_in_for_a_fetched_package_is_followed(project, specifier, root, is_linked):
    project.write("package.json", json.dumps({"workspaces": ["packages/*"], **root}))
    package(project, "packages/core")
    package(project, "packages/base", "@x/base", dependencies=uses("core"))
    package(project, "packages/app", dependencies={"@x/base": specifier, "left-pad": "catalog:"})
    package(project, "packages/site", dependencies=uses("app"))
    further = {"app": "linked", "site": "needs"} if is_linked else {}
    found = kinds(ew.read(".").affected(files=["packages/core/index.js"]))
    assert found == {"core": "file", "@x/base": "needs", **further}


def test_settings_above_the_root_count(project):
    project.write("rust/Cargo.toml", '[workspace]\nmembers = ["a"]')
    crate(project, "rust/a")
    draft = ew.read("rust")
    assert kinds(draft.affected(files=[project.root / "rust-toolchain.toml"])) == {"a": "shared"}
    assert list(draft.affected(files=[project.root / "other" / "rust-toolchain.toml"])) == []


def test_turborepo_tasks_read_beyond_their_folders(project):
    tasks = [
        {"taskId": "//#lint", "directory": ""},
        {"taskId": "a#build", "directory": "packages/a"},
        {"taskId": "b#build", "directory": "packages/b", "inputs": {"../a/schema.json": "0"}},
    ]
    project.write("dry.json", json.dumps({"tasks": tasks, "globalCacheInputs": {"files": {"packages/a/.env": "0"}}}))
    draft = ew.read("dry.json")
    assert list(draft.affected(files=["packages/a/index.js"])) == ["//#lint", "a#build"]
    for file in ("packages/a/schema.json", "packages/a/.env"):
        assert "b#build" in draft.affected(files=[file])
    assert draft.affected(files=["notes.txt"]).unowned == ["notes.txt"]


def test_a_file_counts_under_each_link_to_it(project, git):
    inputs = {"direct": "real/*", "file": "link.txt", "folder": "linked/*.txt", "other": "linked/*.c"}
    project.graph({id: {"run": "true", "inputs": [pattern]} for id, pattern in inputs.items()})
    project.write("real/a.txt", "old")
    for link, target in {"link.txt": "real/a.txt", "linked": "real", "unread": "real", "loop": "loop"}.items():
        (project.root / link).symlink_to(target)
    git.commit()
    project.write("real/a.txt", "new")
    assert list(since(unowned="error")) == list(ew.read().affected(files="real/a.txt")) == ["direct", "file", "folder"]


def test_a_deleted_folder_stands_for_what_it_held(project, git):
    project.graph({"compile": {"run": "cc", "inputs": ["src/**/*.c"]}, "other": {"run": "cc", "inputs": ["other"]}})
    project.write("src/old/main.c", "")
    git.commit()
    shutil.rmtree(project.root / "src" / "old")
    affected = ew.load().affected(files=["src/old"])
    assert (list(affected), affected.unowned) == (["compile"], [])


def test_the_baseline_affects_no_member(repository):
    repository.write("edgewise.baseline", "")
    assert list(since(unowned="error")) == []


def test_a_range_is_refused(repository):
    with pytest.raises(ew.UsageError, match="name just its start"):
        since("main...HEAD")


def test_a_reason_names_the_crate_whose_version_moved(project, git):
    project.write("Cargo.toml", '[workspace]\nmembers = ["a"]')
    crate(project, "a")
    lock = '[[package]]\nname = "a"\ndependencies = ["x"]\n[[package]]\nname = "x"\nsource = "r"\nversion = '
    project.write("Cargo.lock", lock + '"1.0.0"')
    git.commit()
    project.write("Cargo.lock", lock + '"1.0.1"')
    assert since().reason("a").text == "x changed in Cargo.lock"
