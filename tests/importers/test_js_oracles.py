"""Random workspaces, installed by each JavaScript package manager. What Node would then load is the right answer."""

import json
import os
import random
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

import edgewise as ew
from importers import registry
from importers.tools import isolated, seeds, tool
from importers.workspaces import edges, package

INSTALL = {
    "npm": ["install", "--no-audit", "--no-fund"],
    "pnpm": ["install", "--no-frozen-lockfile"],
    "pnpm-10": ["install", "--no-frozen-lockfile"],
    "pnpm-8": ["install", "--no-frozen-lockfile"],
    "yarn": ["install"],
    "yarn-1": ["install", "--non-interactive"],
    "bun": ["install"],
}
FOLDERS = ["apps/web", "apps/old", "apps/.hidden", "libs/a", "libs/b", "libs/b/inner", "libs/b/test/c", "tools/cli"]
INCLUSIONS = ["apps/*", "./apps/*/", "libs/*", "libs/**", "libs/b/*", "libs/b/inner", "{apps,tools}/*", "tools/cli"]
EXCLUSIONS = ["!apps/old", "!libs/b", "!libs/b/**", "!**/test/**", "!./apps/o*"]
RANGES = ["*", "", "^1.0.0", "1.x", "~1.0.0", ">=1 <3", "^2.0.0-alpha", "^7.0.0", "^9 || ^1"]
GROUPS = {"dependencies": "required", "devDependencies": "dev", "optionalDependencies": "optional"}


@pytest.fixture(scope="module")
def address():
    with registry.serving() as address:
        yield address


@dataclass
class Package:
    folder: str
    name: str
    version: str


class Workspace:
    def __init__(self, project, manager, address, home, seed=0):
        self.project = project
        self.manager = manager
        self.is_pnpm = manager.startswith("pnpm")
        self.chance = random.Random(f"{manager} {seed}")
        self.env = isolated(
            home,
            npm_config_registry=address,
            pnpm_config_registry=address,
            BUN_CONFIG_REGISTRY=address,
        )
        if manager == "yarn-1":
            self.env |= {"YARN_REGISTRY": address, "YARN_DISABLE_SELF_UPDATE_CHECK": "true"}
            self.env["YARN_CACHE_FOLDER"] = str(home / "cache")
        self.top = {"name": "root", "version": "1.0.0", "private": True}
        self.settings = {}
        if manager == "yarn":
            self.settings = {"nodeLinker": "node-modules", "npmRegistryServer": address}
            self.settings["unsafeHttpWhitelist"] = ["127.0.0.1"]

    def run(self, *arguments):
        return tool(self.manager, *arguments, env=self.env)

    def declare(self, patterns):
        if self.is_pnpm:
            self.settings["packages"] = patterns
        else:
            self.top["workspaces"] = patterns

    def install(self):
        self.project.write("package.json", json.dumps(self.top))
        if self.settings:
            name = "pnpm-workspace.yaml" if self.is_pnpm else ".yarnrc.yml"
            self.project.write(name, yaml.safe_dump(self.settings))
        self.run(*INSTALL[self.manager])

    def members(self):
        """The folders that the tool took for members."""
        if self.is_pnpm:
            found = list(yaml.safe_load_all(Path("pnpm-lock.yaml").read_text()))[-1].get("importers", {})
        elif self.manager == "npm":
            found = json.loads(Path("package-lock.json").read_text())["packages"]
        elif self.manager == "yarn":
            found = [json.loads(line)["location"] for line in self.run("workspaces", "list", "--json").splitlines()]
        elif self.manager == "yarn-1":
            found = [each["location"] for each in json.loads(self.run("--silent", "workspaces", "info")).values()]
        else:
            found = yaml.safe_load(Path("bun.lock").read_text())["workspaces"]
        return sorted(folder for folder in found if folder not in ("", ".") and "node_modules" not in folder)

    def choose_linking(self):
        choose = self.chance.choice
        if self.is_pnpm:
            value = choose([None, True, True, False, "deep"])
            if value is not None and self.manager != "pnpm-8" and choose([True, False]):
                self.settings["linkWorkspacePackages"] = value
            elif value is not None:
                self.project.write(".npmrc", f"link-workspace-packages = {str(value).lower()}\n")
        elif self.manager == "yarn":
            self.settings["enableTransparentWorkspaces"] = choose([True, True, False])
        elif self.manager == "bun":
            self.project.write("bunfig.toml", f"[install]\nlinkWorkspacePackages = {choose(['true'] * 2 + ['false'])}")

    def dependency(self, user, needed):
        """A name and a specifier that the manager accepts, and that may or may not lead to the member."""
        choose = self.chance.choice
        name = needed.name
        alias = f"{os.path.basename(needed.folder)}-for-{os.path.basename(user.folder)}"
        path = os.path.relpath(needed.folder, user.folder)
        # Older versions of pnpm may not install a dependency with an empty range at all.
        ranges = [each for each in RANGES if each or not self.manager.startswith("pnpm-")]
        forms = [(name, choose(ranges)) for _ in range(4)]
        forms += [(name, "latest"), (alias, f"npm:{name}@^1.0.0"), (name, f"file:{path}")]
        # Yarn 1 may unpack such an alias and the package itself into one folder, and fail.
        if self.manager != "yarn-1":
            forms.append((name, f"npm:{name}@^1.0.0"))
        if not self.manager.startswith("yarn"):
            forms.append((alias, path))
        if self.manager not in ("npm", "bun"):
            forms.append((alias, f"link:{path}"))
        if self.manager not in ("npm", "yarn-1"):
            forms += [(name, f"workspace:{choose(['*', '^', '~', needed.version])}") for _ in range(2)]
        if self.is_pnpm:
            forms += [(alias, f"workspace:{name}@*"), (name, f"workspace:{path}")]
        if self.manager == "yarn":
            forms += [(name, f"workspace:{needed.folder}"), (name, f"portal:{path}"), (name, "npm:^1.0.0")]
        if self.manager in ("pnpm", "pnpm-10", "yarn", "bun"):
            forms += [(name, "catalog:"), (name, "catalog:other")]
        return choose(forms)

    def choose_catalogs(self, packages):
        entries = ["^1.0.0", "^7.0.0"] + ["workspace:*"] * (self.manager != "pnpm-10")
        default, other = ({each.name: self.chance.choice(entries) for each in packages} for _ in range(2))
        if self.manager in ("pnpm", "pnpm-10", "yarn", "bun"):
            (self.top if self.manager == "bun" else self.settings).update(catalog=default, catalogs={"other": other})

    def override(self, needed):
        if self.manager in ("pnpm", "pnpm-10"):
            self.settings["overrides"] = {needed.name: "workspace:*"}
        elif self.manager in ("pnpm-8", "yarn", "bun"):
            self.top["resolutions"] = {needed.name: "workspace:*"}


def loaded_from(folder, name):
    """The member whose code `require(name)` gives there. Each has its folder as its description."""
    for around in [Path(folder), *Path(folder).parents]:
        manifest = around / "node_modules" / name / "package.json"
        if manifest.exists():
            return json.loads(manifest.read_text()).get("description")
    raise AssertionError(f"{name} is not installed for {Path(folder, 'package.json').read_text()}")


@pytest.fixture(params=INSTALL)
def workspace(request, project, address, tmp_path_factory):
    return lambda seed=0: Workspace(project, request.param, address, tmp_path_factory.mktemp("home"), seed)


@pytest.mark.parametrize("seed", seeds(1))
def test_members(project, workspace, seed):
    workspace = workspace(seed)
    chance = workspace.chance
    # Yarn 1 fails if it finds a member under two spellings.
    inclusions = [each for each in INCLUSIONS if workspace.manager != "yarn-1" or not each.startswith("./")]
    patterns = chance.sample(inclusions, chance.randint(2, 4))
    for exclusion in chance.sample(EXCLUSIONS, chance.randint(0, 2)):
        patterns.insert(chance.randint(1, len(patterns)), exclusion)
    workspace.declare(["extra", *patterns])
    for number, folder in enumerate(["extra", *FOLDERS]):
        package(project, folder, f"p{number}")
    workspace.install()
    assert sorted(node.folder for node in ew.read(".").imported.nodes()) == workspace.members(), " ".join(patterns)


@pytest.mark.parametrize("seed", seeds(1))
def test_edges(project, workspace, seed):
    workspace = workspace(seed)
    chance = workspace.chance
    packages = []
    for number in range(10):
        name = chance.choice(["", "@scope/"]) + f"p{number}"
        folder = f"{chance.choice(['apps', 'libs/deep'])}/p{number}"
        packages.append(Package(folder, name, chance.choice(["1.2.3", "1.2.3", "1.0.4", "2.0.0", "2.0.0-beta.1"])))
    # A copy of a package can't always be installed with its own local dependencies, so only the last few have any.
    libraries = packages[:5]
    wanted = []
    for user in packages:
        groups = {}
        for needed in [] if user in libraries else chance.sample(libraries, 4):
            group = chance.choice(["dependencies", *GROUPS])
            name, specifier = workspace.dependency(user, needed)
            groups.setdefault(group, {})[name] = specifier
            wanted.append((user, needed, name, specifier, GROUPS[group]))
        package(project, user.folder, user.name, user.version, description=user.folder, **groups)
    workspace.declare(["apps/*", "libs/*/*"])
    workspace.choose_linking()
    workspace.choose_catalogs(libraries)
    if chance.random() < 0.3:
        workspace.override(chance.choice(libraries))
    workspace.install()

    draft = ew.read(".")
    ours = edges(draft)
    differences = []
    for user, needed, name, specifier, kind in wanted:
        is_linked = loaded_from(user.folder, name) == needed.folder
        edge = ours.pop(f"{user.name} {needed.name}", None)
        is_affected = user.name in draft.affected(files=[f"{needed.folder}/index.js"])
        # The next installation may link a tag that this one fetched, so that still affects.
        if workspace.is_pnpm and specifier == "latest" and not is_linked:
            is_right = edge is None
        else:
            is_right = (edge, is_affected) == ((kind, True) if is_linked else (None, False))
        if not is_right:
            differences.append(f"{name}: {specifier!r} at {needed.version}: {is_linked=} {edge=} {is_affected=}")
    assert not differences, "\n".join(differences)
    assert (ours, draft.findings) == ({}, [])


@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn", "yarn-1", "bun"])
def test_a_real_lockfile(project, git, address, tmp_path_factory, manager):
    """It shows who reaches a member through a fetched package, and whom a new version concerns."""
    workspace = Workspace(project, manager, address, tmp_path_factory.mktemp("home"))
    workspace.declare(["libs/*"])
    if workspace.is_pnpm:
        workspace.settings["linkWorkspacePackages"] = "deep"
    project.write(".gitignore", "node_modules\n.yarn")
    package(project, "libs/core", version="1.2.3")
    package(project, "libs/app", "@scope/app", dependencies={"wraps-core": "1.0.0"})
    package(project, "libs/web", dependencies={"@scope/fetched": "0.0.1"})
    package(project, "libs/lone", dependencies={"@scope/fetched": "7.0.0"})
    workspace.install()
    git.commit()
    affected = ew.read(".").affected(files=["libs/core/index.js"])
    assert {id: affected.reason(id).kind for id in affected} == {"core": "file", "@scope/app": "linked"}

    package(project, "libs/web", dependencies={"@scope/fetched": "1.0.0"})
    workspace.install()
    git("checkout", "libs/web/package.json")
    affected = ew.read(".").affected(since="HEAD")
    expected = dict.fromkeys(ew.read("."), "shared") if manager == "yarn-1" else {"web": "lockfile"}
    assert {id: affected.reason(id).kind for id in affected} == expected
