import json

import pytest

BUILD = "mkdir -p dist && cat src/* > dist/out"
# Each member with those that it depends on. `mid` has no build.
MEMBERS = {"base": [], "mid": ["base"], "web": ["mid"], "docs": []}


class Repository:
    """A JavaScript workspace, whose members lie in `packages`."""

    def __init__(self, project):
        self.project = project
        self.root = project.root
        self.write = project.write

    def manifest(self, path, **keys):
        self.write(path, json.dumps(keys))

    def member(self, name, needs=(), scripts=None, **keys):
        dependencies = dict.fromkeys(needs, "*") | keys.pop("dependencies", {})
        folder = f"packages/{name}"
        keys = {"name": name, "version": "1.0.0", "scripts": scripts or {}, "dependencies": dependencies, **keys}
        self.manifest(f"{folder}/package.json", **keys)
        self.write(f"{folder}/src/index", name)

    def tasks(self, tasks, **top):
        self.write("edgewise.json", json.dumps({"workspace": ".", "tasks": tasks, **top}, indent=1))

    def states(self, *arguments, **options):
        done = self.project("run", *arguments, "--format", "json", **options)
        assert done.status == 0, done.err
        return done.states

    def ran(self, *arguments, **options):
        return sorted(id for id, state in self.states(*arguments, **options).items() if state == "succeeded")


@pytest.fixture
def empty_repo(project, git):
    repo = Repository(project)
    repo.manifest("package.json", name="root", private=True, workspaces=["packages/*"], packageManager="npm@11.19.1")
    repo.write(".gitignore", "dist\ncoverage/\n.edgewise\nnode_modules\n.env\n")
    return repo


@pytest.fixture
def repo(empty_repo):
    for name, needs in MEMBERS.items():
        empty_repo.member(name, needs, {"test": "true"} | ({} if name == "mid" else {"build": BUILD}))
    empty_repo.tasks(
        {
            "build": {"script": "build", "needs": "^build", "outputs": ["dist"]},
            "test": {"script": "test", "needs": "build", "cache": True},
        }
    )
    return empty_repo
