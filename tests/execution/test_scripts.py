"""Shell strings, and the arguments after `--`."""

from pathlib import Path

import pytest

import edgewise as ew

SHOW = "printf '<%s>'"
ARGUMENTS = ["touch", "a b"]


def run(script):
    first = ew.Node("first", run="touch started")
    return ew.Graph([first, ew.Node("a", run=script, needs="first")]).plan(None, ["a"], arguments=ARGUMENTS).run()["a"]


def test_a_script_ends_at_its_first_failed_line(project):
    node = ew.Graph([ew.Node("a", run="false || echo handled\n(exit 4)\necho unreached")]).plan().run()["a"]
    assert (node.cause, node.log) == ("exit status 4", b"handled\n")


@pytest.mark.parametrize(
    "script",
    [
        f"{SHOW};",
        f"{SHOW} ; \n\n",
        f"{SHOW} # a comment",
        f'{SHOW}\n# "$@" in a comment',
        f"{SHOW} \\\n",
        f"set -eu\ncd .\n{SHOW}\n",
        f"true | true && {SHOW} 2>&1",
        f"""X='$@ $1' {SHOW} </dev/null""",
        f"X=$(echo | cat) exec {SHOW}",
        f"if true; then :; fi; {SHOW}",
        f"cat <<'END' >/dev/null\n$@\nEND\n{SHOW}",
        f'quiet() {{ test "$1"; }}; quiet x; {SHOW}',
        f'show() {{ {SHOW} "$@"; }}; show "$@"',
        f'{SHOW} "$@" | cat',
        f'{SHOW} "$1" "${{2}}"',
        f'for each in "${{@}}"; do {SHOW} "$each"; done',
        """sh -c 'printf "<%s>" "$@"' sh""",
    ],
)
def test_arguments_reach_the_command(project, script):
    assert run(script).log == b"<touch><a b>"


def test_arguments_reach_a_command_in_the_background(project):
    assert run(f"trap wait EXIT; {SHOW} &").log == b"<touch><a b>"


@pytest.mark.parametrize(
    "script",
    [
        f"if true; then {SHOW}; fi",
        f"for x in 1; do {SHOW}; done > out",
        f"case x in x) {SHOW};; esac",
        f"({SHOW})",
        f"{{ {SHOW}; }}",
        f"{SHOW} | tee log",
        f"{SHOW} |\n  tee $(echo log)",
        f"{SHOW} || echo failed",
        f"{SHOW}; exit 0",
        f"{SHOW}; X=1",
        f"{SHOW}; > out",
        f"{SHOW} \\",
        f'{SHOW} "$1"',
        f"set -- x; {SHOW}",
        f'each() {{ "$@"; }}; each {SHOW}',
        "sh <<END\necho\nEND",
        "sh -c true",
        "eval echo",
        "exec env X=1",
        "$UNSET",
        "# nothing",
    ],
)
def test_arguments_without_a_plain_place_are_refused_before_the_run(project, script):
    with pytest.raises(ew.UsageError, match=r'write "\$@"'):
        run(script)
    assert not Path("started").exists()
