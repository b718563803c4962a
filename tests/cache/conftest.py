import subprocess

import pytest

import edgewise as ew


@pytest.fixture
def run(project):
    """Runs the project's graph in this process. With nodes, it writes the graph first."""

    def run(nodes=None, select=None, *, params=None, profile=None, arguments=(), **options):
        if nodes is not None:
            project.graph(nodes)
        graph = ew.load(project.root, params=params)
        profile = profile or ew.Profile.load(root=project.root)
        return graph.plan(profile, select, arguments=arguments).run(**options)

    return run


@pytest.fixture
def ran(run):
    """The ids of the nodes that a successful run started."""

    def ran(*arguments, **options):
        result = run(*arguments, **options)
        assert result.ok, [node.cause for node in result.values()]
        return {id for id, node in result.items() if node.attempts}

    return ran


@pytest.fixture
def why(project, ran):
    """Runs the graph, and returns why a node had to run. `explain` must have foretold it."""

    def why(id, **options):
        def plan():
            return ew.load(project.root, params=options.get("params")).plan()

        foretold = plan().explain(id)
        assert id in ran(**options)
        told = plan().explain(id)
        assert foretold.expected in ("run", "maybe") and foretold.now[0] == told.last[0]
        return told.last[0].text

    return why


@pytest.fixture
def aside(project):
    """The contents of the files that were moved aside."""
    return lambda: sorted(path.read_bytes() for path in project.root.glob(".edgewise/aside/**/*") if path.is_file())


@pytest.fixture
def git(project):
    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=project.root, check=True, capture_output=True)

    git("init")
    return git
