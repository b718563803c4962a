"""What makes a task run again, with observation and without."""

import json
import os
import subprocess

import pytest

import edgewise as ew

ALL = ["base#build", "base#test", "docs#build", "docs#test", "mid#test", "web#build", "web#test"]


@pytest.fixture
def unobserved(repo):
    document = json.loads((repo.root / "edgewise.json").read_text())
    repo.tasks(document["tasks"], defaults={"observe": False})
    return repo


@pytest.fixture
def observed(repo):
    if "not observed" in repo.project("run", "docs#build", "--force").err:
        pytest.skip("this system refuses observation")
    return repo


def lock(repo, **versions):
    """Each of these members depends on a fetched package of its own, which depends on another."""
    packages = {"": {"name": "root", "workspaces": ["packages/*"]}}
    for name, needs in {"base": [], "mid": ["base"], "web": ["mid"], "docs": []}.items():
        packages[f"packages/{name}"] = {"version": "1.0.0", "dependencies": dict.fromkeys([*needs, f"{name}-dep"], "*")}
        packages[f"node_modules/{name}"] = {"resolved": f"packages/{name}", "link": True}
        packages[f"node_modules/{name}-dep"] = {"version": "1.0.0", "dependencies": {f"{name}-deep": "*"}}
        packages[f"node_modules/{name}-deep"] = {"version": versions.get(name, "1.0.0")}
    repo.manifest("package-lock.json", name="root", lockfileVersion=3, packages=packages)


def test_an_edit_to_a_test_reruns_that_member_alone(observed):
    observed.states("test")
    observed.write("packages/base/test/a", "new")
    assert observed.ran("test") == ["base#build", "base#test"]


def test_what_an_observed_task_reads_elsewhere_counts(observed):
    observed.member("web", ["mid"], {"build": "mkdir dist; cat ../docs/notes > dist/out"})
    observed.write("packages/docs/notes", "one")
    observed.states("build")
    observed.write("packages/docs/notes", "two")
    assert observed.ran("build") == ["docs#build", "web#build"]
    assert (observed.root / "packages/web/dist/out").read_text() == "two"


def test_unobserved_the_files_of_dependencies_count(unobserved):
    assert unobserved.ran("test") == ALL
    assert unobserved.ran("test") == []
    unobserved.write("packages/mid/src/index", "new")
    assert unobserved.ran("test") == ["mid#test", "web#build", "web#test"]
    assert "packages/mid" in unobserved.project("explain", "web#build").out


def test_unobserved_files_count_through_members_that_have_no_task(unobserved):
    unobserved.member("mid", ["base"])
    unobserved.member("base")
    unobserved.states("build")
    unobserved.write("packages/base/src/index", "new")
    assert unobserved.ran("build") == ["web#build"]


@pytest.mark.parametrize(
    ("path", "ran"),
    [
        ("tsconfig.base.json", ALL),
        ("packages/docs/.env", ["docs#build", "docs#test"]),
        ("README.md", []),
        ("packages/docs/coverage/lcov", []),
    ],
)
def test_unobserved_settings_count_and_other_files_do_not(unobserved, path, ran):
    unobserved.states("test")
    unobserved.write(path, "new")
    assert unobserved.ran("test") == ran


def test_unobserved_an_edit_to_a_dependency_during_the_attempt_is_not_stored(unobserved):
    unobserved.member("web", ["mid"], {"build": "mkdir dist; printf edit > ../mid/src/index"})
    unobserved.states("build")
    unobserved.write("packages/mid/src/index", "mid")
    assert unobserved.ran("build") == ["web#build"]


def test_an_ignored_folder_invalidates_nothing(repo):
    repo.states("test")
    repo.write("packages/base/coverage/lcov", "new")
    assert repo.ran("test") == []


def test_outputs_that_git_does_not_ignore_are_no_inputs(repo):
    repo.write(".gitignore", "")
    repo.tasks({"build": {"script": "build", "outputs": "dist"}, "test": {"script": "test"}})
    repo.states("test")
    repo.states("build")
    assert repo.ran("test", "build") == []


@pytest.mark.parametrize("version", ["2", "3", "4", "split"])
def test_a_members_files_are_those_that_git_lists(unobserved, git, version):
    folder = "packages/docs"
    unobserved.write(f"{folder}/.gitignore", "*.log\n!kept.log\n/top\nbuilt/\n")
    unobserved.write(f"{folder}/deep/.gitignore", "own\n!deep.log\n")
    unobserved.write(".git/info/exclude", "private\n")
    names = "a.log kept.log top deep/top deep/own own deep/deep.log built/x built/forced forced.log private coverage/x"
    for name in names.split():
        unobserved.write(f"{folder}/{name}", "one")
    git("add", "-f", f"{folder}/built/forced", f"{folder}/forced.log", "package.json")
    git("add", "-N", f"{folder}/own")
    git("update-index", *(["--split-index"] if version == "split" else ["--index-version", version]))
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=folder, text=True).split()
    graph = ew.load()
    graph.plan(select="docs#build").run()
    for name in names.split():
        unobserved.write(f"{folder}/{name}", "two")
        assert (graph.plan(select="docs#build").run()["docs#build"].state == "succeeded") == (name in listed), name


def test_a_repository_around_the_project_that_ignores_it_hides_nothing(project, git):
    project.write(".gitignore", "*")
    project.write("inner/package.json", '{"workspaces": ["a"]}')
    project.write("inner/a/package.json", '{"name": "a"}')
    project.write("inner/edgewise.yaml", "workspace: .\ntasks: {x: {run: 'true', observe: false}}")
    project("run", cwd="inner")
    project.write("inner/a/new", "")
    assert project("run", "--format", "json", cwd="inner").states == {"a#x": "succeeded"}


def test_files_behind_a_link_count(unobserved):
    unobserved.write("assets/logo", "one")
    os.symlink("../../assets", "packages/docs/assets")
    unobserved.states("build")
    unobserved.write("assets/logo", "two")
    assert unobserved.ran("build") == ["docs#build"]


def test_a_bump_reruns_the_members_that_depend_on_it(repo):
    repo.member("docs", [], {"build": "mkdir dist; cat ../../package-lock.json > /dev/null", "test": "true"})
    lock(repo)
    repo.states("test")
    lock(repo, web="2.0.0")
    assert repo.ran("test") == ["web#build", "web#test"]
    assert "slice of the lockfile" in repo.project("explain", "web#build").out
    lock(repo, web="2.0.0", mid="2.0.0")
    assert repo.ran("test") == ["mid#test", "web#build", "web#test"]


def test_a_lockfile_that_is_not_understood_counts_whole(repo):
    repo.write("package-lock.json", "<<<<<<< ours")
    repo.states("test")
    repo.write("package-lock.json", "<<<<<<< theirs")
    assert repo.ran("test") == ALL


def uv_lock(project, a="1", tool="1"):
    def package(name, version, source, needs=""):
        return f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ {source} }}\n{needs}\n'

    fetched = 'registry = "index"'
    root = 'dependencies = [{ name = "a" }, { name = "b" }]\n[package.dev-dependencies]\ndev = [{ name = "tool" }]'
    packages = [
        package("a", "1", 'editable = "py/a"', 'dependencies = [{ name = "dep" }]'),
        package("b", "1", 'editable = "py/b"'),
        package("dep", a, fetched),
        package("root", "1", 'virtual = "."', root),
        package("tool", tool, fetched),
    ]
    project.write("uv.lock", "version = 1\n" + "".join(packages))


def test_a_uv_member_has_its_slice_and_the_tools_of_the_root(project):
    project.write("pyproject.toml", '[project]\nname = "root"\nversion = "1"\n[tool.uv.workspace]\nmembers = ["py/*"]')
    for name in "ab":
        project.write(f"py/{name}/pyproject.toml", f'[project]\nname = "{name}"\nversion = "1"')
    project.write("edgewise.yaml", "workspace: .\ntasks: {x: {run: 'true'}}")

    def slices(**versions):
        uv_lock(project, **versions)
        graph = ew.load()
        return [graph[f"{name}#x"].lockfile for name in "ab"]

    before = slices()
    assert [old != new for old, new in zip(before, slices(a="2"), strict=True)] == [True, False]
    assert [old != new for old, new in zip(before, slices(tool="2"), strict=True)] == [True, True]


def test_inputs_narrow_an_observed_task(observed):
    observed.tasks({"build": {"script": "build", "inputs": ["src", "absent.json"], "outputs": "dist"}})
    observed.states("build")
    observed.write("packages/docs/README.md", "new")
    assert observed.ran("build") == []


def test_unobserved_only_an_exclusion_narrows(repo):
    repo.tasks({"build": {"script": "build", "inputs": ["src", "!*.md"], "outputs": "dist", "observe": False}})
    repo.states("build")
    repo.write("packages/docs/README.md", "new")
    assert repo.ran("build") == []
    repo.write("packages/docs/vite.config.js", "new")
    assert repo.ran("build") == ["docs#build"]


def test_what_outputs_exclude_is_neither_cleared_nor_stored(repo):
    command = "mkdir -p dist/notes; cp src/index dist/out; echo run >> dist/notes/count"
    repo.tasks({"docs#build": {"run": command, "outputs": ["dist", "!dist/notes"]}})
    for text in ("one", "two", "one"):
        repo.write("packages/docs/src/index", text)
        last = repo.states("build")
    assert last == {"docs#build": "cached"}
    assert (repo.root / "packages/docs/dist/out").read_text() == "one"
    assert (repo.root / "packages/docs/dist/notes/count").read_text() == "run\nrun\n"


def test_a_member_may_lack_only_an_output_that_is_a_glob(repo):
    repo.tasks({"docs#a": {"run": "true", "outputs": "out/**"}, "docs#b": {"run": "true", "outputs": "lib"}})
    assert repo.project("run", "--format", "json").states == {"docs#a": "succeeded", "docs#b": "failed"}
    assert not (repo.root / "packages/docs/out").exists()


@pytest.mark.parametrize(
    ("path", "affected"),
    [
        ("packages/docs/src/index", ["docs#build", "docs#test"]),
        ("packages/mid/src/index", ["mid#test", "web#build", "web#test"]),
        ("packages/idle/src/index", []),
        ("tsconfig.json", ALL),
    ],
)
def test_affected_follows_members(repo, path, affected):
    repo.member("idle")
    assert list(ew.load().affected(files=[path])) == affected


def test_affected_compares_lockfiles_and_tasks_with_the_base(repo, git):
    lock(repo)
    git.commit()
    lock(repo, web="2.0.0")
    assert list(ew.load().affected(since="main")) == ["web#build", "web#test"]
    git.commit()
    document = json.loads((repo.root / "edgewise.json").read_text())
    repo.tasks({**document["tasks"], "docs#test": {"run": "echo"}})
    assert repo.ran("test", "--since", "main") == ["docs#test"]


@pytest.mark.parametrize("is_tracked", [False, True])
def test_a_compilers_notes_are_not_among_a_members_files(repo, git, either_way, is_tracked):
    repo.tasks({"web#check": {"run": "date +%N > tsconfig.tsbuildinfo", "cache": True}})
    if is_tracked:
        repo.write("packages/web/tsconfig.tsbuildinfo", "")
        git.commit()
    assert repo.ran() == ["web#check"] and repo.ran() == []


def test_a_task_that_writes_among_its_members_files_is_told_the_cure(repo, either_way):
    task = {"run": "date +%N > stamp", "cache": True}
    repo.tasks({"web#check": task})
    for _ in range(2):
        assert "(add it to `ignores` if the node generates it)" in repo.project("run").err
    repo.tasks({"web#check": {**task, "ignores": ["stamp"]}})
    assert repo.ran() == ["web#check"] and repo.ran() == []
