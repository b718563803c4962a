import os
import random
import shutil
from pathlib import Path

import edgewise as ew
from edgewise import Node
from edgewise.cluster import files

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SECRET = "hunter2-on-the-worker"


def run(profile, *nodes, **options):
    return ew.Graph(nodes).plan(profile).run(**options)


def test_the_demo_runs_on_a_cluster_and_fills_the_ordinary_cache(on_cluster, project):
    shutil.copytree(EXAMPLES / "gated" / "src", "src")
    shutil.copy(EXAMPLES / "gated" / "edgewise.yaml", ".")
    first = project("run", "--profile", "cluster", "--format", "json")
    assert (first.status, set(first.states.values())) == (0, {"succeeded"}), first.err
    assert "the greeting is right" in first.err
    shutil.rmtree("dist")
    assert project("run", "--format", "json").states["build"] == "cached"
    assert project("verify", "last").status == 0


def test_plan_says_what_stays_here_and_asks_no_cluster(project):
    project.write("edgewise.config.toml", '[profiles.default]\nbackend = "dask"\naddress = "unused://"\n')
    project.graph(
        {"here": {"run": "true"}, "there": {"run": "true", "inputs": []}, "f": {"call": "os:getpid"}, "all": {}}
    )
    rows = {line.split()[1]: line for line in project("plan").out.splitlines() if line.startswith("  ")}
    assert "on the coordinating machine: it declares no inputs" in rows["here"]
    assert "coordinating" not in rows["there"] + rows["f"] + rows["all"]
    places = {node["id"]: node["runs_on"] for node in project("plan", "--format", "json").json["nodes"]}
    assert places == {"here": "coordinator", "there": "worker", "f": "worker", "all": "coordinator"}


def test_an_unobserved_command_sees_only_its_inputs_and_its_parents_outputs(on_cluster, project):
    project.write("src/a b.txt", "a")
    project.write("undeclared.txt", "")
    project.write("tool.sh", "#!/bin/sh\nfind . -type f | sort").chmod(0o755)
    result = run(
        on_cluster,
        Node("here", run="echo ${WORKER:-none} > made.txt", outputs=["made.txt"]),
        Node("there", run="./tool.sh; pwd; cat made.txt", inputs=["src/**"], needs="here", observe=False),
    )
    *seen, folder, made = result["there"].log.decode().splitlines()
    assert (seen, made) == (["./made.txt", "./src/a b.txt", "./tool.sh"], "none")
    assert not folder.startswith(str(project.root))
    assert not os.path.exists(folder)


def test_outputs_of_every_kind_and_size_come_back(on_cluster, project):
    large = random.Random(1).randbytes(9 << 20)
    project.write("large.bin", large)
    script = """
        mkdir -p out/empty out/many; chmod 700 out/many; cp large.bin out/copy; echo x >> out/copy; : > out/nothing
        printf 'echo hi' > out/run; chmod 755 out/run; ln -s run out/link; printf odd > "$(printf 'out/\\377')"
        for n in $(seq 300); do echo $n > out/many/$n; done; echo '{"n": 1}' > "$EDGEWISE_VALUE"; echo stray > stray
    """
    result = run(
        on_cluster,
        Node("make", run=script, inputs=["large.bin"], outputs=["out"]),
        Node("use", run=["sh", "-c", "out/link; echo $0", "${{ nodes.make.value.n }}"], inputs=[], needs="make"),
    )
    out = project.root / "out"
    assert (out / "copy").read_bytes() == large + b"x\n"
    assert (os.listdir(out / "empty"), (out / "nothing").read_text(), os.readlink(out / "link")) == ([], "", "run")
    assert ((out / "many/300").read_text(), Path(os.fsdecode(b"out/\xff")).read_text()) == ("300\n", "odd")
    assert (out / "many").stat().st_mode & 0o777 == 0o700
    assert (result["use"].log, os.path.exists("stray")) == (b"hi\n1\n", False)


def test_content_that_a_worker_has_is_not_sent_again(on_cluster, project, monkeypatch):
    sent, read_pieces = [], files.read_pieces
    monkeypatch.setattr(files, "read_pieces", lambda blobs: read_pieces(sent.append(blob) or blob for blob in blobs))
    project.write("in.txt", os.urandom(8).hex())
    chain = [Node(f"n{at}", run="cat in.txt", inputs=["in.txt"], needs=[f"n{at - 1}"] if at else []) for at in range(6)]
    assert run(on_cluster, *chain).ok
    # A worker also keeps it from one run to the next.
    for _ in range(3):
        assert run(on_cluster, *chain, force=True).ok
    assert 1 <= len(sent) <= 2


def test_the_key_is_that_of_the_worker_s_tools_and_variables(on_cluster, cluster, project, monkeypatch):
    monkeypatch.setenv("REGION", "south")
    project.write("stamp.sh", "#!/usr/bin/env stamper\n").chmod(0o755)
    graph = ew.Graph(
        [
            Node("tool", run="stamper > a", inputs=[], outputs=["a"]),
            Node("script", run="./stamp.sh > b", inputs=[], outputs=["b"]),
            Node("variable", run="echo $REGION > c", inputs=[], outputs=["c"], reads_env=["REGION"]),
        ]
    )

    def run_with(version):
        (cluster.tools / "stamper").write_text(f"#!/bin/sh\nprintf {version}")
        (cluster.tools / "stamper").chmod(0o755)
        result = graph.plan(on_cluster).run()
        return [result[id].state for id in ("tool", "script")], Path("a").read_text() + Path("b").read_text()

    assert run_with(1) == (["succeeded"] * 2, "11")
    assert set(graph.plan(on_cluster).forecast().values()) == {"cached"}
    assert run_with(2) == (["succeeded"] * 2, "22")
    assert run_with(1) == (["cached"] * 2, "11")
    assert Path("c").read_text() == "north\n"
    assert (graph.plan(select="variable").run()["variable"].state, Path("c").read_text()) == ("succeeded", "south\n")


def test_secrets_are_read_on_the_worker_and_stay_there(on_cluster, project, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "set on the coordinator")
    keys = {"inputs": [], "secrets": ["TOKEN"]}
    result = run(
        on_cluster,
        Node("log", run="echo $TOKEN $REGION | tee report.txt", pass_env=["REGION"], reports=["report.txt"], **keys),
        Node("output", run="echo $TOKEN > out.txt", outputs=["out.txt"], **keys),
        Node("name", run="mkdir -p named; touch named/$TOKEN", outputs=["named"], **keys),
        Node("value", run='echo "\\"$TOKEN\\"" > "$EDGEWISE_VALUE"', **keys),
        Node("child", call=lambda text: len(text), with_={"text": "${{ nodes.value.value }}"}, needs="value"),
        Node("unset", run="true", inputs=[], secrets=["ONLY_HERE"]),
    )
    assert (result["log"].log, Path("report.txt").read_text()) == (b"*** north\n", "*** north\n")
    assert "`out.txt` holds a secret" in result["output"].cause
    assert ("`named/***` holds a secret" in result["name"].cause, list(project.root.rglob(SECRET))) == (True, [])
    assert (result["child"].value, result["unset"].state) == (len(SECRET), "failed")
    assert SECRET not in str(result.to_dict())
    assert [path for path in project.root.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()] == []


def test_a_failure_keeps_its_report_and_its_log_and_commits_nothing(on_cluster, project):
    result = run(
        on_cluster,
        Node(
            "fails",
            run="echo half > out; echo red > junit.xml; seq 900000; exit 7",
            inputs=[],
            outputs=["out"],
            reports=["junit.xml"],
        ),
        Node("silent", run="true", inputs=[], outputs=["never"]),
        Node("lacks", run="true", inputs=["absent"]),
    )
    assert "exit status 7" in result["fails"].cause
    assert result["fails"].log.split() == [b"%d" % number for number in range(1, 900_001)]
    assert (Path("junit.xml").read_text(), os.path.exists("out")) == ("red\n", False)
    assert "did not write its output `never`" in result["silent"].cause
    assert "its input `absent` does not exist" in result["lacks"].cause


def test_a_node_that_is_not_cached_finds_what_it_wrote_before(on_cluster, project):
    project.write("sub/list.txt", "mine\n")
    node = Node("add", run="echo $REGION >> list.txt", cwd="sub", inputs=[], outputs=["sub/list.txt"], cache=False)
    assert run(on_cluster, node).ok
    assert Path("sub/list.txt").read_text() == "mine\nnorth\n"


def test_nothing_runs_if_nothing_is_affected(on_cluster, project):
    project.graph({"build": {"run": "true", "inputs": ["src/**"]}, "docs": {"run": "true", "inputs": ["README.md"]}})
    done = project("run", "build", "--profile", "cluster", "--files", "README.md", "--format", "json")
    assert (done.status, done.states) == (0, {}), done.err
