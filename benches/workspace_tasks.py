"""A workspace whose members each have 30 files and a trivial `build`, and the commands that build it.

As a script, it prints the times of Edgewise and its peers, each taken from the PATH.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES = 30
QUIET = {"TURBO_TELEMETRY_DISABLED": "1", "TURBO_NO_UPDATE_NOTIFIER": "1", "DO_NOT_TRACK": "1"}
COMMANDS = {
    "edgewise": ["edgewise", "run", "build"],
    "turbo": ["turbo", "run", "build", "--output-logs=none"],
    "Vite Task": ["vp", "run", "--cache", "-r", "build"],
}


def write_workspace(root: Path, members: int) -> None:
    """Each member depends on up to three earlier ones."""
    rng = random.Random(0)
    locked: dict[str, object] = {"": {"name": "root", "workspaces": ["packages/*"]}}
    for number in range(members):
        name = f"m{number}"
        folder = root / "packages" / name
        (folder / "src").mkdir(parents=True)
        for file in range(FILES - 1):
            (folder / f"src/f{file}.js").write_text(f"export const value = '{name} {file}';\n")
        needs = {f"m{other}": "*" for other in rng.sample(range(number), min(number, 3))}
        manifest = {"name": name, "version": "1.0.0", "dependencies": needs}
        scripts = {"build": "install -D src/f0.js dist/index.js"}
        (folder / "package.json").write_text(json.dumps({**manifest, "scripts": scripts}))
        locked[f"packages/{name}"] = manifest
        locked[f"node_modules/{name}"] = {"resolved": f"packages/{name}", "link": True}
    files = {
        "package.json": {"name": "root", "private": True, "workspaces": ["packages/*"], "packageManager": "npm@10.8.2"},
        "package-lock.json": {"name": "root", "lockfileVersion": 3, "packages": locked},
        "turbo.json": {"tasks": {"build": {"dependsOn": ["^build"], "outputs": ["dist/**"]}}},
    }
    for name, content in files.items():
        (root / name).write_text(json.dumps(content, indent=1))
    (root / ".gitignore").write_text("dist\nnode_modules\n.turbo\n.edgewise\n")
    git = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.test", "-c", "gc.auto=0"]
    for arguments in (["init"], ["add", "-A"], ["commit", "-m", "Start"]):
        subprocess.run([*git, *arguments], cwd=root, check=True, capture_output=True)


def build(command: list[str], root: Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, cwd=root, env=os.environ | QUIET, check=True, capture_output=True)
    return time.perf_counter() - began


def remove_outputs(root: Path) -> None:
    for folder in root.glob("packages/*/dist"):
        shutil.rmtree(folder)


def count_outputs(root: Path) -> int:
    return len(list(root.glob("packages/*/dist/index.js")))


def path_with_quick_npm(folder: Path) -> str:
    """Turborepo starts npm for each script, which takes over a minute. A stand-in fills its cache instead."""
    stand_in = folder / "npm"
    stand_in.write_text("#!/bin/sh\ninstall -D src/f0.js dist/index.js\n")
    stand_in.chmod(0o755)
    return f"{folder}:{os.environ['PATH']}"


def measure(name: str, members: int, path: str | None = None) -> None:
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        root = Path(folder)
        write_workspace(root, members)
        command = COMMANDS[name]
        cold = build(command if path is None else ["env", f"PATH={path}", *command], root)
        build(command, root)
        warm = statistics.median(build(command, root) for _ in range(5))
        restoring = []
        for _ in range(3 if members < 1000 else 1):
            remove_outputs(root)
            restoring.append(build(command, root))
        shown = f"{statistics.median(restoring):.3f} s" if count_outputs(root) == members else "outputs are missing"
        first = "not timed" if path else f"{cold:.2f} s"
        print(f"| {name} | {members:,} | {warm:.3f} s | {first} | {shown} |", flush=True)


def main(members: int) -> None:
    print("| tool | members | nothing to do | cold | restoring every output |\n| --- | --- | --- | --- | --- |")
    measure("edgewise", members)
    measure("Vite Task", members)
    with tempfile.TemporaryDirectory() as folder:
        measure("turbo", members, path_with_quick_npm(Path(folder)))
    measure("edgewise", members * 10)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
