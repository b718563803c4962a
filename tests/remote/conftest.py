import itertools
import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest

from support import remotes

_NUMBERS = itertools.count()


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def ran(self):
        assert self.status == 0, self.err
        return {id for id, node in self.json["nodes"].items() if node["attempts"]}

    @property
    def notices(self):
        return self.json.get("notices", [])


class Machine:
    """A checkout with a store of its own."""

    def __init__(self, root, variables):
        self.root = root
        self.env = {**remotes.isolated_variables(), **variables}

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.root / name).read_text()

    def start(self, *arguments):
        command = [sys.executable, "-m", "edgewise", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.root, env=self.env, text=True, **pipes)

    def __call__(self, *arguments):
        with self.start(*arguments) as process:
            try:
                out, err = process.communicate(timeout=120)
            finally:
                process.kill()
        return Outcome(process.returncode, out, err)

    def run(self, *arguments):
        return self("run", "--format", "json", *arguments)

    def reasons(self, id):
        return [reason["text"] for reason in self("explain", id, "--format", "json").json["now"]["reasons"]]


class Team:
    """Makes machines that have one project, and one remote. That is a folder, unless a fixture says otherwise."""

    def __init__(self, folder):
        self.folder = folder
        self.storage = folder / "remote"
        self.variables = {"EDGEWISE_REMOTE": self.storage.as_uri()}
        self.nodes = {
            "shout": {"run": "tr a-z A-Z < words > loud", "inputs": ["words"], "outputs": ["loud"]},
            "count": {"run": 'echo counting; wc -w < loud > "$EDGEWISE_VALUE"', "inputs": ["loud"], "needs": "shout"},
        }
        self.files = {"words": "one two\n"}

    def reader(self, settings="", **variables):
        machine = Machine(self.folder / f"machine-{next(_NUMBERS)}" / "shop", {**self.variables, **variables})
        graph = json.dumps({"nodes": self.nodes})
        machine.write({**self.files, "edgewise.json": graph, "edgewise.config.toml": settings})
        return machine

    def writer(self, settings="", **variables):
        return self.reader(f"remote_write = true\n{settings}", **variables)

    def objects(self, kind=""):
        return sorted(self.storage.glob(f"v2-{kind}*"))


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


def _server(name, start, tmp_path_factory):
    if not remotes.program(name):
        pytest.skip(f"{name} is not installed")
    folder = tmp_path_factory.mktemp(name)
    with start(folder) as port:
        yield port, folder / "data"


@pytest.fixture(scope="session")
def nginx_server(tmp_path_factory):
    yield from _server("nginx", remotes.nginx, tmp_path_factory)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    yield from _server("rclone", remotes.s3, tmp_path_factory)


@pytest.fixture
def http(team, nginx_server):
    """Puts the team's remote on nginx, and gives the proxy in front of that."""
    port, data = nginx_server
    path = f"team-{os.getpid()}-{next(_NUMBERS)}/cache"
    with remotes.Proxy(port) as proxy:
        team.variables = remotes.http_variables(proxy.port, path)
        team.storage = data / path
        yield proxy


@pytest.fixture
def s3(team, s3_server):
    port, data = s3_server
    path = f"team-{os.getpid()}-{next(_NUMBERS)}/cache"
    with remotes.Proxy(port) as proxy:
        team.variables = remotes.s3_variables(proxy.port, path)
        team.storage = data / "bucket" / path
        yield proxy
