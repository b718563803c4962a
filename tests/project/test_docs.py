"""Every example in the README and docs/ is tried. CONTRIBUTING.md, under "Examples in the docs", has the rules."""

import re
import shlex

import pytest

import edgewise as ew
from edgewise import cli
from support import reference
from support.pages import FENCE, PAGES, REPOSITORY, SHELLS, blocks_of, follow

RUNNABLE = [page for page in PAGES if any(block.is_python or block.is_shell for block in blocks_of(page))]


def name_of(page):
    return str(page.relative_to(REPOSITORY))


@pytest.mark.parametrize("page", RUNNABLE, ids=name_of)
def test_the_examples_run(page, tmp_path):
    finished = follow(page, tmp_path)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize(
    ("steps", "complaint"),
    [
        (
            "```yaml\n# a.yaml\nnodes: {a: }\n```\n\n```python\nassert not open('a.yaml').read()\n```",
            'page.md", line 7',
        ),
        ("```console\n$ echo one\ntwo\n```", "page.md:1: `echo one` exited with 0, and printed:\none"),
        ("```console\n$ echo one\n```", "printed:\none"),
        ("```console\n$ false\n$ true\n```", "`false` exited with 1"),
        ("<!-- example: status 1 -->\n```console\n$ true\n```", "`true` exited with 0"),
    ],
)
def test_a_wrong_example_fails_at_its_own_line(tmp_path, steps, complaint):
    page = tmp_path / "page.md"
    page.write_text(steps + "\n")
    assert complaint in follow(page, tmp_path).stderr


def commands_in(block):
    for line in block.script.replace("\\\n", " ").splitlines():
        if found := re.search(r"(?:^\s*|[|;&(] *|run: )edgewise ([a-z].*)", line):
            lexer = shlex.shlex(found[1], posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            words = []
            for word in lexer:
                if not word.strip("|&;<>()") or (word == "2" and "2>" in line):
                    break
                words.append(word)
            yield words


def anchors_of(page):
    headings = re.findall("^#+ (.*)", FENCE.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, REPOSITORY / "CHANGELOG.md", REPOSITORY / "CONTRIBUTING.md"], ids=name_of)
def test_commands_graphs_and_links_are_real(page):
    for block in blocks_of(page):
        where = f"{page.name}:{block.line}"
        for name, *arguments in commands_in(block) if block.language in (*SHELLS, "yaml") else ():
            assert name in cli.COMMANDS or name == "help", where
            if name != "help" and "--help" not in arguments:
                cli.parser_for(name).parse(arguments)
        if block.language == "yaml" and re.search("^nodes:", block.text, re.MULTILINE) and block.mark != "invalid":
            findings = ew.parse(block.text, format="yaml", implicit_nodes=True).findings
            assert [finding.message for finding in findings if finding.severity == "error"] == [], where
    prose = re.sub("`.*?`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    for path, anchor in re.findall(r"\]\(([^:#)]*)#?([^:)]*)\)", prose):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_index_lists_every_page():
    index = (REPOSITORY / "docs/README.md").read_text(encoding="utf-8")
    pages = [page.relative_to(REPOSITORY / "docs") for page in PAGES if page.name != "README.md"]
    assert [page for page in pages if f"]({page})" not in index] == []


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_generated_reference_is_current(name):
    assert (reference.FOLDER / name).read_text(encoding="utf-8") == reference.PAGES[name](), "run `make docs`"


def test_the_reference_has_every_command_and_option():
    page = reference.options_page()
    for name in cli.COMMANDS:
        assert f"**`{name}" in page
        for option in re.findall(r"^  (?:-\w.*?, )?(--[\w-]+)", cli.parser_for(name).format_help(), re.MULTILINE):
            assert option in ("--help", "--file", "--format") or re.search(f"{option}[ `]", page), option


# Nothing is on a package index, so such a command would install whatever has the name there.
BY_NAME = re.compile(
    r"""\b(?:pip[3x]? +(?:install|run|inject)|uvx|uv +(?:add|tool +\w+)|(?:poetry|pdm|pixi) +add|conda +install)"""
    r"""(?: +-\S+)* +['"]?edgewise(?:\[.*?\])?(?![\w./-])"""
)


@pytest.mark.parametrize("words", ["pip install", "pip install -U", "pipx run", "uvx", "uv tool install", "uv add"])
def test_a_command_that_installs_by_name_is_recognized(words):
    assert BY_NAME.search(f"{words} edgewise") and BY_NAME.search(f"{words} 'edgewise[dask]'")
    assert not BY_NAME.search(f"{words} edgewise-0.1.0.whl")


def test_nothing_says_to_install_by_name():
    files = [
        *PAGES,
        *REPOSITORY.glob("*.md"),
        *REPOSITORY.glob("python/**/*.py"),
        *REPOSITORY.glob("rust/*/src/**/*.rs"),
    ]
    files += [*REPOSITORY.glob("examples/**/*.y*ml"), *REPOSITORY.glob(".github/**/*.yml")]
    assert [name_of(file) for file in files if BY_NAME.search(file.read_text(encoding="utf-8"))] == []
