import os

import pytest

import edgewise as ew
from support.dask_cluster import Cluster

pytest.importorskip("distributed")

SECRET = "hunter2-on-the-worker"


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    """Two workers of two threads each. They have a tool, variables and a secret that this process lacks."""
    folder = tmp_path_factory.mktemp("cluster")
    with Cluster(folder) as cluster:
        cluster.tools = folder / "tools"
        cluster.tools.mkdir()
        path = f"{cluster.tools}{os.pathsep}{os.environ['PATH']}"
        cluster.add_workers("ada", "bob", threads=2, PATH=path, TOKEN=SECRET, REGION="north")
        yield cluster


@pytest.fixture
def own_cluster(tmp_path_factory):
    """One that has no workers yet, and may be broken."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def on_cluster(cluster, project):
    """A profile for the cluster, which the project's settings have as `cluster` too."""
    project.write("edgewise.config.toml", f'[profiles.cluster]\nbackend = "dask"\naddress = "{cluster.address}"\n')
    return ew.Profile.load("cluster")
