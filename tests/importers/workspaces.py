"""Small workspaces, and what tests ask of any imported graph."""

import json

import edgewise as ew


def edges(draft):
    """`{"dependent dependency": kinds}`."""
    return {f"{edge.dependent} {edge.dependency}": " ".join(edge.kinds) for edge in draft.imported.edges()}


def evidence(draft):
    return {
        f"{edge.dependent} {edge.dependency}": [f"{found.kind}: {found.detail}" for found in edge.evidence]
        for edge in draft.imported.edges()
    }


def findings(draft):
    return [(finding.severity, finding.code, finding.file, finding.line) for finding in draft.findings]


def package(project, folder, name=None, version="1.0.0", **keys):
    manifest = {"name": name or folder.rpartition("/")[2], "version": version, **keys}
    project.write(f"{folder}/package.json", json.dumps(manifest, indent=2))


def uses(*names):
    return dict.fromkeys(names, "workspace:*")


def js_workspace(project):
    """`app` needs `core`; `docs` needs `kit`, which needs `core` only for its tests; `lone` needs nothing."""
    project.write("package.json", '{"name": "root", "private": true, "workspaces": ["packages/*"]}')
    package(project, "packages/core")
    package(project, "packages/app", dependencies=uses("core"))
    package(project, "packages/kit", devDependencies=uses("core"))
    package(project, "packages/docs", dependencies=uses("kit"))
    package(project, "packages/lone")
    return ew.read(project.root)


def crate(project, folder, rest="", name=None):
    name = name or folder.rpartition("/")[2]
    project.write(f"{folder}/Cargo.toml", f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{rest}\n')
    project.write(f"{folder}/src/lib.rs", "")


def cargo_workspace(project):
    """Every way to be a member or an edge, with a cycle through a dev dependency."""
    project.write(
        "Cargo.toml",
        """
        [workspace]
        resolver = "2"
        members = ["crates/*", "crates/old/kept"]
        exclude = ["crates/old", "outside"]

        [workspace.dependencies]
        base = { path = "crates/base" }
        serde = "1"

        [patch.crates-io]
        patched = { path = "crates/patched" }
        """,
    )
    crate(project, "crates/base", '[dev-dependencies]\napp = { path = "../app" }')
    crate(project, "crates/patched")
    crate(project, "crates/serde")
    crate(project, "crates/old")
    crate(project, "crates/old/kept")
    crate(project, "tools/gen")
    crate(project, "outside/vendored")
    crate(
        project,
        "crates/app",
        "[dependencies]\n"
        "base.workspace = true\n"
        "serde.workspace = true\n"
        'other = { package = "patched", version = "0.1", optional = true }\n'
        'vendored = { path = "../../outside/vendored" }\n'
        "[target.'cfg(unix)'.build-dependencies.gen]\n"
        'path = "../../tools/gen"\n'
        "[dev-dependencies]\n"
        "base.workspace = true",
    )
    project.write("crates/README.md", "")
