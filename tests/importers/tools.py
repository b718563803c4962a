"""Runs the real tools that the importers are compared with. `.ci/tools` installs them."""

import os
import shutil
import subprocess

import pytest

QUIET = {
    "TURBO_TELEMETRY_DISABLED": "1",
    "TURBO_NO_UPDATE_NOTIFIER": "1",
    "YARN_ENABLE_TELEMETRY": "0",
    "DO_NOT_TRACK": "1",
    "npm_config_update_notifier": "false",
    "pnpm_config_update_notifier": "false",
}


def seeds(count):
    """The first few, or those that `WORKSPACE_SEEDS=100:300` names."""
    start, _, stop = os.environ.get("WORKSPACE_SEEDS", f"0:{count}").partition(":")
    return range(int(start), int(stop))


def tool(name, *arguments, stdin=None, env=None, cwd=None):
    """What the program prints. `env` takes the place of this process's variables."""
    program = shutil.which(name) or pytest.skip(f"{name} is not installed")
    variables = {**(os.environ if env is None else env), **QUIET}
    done = subprocess.run([program, *arguments], input=stdin, capture_output=True, text=True, env=variables, cwd=cwd)
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def isolated(home, **variables):
    """Variables under which a tool sees none of this machine's settings, registries or caches."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home), **variables}
