"""Every example in the README and docs/ is tried. docs/install.md, under "Examples in the docs", has the rules."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

import edgewise as ew
from edgewise import cli

REPOSITORY = Path(__file__).resolve().parents[2]
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]
FENCE = re.compile(r"^(?: *<!-- example: (.*?) -->\n+)?( *)```(\w*).*\n((?s:.*?))^\2```$", re.MULTILINE)
FILE_NAME = re.compile(r"(?:#|//) ([\w./-]+\.\w+)\n")
SHELLS = ("sh", "bash", "shell", "console")


@dataclass
class Block:
    line: int
    language: str
    text: str
    mark: str

    @property
    def file(self):
        named = FILE_NAME.match(self.text)
        return self.mark.removeprefix("file ") if self.mark.startswith("file ") else named and named[1]

    @property
    def script(self):
        if self.language != "console":
            return self.text
        return "\n".join(line[2:] for line in self.text.splitlines() if line.startswith("$ "))


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(text.count("\n", 0, found.start(4)), found[3], textwrap.dedent(found[4]), found[1] or "")
        for found in FENCE.finditer(text)
    ]


def program_of(page):
    """The page's steps as one script, whose tracebacks give the page's own lines."""
    steps = ["import os as _os, pathlib as _pathlib, shutil as _shutil, subprocess as _subprocess, tempfile as _temp"]
    for block in blocks_of(page):
        if block.mark.startswith("in "):
            source = str(REPOSITORY / block.mark.removeprefix("in "))
            steps.append(f"_os.chdir(_shutil.copytree({source!r}, _temp.mkdtemp(dir='..'), dirs_exist_ok=True))")
        if block.file:
            steps.append(f"_pathlib.Path({block.file!r}).parent.mkdir(parents=True, exist_ok=True)")
            steps.append(f"_pathlib.Path({block.file!r}).write_text({block.text!r}, encoding='utf-8')")
        elif block.language in ("python", "py"):
            source = "\n" * block.line + block.text
            steps.append(f"exec(compile({source!r}, {str(page)!r}, 'exec'))")
        elif block.language in SHELLS and block.mark.startswith(("run", "in ")):
            status = int(block.mark.partition("run, status ")[2] or 0)
            steps.append(f"assert _subprocess.call(['sh', '-ec', {block.script!r}]) == {status}, 'line {block.line}'")
    return "\n".join(steps) if len(steps) > 1 else None


def run_page(page, folder):
    root = shutil.copytree(
        REPOSITORY / "examples/gated", folder / "project", ignore=shutil.ignore_patterns(".*", "dist")
    )
    command = folder / "bin" / "edgewise"
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m edgewise "$@"\n')
    command.chmod(0o755)
    path = os.pathsep.join([str(command.parent), os.path.dirname(sys.executable), os.environ["PATH"]])
    # As at a prompt, the program has no file that a worker process could import again.
    return subprocess.run(
        [sys.executable, "-c", program_of(page)],
        cwd=root,
        env={**os.environ, "PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )


@pytest.mark.parametrize("page", [page for page in PAGES if program_of(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    finished = run_page(page, tmp_path)
    assert finished.returncode == 0, finished.stderr


def test_a_wrong_example_fails_at_its_own_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```yaml\n# a.yaml\nnodes: {a: }\n```\n\n```python\nassert not open('a.yaml').read()\n```\n")
    assert 'page.md", line 7' in run_page(page, tmp_path).stderr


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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
    for target in re.findall(r"\]\(([^:#)]+)(?:#[^)]*)?\)", prose):
        assert (page.parent / target).exists(), target


def test_the_manual_lists_every_command():
    page = next(page for page in PAGES if page.name == "commands.md").read_text(encoding="utf-8")
    table = page[page.index("| command |") :].partition("## Findings of a run")[0]
    assert set(re.findall(r"^\| `([a-z]+)", table, re.MULTILINE)) == set(cli.COMMANDS)
