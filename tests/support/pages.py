"""Follows a page of the manual as a reader would. CONTRIBUTING.md, under "Examples in the docs", has the rules.

`python tests/support/pages.py PAGE...` puts the real output into each session of those pages that is out of date.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]
FENCE = re.compile(r"^(?: *<!-- example: (.*?) -->\n+)?( *)```(\w*).*\n((?s:.*?))^\2```$", re.MULTILINE)
FILE_NAME = re.compile(r"(?:#|//) ([\w./-]+\.\w+|\.gitignore)\n")
SHELLS = ("sh", "bash", "shell", "console")
# A measured time or a run's id differs from run to run.
VARYING = re.compile(r"\b\d+(?:\.\d+)? (?:µs|ms)\b|(?<=\()[\d.]+ s(?=\))|(?<= in )[\d.]+ s\b|\b\d{8}-\d{6}-\w+")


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
    def session(self):
        """Each command of a `console` block, with the output that stands below it."""
        return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", self.text, re.MULTILINE)

    @property
    def script(self):
        return "\n".join(command for command, _ in self.session) if self.language == "console" else self.text

    @property
    def is_python(self):
        return self.language in ("python", "py") and not self.file

    @property
    def is_shell(self):
        return self.language == "console" or (self.language in SHELLS and self.mark.startswith(("run", "in ")))

    @property
    def status(self):
        return int(self.mark.partition("status ")[2] or 0)


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    return [
        Block(text.count("\n", 0, found.start(4)), found[3], textwrap.dedent(found[4]), found[1] or "")
        for found in FENCE.finditer(text)
    ]


def matches(shown, printed):
    """Whether the page shows what was printed. `...` stands for any text."""
    pieces = re.split(r"^\.\.\.\n|\.\.\.", VARYING.sub("?", shown), flags=re.MULTILINE)
    return re.fullmatch(".*".join(map(re.escape, pieces)), VARYING.sub("?", printed), re.DOTALL) is not None


def type_in(script):
    """Runs shell commands, and keeps what their `cd` and `export` did. Gives the exit status and all output."""
    with tempfile.NamedTemporaryFile() as state:
        done = subprocess.run(
            ["sh", "-ec", f"trap 'env -0 > {state.name}' EXIT\n{script}"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        variables = dict(os.fsdecode(entry).split("=", 1) for entry in state.read().split(b"\0")[:-1])
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(variables["PWD"])
    return done.returncode, "".join(line.rstrip() + "\n" for line in done.stdout.splitlines())


def try_session(page, block, update):
    real = ""
    for number, (command, shown) in enumerate(block.session, 1):
        status, printed = type_in(command)
        where = f"{page}:{block.line}: `{command}` exited with {status}, and printed:\n{printed}"
        assert status == (block.status if number == len(block.session) else 0), where
        assert update or matches(shown, printed), where
        real += f"$ {command}\n{shown if matches(shown, printed) else printed}"
    if real != block.text:
        page.write_text(page.read_text(encoding="utf-8").replace(f"\n{block.text}```", f"\n{real}```", 1), "utf-8")


def take_steps(page, update):
    """Runs in a process of its own, whose `__main__` is the page's Python program."""
    for block in blocks_of(page):
        if block.mark.startswith("in "):
            source = REPOSITORY / block.mark.removeprefix("in ").partition(",")[0]
            os.chdir(shutil.copytree(source, tempfile.mkdtemp(dir=".."), dirs_exist_ok=True))
        if block.file:
            Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file).write_text(block.text, encoding="utf-8")
        elif block.is_python:
            # The blank lines make a traceback give the page's own line.
            exec(compile("\n" * block.line + block.text, page, "exec"), vars(sys.modules["__main__"]))
        elif block.language == "console":
            try_session(page, block, update)
        elif block.is_shell:
            status, printed = type_in(block.text)
            assert status == block.status, f"{page}:{block.line}: exit status {status}:\n{printed}"


def follow(page, folder, update=False):
    """Gives the finished process. A guide starts in an empty folder, and any other page in a copy of examples/gated."""
    root = folder / "project"
    if page.parent.name == "guides" or page.name == "README.md":
        root.mkdir()
    else:
        shutil.copytree(REPOSITORY / "examples/gated", root, ignore=shutil.ignore_patterns(".*", "dist"))
    command = folder / "bin" / "edgewise"
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m edgewise "$@"\n')
    command.chmod(0o755)
    (folder / "gitconfig").write_text("[user]\nname = Reader\nemail = reader@example.test\n")
    # A reader is at a desk, where no CI system changes the output.
    variables = {name: value for name, value in os.environ.items() if not re.match("CI$|GITHUB_|GITLAB_", name)}
    variables["PATH"] = os.pathsep.join([str(command.parent), os.path.dirname(sys.executable), os.environ["PATH"]])
    variables["GIT_CONFIG_GLOBAL"] = str(folder / "gitconfig")
    # As at a prompt, the program has no file that a worker process could import again.
    steps = f"__import__('runpy').run_path({__file__!r})['take_steps']"
    program = f"{steps}(__import__('pathlib').Path({str(page)!r}), {update})"
    return subprocess.run(
        [sys.executable, "-c", program],
        cwd=root,
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            finished = follow(Path(name).resolve(), Path(scratch), update=True)
        if finished.returncode:
            sys.exit(finished.stderr)
