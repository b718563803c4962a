"""Results go from one machine to another, in few round trips."""

import os
import random
import sys

import pytest

import edgewise as ew
from support import remotes

BOTH = {"shout", "count"}
BUILD = """
mkdir -p dist/empty dist/many
for n in $(seq 200); do echo "line $n" > dist/many/$n; done
cp large dist/large; : > dist/nothing; ln -s large dist/link; cp words dist/tool; chmod 755 dist/tool
echo built
"""


def chain(length):
    nodes = {"n0": {"run": "cp words 0", "inputs": ["words"], "outputs": ["0"]}}
    for n in range(1, length):
        # Each result is large enough for a pack of its own.
        run = f"(cat words {n - 1} | cksum; seq 5000) > {n}"
        nodes[f"n{n}"] = {"run": run, "inputs": [f"{n - 1}"], "outputs": [f"{n}"], "needs": f"n{n - 1}"}
    return nodes


def tree(folder):
    content = lambda path: os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()  # noqa: E731
    return {path.relative_to(folder): (path.lstat().st_mode, content(path)) for path in folder.rglob("*")}


@pytest.mark.parametrize("server", [None, "http", "s3"])
def test_another_machine_gets_the_files_the_value_and_the_log(team, server, request):
    proxy = server and request.getfixturevalue(server)
    team.files["large"] = random.Random(0).randbytes(5 << 20)
    team.nodes["build"] = {"run": BUILD, "inputs": ["large", "words"], "outputs": ["dist"]}
    first = team.writer()
    built = first.run()
    assert (built.ran, built.notices) == ({*BOTH, "build"}, [])
    assert len(team.objects("pack")) < 8 and len(team.objects("blob")) == 3

    second = team.reader()
    assert "3 of 3" in second("plan").out
    assert not (second.root / ".edgewise").exists()
    fetched = second.run("--logs", "grouped")
    assert (fetched.ran, fetched.notices) == (set(), [])
    assert fetched.json["nodes"]["count"]["value"] == 2 and "counting" in fetched.err
    assert tree(second.root / "dist") == tree(first.root / "dist")
    assert second("verify", "last").status == 0
    if proxy:
        assert {request.method for request in proxy.requests} == {"GET", "PUT"}
        proxy.requests.clear()
        (second.root / "loud").unlink()
        assert second.run().ran == set() and proxy.requests == []


def test_the_default_only_reads(team, http):
    assert team.reader().run().ran == BOTH
    assert {request.method for request in http.requests} == {"GET"}


def test_the_settings_name_the_remote_and_the_variable_overrides_them(team):
    settings = f'remote = "{team.variables.pop("EDGEWISE_REMOTE")}"\n[profiles.ci]\nremote_write = true\n'
    settings += '[profiles.alone]\nremote = ""\n'
    assert team.reader(settings).run("--profile", "ci").ran == BOTH
    assert team.reader(settings).run().ran == set()
    assert team.reader(settings).run("--profile", "alone").ran == BOTH
    assert team.reader(settings, EDGEWISE_REMOTE="").run().ran == BOTH


@pytest.mark.parametrize("address", ["bucket", "ftp://a/b", "s3://", "file://here", "https://ann:hunter2@a.test/b"])
def test_a_wrong_address_is_refused_without_being_repeated(team, address):
    refused = team.reader(EDGEWISE_REMOTE=address)("run")
    assert refused.status == 2 and "EDGEWISE_REMOTE" in refused.err and "hunter2" not in refused.err
    with pytest.raises(ew.InvalidPlan, match="`remote`"):
        ew.Profile(remote=address)


def test_a_run_without_a_remote_imports_nothing_for_one(team):
    machine = team.reader(EDGEWISE_REMOTE="", PYTHONPROFILEIMPORTTIME="1")
    imported = machine("run").err
    assert "edgewise.execution" in imported and "obstore" not in imported and "edgewise.remote" not in imported


def test_a_key_keeps_the_results_of_different_reads(team, observed):
    team.nodes = {"copy": {"run": "cat words hidden > out", "inputs": ["words"], "outputs": ["out"]}}
    for text in ("one", "two"):
        team.files["hidden"] = text
        assert team.writer().run().ran == {"copy"}
    for text, ran in (("one", set()), ("two", set()), ("three", {"copy"})):
        team.files["hidden"] = text
        machine = team.reader()
        assert machine.run().ran == ran and machine.read("out").endswith(text)


def test_a_chain_of_100_hits_takes_few_round_trips_also_if_it_is_not_the_latest(team, http):
    team.nodes = chain(100)
    for words in ("older", "newer"):
        team.files["words"] = words
        assert len(team.writer().run().ran) == 100
    http.delay = 0.15
    for words in ("older", "newer"):
        team.files["words"] = words
        http.requests.clear()
        assert team.reader().run().ran == set()
        assert http.round_trips < 20


def test_a_result_with_very_many_files_is_listed_by_its_key_alone(team):
    team.nodes = {"many": {"run": "mkdir out; cd out; seq 1000 | xargs touch", "inputs": ["words"], "outputs": ["out"]}}
    team.writer().run()
    assert team.objects("latest")[0].stat().st_size < 500
    assert team.reader().run().ran == set()
    team.files["words"] = "other"
    assert "`words` changed" in team.reader().reasons("many")[0]


def test_a_result_that_began_from_kept_files_stays_here(team):
    team.nodes = {"train": {"run": "cat words >> model", "inputs": ["words"], "outputs": ["model"], "keep": True}}
    machine = team.writer()
    machine.run()
    uploaded = team.objects()
    machine.write({"words": "more"})
    assert machine.run().ran == {"train"}
    assert uploaded and team.objects() == uploaded


def test_failures_and_results_that_only_the_ledger_may_give_stay_here(team):
    team.nodes = {
        "fails": {"run": "exit 1", "inputs": ["words"], "cache": True},
        "acts": {"run": "true", "inputs": ["words"]},
    }
    assert team.writer().run().status == 1
    assert team.objects() == []


def test_a_function_is_shared(team):
    team.files["steps.py"] = "def total():\n    return [1, 2]\n"
    team.nodes = {"total": {"call": "steps:total", "inputs": ["words"]}}
    assert team.writer().run().ran == {"total"}
    fetched = team.reader().run()
    assert fetched.ran == set() and fetched.json["nodes"]["total"]["value"] == [1, 2]


def test_a_slow_upload_shows_its_progress(team, http):
    http.delay = 0.25
    assert "uploading " in team.writer().run().err


@pytest.mark.parametrize("place", ["remote", "shared"])
def test_a_new_machine_is_told_what_differs(team, place, either_way):
    if place == "shared":
        team.variables = {"EDGEWISE_CACHE_DIR": str(team.folder / "store")}
    suffix = f" (compared with its result in the {place} cache)"
    team.nodes["shout"] |= {"reads_env": ["MODE"], "run": "stamp; tr a-z A-Z < words > loud"}

    def machine(make, tool="true", **variables):
        made = make(**{"MODE": "loud", **variables})
        made.write({"../../bin/stamp": f"#!/bin/sh\n{tool}\n"})
        (team.folder / "bin/stamp").chmod(0o755)
        made.env["PATH"] += f":{team.folder}/bin"
        return made

    nothing_there = ", and the remote cache lists no result of it" if place == "remote" else ""
    assert machine(team.reader).reasons("shout") == [f"it has not run here before{nothing_there}"]
    machine(team.writer).run()
    assert machine(team.reader, MODE="soft").reasons("shout") == [f"the variable `MODE` changed{suffix}"]
    assert machine(team.reader, tool=":").reasons("shout")[0] == f"the program `stamp` changed{suffix}"
    team.files["words"] = "other"
    edited = machine(team.reader)
    assert edited.reasons("count")[0] == f"the input `words` changed{suffix}"
    edited.run()
    last = edited("explain", "shout", "--format", "json").json["last"]
    assert last["reasons"][0]["text"] == f"the input `words` changed{suffix}"


def test_a_new_machine_is_told_which_read_differs(team, observed):
    team.nodes = {"copy": {"run": "cat hidden > out", "inputs": "auto", "outputs": ["out"]}}
    team.files["hidden"] = "one"
    team.writer().run()
    team.files["hidden"] = "two"
    assert team.reader().reasons("copy")[0].startswith("`hidden`, which it read, changed")


def test_a_toolchain_stands_in_for_what_is_outside_the_root_and_for_nothing_inside(team, either_way):
    team.nodes = {"make": {"run": "compile > out; ./own >> out", "inputs": ["words"], "outputs": ["out"]}}

    def machine(make, toolchain, version, own="1"):
        made = make(toolchain and f'toolchain = "{toolchain}"')
        made.write({"../bin/compile": f"#!/bin/sh\necho {version}\n", "own": f"#!/bin/sh\necho {own}\n"})
        for path in ("../bin/compile", "own"):
            (made.root / path).chmod(0o755)
        made.env["PATH"] += f":{made.root.parent}/bin"
        return made

    machine(team.writer, "", 1).run()
    assert machine(team.reader, "", 2).run().ran == {"make"}
    machine(team.writer, "image-1", 1).run()
    assert machine(team.reader, "image-1", 2).run().ran == set()
    assert machine(team.reader, "image-1", 2, own="2").run().ran == {"make"}
    assert "`toolchain` changed from `image-1` to `image-2`" in machine(team.reader, "image-2", 1).reasons("make")[0]


@pytest.mark.parametrize("settings", ["", 'toolchain = "image"'])
def test_a_launcher_hits_at_another_path_and_misses_after_an_upgrade(team, either_way, settings):
    team.nodes = {"test": {"run": "env/bin/check", "inputs": ["words"], "cache": True}}

    def machine(make, version):
        made = make(settings)
        made.write({"env/pyvenv.cfg": f"home = {os.path.dirname(os.path.realpath(sys.executable))}\n"})
        made.write({"env/bin/check": f"#!{made.root}/env/bin/python -S\n"})
        made.write({f"env/lib/python3/site-packages/check-{version}.dist-info/RECORD": ""})
        (made.root / "env/bin/check").chmod(0o755)
        (made.root / "env/bin/python").symlink_to(os.path.realpath(sys.executable))
        return made

    assert machine(team.writer, 1).run().ran == {"test"}
    assert machine(team.reader, 1).reasons("test") == []
    assert machine(team.reader, 2).run().ran == {"test"}


def test_the_cache_command_says_what_it_may_do(team, http):
    team.writer().run()
    shown = team.writer()("cache")
    assert shown.status == 0 and "results of 2 nodes" in shown.out

    def tested(machine):
        done = machine("cache", "--format", "json")
        return done.status, done.json["remote"]["read_problem"], done.json["remote"]["write_problem"]

    assert tested(team.reader(EDGEWISE_REMOTE_TOKEN=remotes.READER)) == (0, None, None)
    assert tested(team.writer(EDGEWISE_REMOTE_TOKEN=remotes.READER)) == (1, None, "it answered 403 Forbidden")
    assert tested(team.reader(EDGEWISE_REMOTE_TOKEN="")) == (1, "it answered 401 Unauthorized", None)
    assert "not signed" in tested(team.reader(EDGEWISE_REMOTE_KEY="a key"))[1]
