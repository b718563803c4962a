"""A cluster on two network namespaces that the test makes, joined by a link that it can cut."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support.dask_cluster import Cluster, Host, until

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("ip"), reason="it needs root, and `ip`"
)


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


class Network:
    def __init__(self, near, far):
        self.near = Host("10.77.0.1", near)
        self.far = Host("10.77.0.2", far)
        self._far = far
        ip("-n", near, "link", "add", "name", "cable", "type", "veth", "peer", "name", "cable", "netns", far)
        for namespace, host in ((near, self.near), (far, self.far)):
            ip("-n", namespace, "address", "add", f"{host.address}/24", "dev", "cable")
            ip("-n", namespace, "link", "set", "dev", "cable", "up")
            ip("-n", namespace, "link", "set", "dev", "lo", "up")

    def set_link(self, state):
        ip("-n", self._far, "link", "set", "dev", "cable", state)


@pytest.fixture
def network(request):
    names = [f"edgewise-{side}-{os.getpid()}" for side in ("near", "far")]
    for name in names:
        if subprocess.run(["ip", "netns", "add", name]).returncode != 0:
            pytest.skip("this system refuses network namespaces")
        request.addfinalizer(lambda name=name: ip("netns", "delete", name))
    return Network(*names)


@pytest.fixture
def cluster(network, project, tmp_path_factory):
    """The scheduler is near, and drops a silent worker after 5 s. The worker `far` is across the link."""
    settings = {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "5s"}
    with Cluster(tmp_path_factory.mktemp("cluster"), network.near, **settings) as cluster:
        cluster.add_workers("far", host=network.far)
        project.write("edgewise.config.toml", f'[profiles.default]\nbackend = "dask"\naddress = "{cluster.address}"\n')
        yield cluster


@pytest.fixture
def start_run(network):
    processes = []

    def start():
        command = [*network.near.prefix, sys.executable, "-m", "edgewise", "run", "--format", "json"]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def nodes_of(process):
    return json.loads(process.communicate(timeout=120)[0])["nodes"]


def test_a_cut_link_fails_the_attempt_and_only_its_retry_counts(network, cluster, project, start_run):
    starts = project.root / "starts"
    was_cut = project.root / "was-cut"
    large = os.urandom(5 << 20)
    project.write("large.bin", large)
    script = f"echo $WORKER >> {starts}; until test -e {was_cut}; do sleep 0.05; done; echo $WORKER > out"
    project.graph(
        {
            "copy": {"run": "cp large.bin copy.bin", "inputs": ["large.bin"], "outputs": ["copy.bin"]},
            "slow": {
                "run": script,
                "needs": "copy",
                "inputs": [],
                "outputs": ["out"],
                "pass_env": ["WORKER"],
                "retry": {"attempts": 2},
            },
        }
    )
    run = start_run()
    until(starts.exists)
    assert (project.root / "copy.bin").read_bytes() == large
    cluster.add_workers("near", host=network.near)
    network.set_link("down")
    # The first attempt now ends well, on a worker that nobody can reach.
    was_cut.touch()
    slow = nodes_of(run)["slow"]
    assert (slow["state"], slow["attempts"]) == ("succeeded", 2)
    assert (starts.read_text().split(), (project.root / "out").read_text()) == (["far", "near"], "near\n")

    network.set_link("up")
    assert nodes_of(start_run())["slow"]["state"] == "cached"
    assert (starts.read_text().split(), (project.root / "out").read_text()) == (["far", "near"], "near\n")
