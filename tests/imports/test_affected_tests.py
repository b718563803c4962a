"""The tests that a change can affect."""

import os
import subprocess
import sys

import pytest

import edgewise as ew
from support.python_imports import write_files

FILES = {
    "pytest.ini": "[pytest]\npythonpath = src\npython_files = test_*.py check_*.py",
    "src/shop/__init__.py": "",
    "src/shop/db/__init__.py": "",
    "src/shop/db/models.py": "",
    "src/shop/web.py": "from .db import models",
    "src/shop/mail.py": "",
    "src/shop/fixtures.py": "",
    "src/single.py": "",
    "tests/test_web.py": "import shop.web\ndef test_it(): pass",
    "tests/test_single.py": "import single",
    "tests/mail/conftest.py": "pytest_plugins = 'shop.fixtures'",
    "tests/mail/helper.py": "",
    "tests/mail/check_mail.py": "from shop import mail\nimport helper",
}
WEB = "tests/test_web.py"
SINGLE = "tests/test_single.py"
MAIL = "tests/mail/check_mail.py"


@pytest.fixture
def affected(project, git):
    write_files(project, FILES)
    git.commit()

    def paths(*options):
        return project(
            "affected", "--from", "python-imports", "--since", "main", "tests*", "--format", "paths", *options
        )

    return paths


def only_tests(finished):
    assert finished.status == 0, finished.err
    return [path for path in finished.out.split() if path in (WEB, SINGLE, MAIL)]


@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("src/shop/db/models.py", [WEB]),
        ("src/shop/db/__init__.py", [WEB]),
        ("src/shop/__init__.py", [MAIL, WEB]),
        ("src/shop/mail.py", [MAIL]),
        ("src/shop/fixtures.py", [MAIL]),
        ("src/single.py", [SINGLE]),
        ("tests/mail/conftest.py", [MAIL]),
        ("tests/mail/helper.py", [MAIL]),
    ],
)
def test_a_changed_or_deleted_module(project, affected, file, expected, is_deleted):
    if is_deleted:
        os.remove(file)
    else:
        project.write(file, FILES[file] + "\nx = 1")
    assert only_tests(affected()) == expected


def test_a_moved_package_affects_those_who_imported_it(git, affected):
    git("mv", "src/shop/db", "src/shop/store")
    assert affected().out.split() == [WEB]


def test_any_other_file_follows_the_policy(project, affected):
    project.write("src/shop/schema.sql", "")
    assert only_tests(affected()) == [MAIL, SINGLE, WEB]
    assert only_tests(affected("--unowned", "ignore")) == []
    assert "unowned-file" in affected("--unowned", "error").err
    project.write("edgewise.config.toml", "[affected.owners]\n'**/*.sql' = ['shop.db.models']")
    assert only_tests(affected("--ignore", "*.toml")) == [WEB]


def test_a_module_that_cannot_be_read_may_import_anything(project, git, affected):
    project.write("src/single.py", "x = '")
    git.commit()
    assert only_tests(affected()) == []
    project.write("src/shop/mail.py", "x = 1")
    assert only_tests(affected()) == [MAIL, SINGLE]


def test_the_paths_are_ready_for_pytest_and_each_has_its_reason(project, affected):
    project.write("src/shop/db/__init__.py", "x = 1")
    ran = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *affected().out.split()], capture_output=True, text=True
    )
    assert "1 passed" in ran.stdout
    found = ew.read(format="python-imports").affected(files=["src/shop/db/__init__.py"])
    assert found.reason("shop.db.models").text == "is loaded with shop.db"


@pytest.mark.parametrize(
    "argument",
    [
        'f"shop.db.{name}"',
        '"shop.db." + name',
        '"shop.db.%s" % name',
        '"shop.db.m{}".format(name)',
        'f".db.{name}", __package__',
    ],
)
def test_a_computed_name_counts_every_module_of_its_package(project, affected, git, argument):
    project.write("src/shop/mail.py", f"import importlib\ndef load(name): importlib.import_module({argument})")
    git.commit()
    project.write("src/single.py", "x = 1")
    assert only_tests(affected()) == [SINGLE]
    git.commit()
    project.write("src/shop/db/models.py", "x = 1")
    assert only_tests(affected()) == [MAIL, WEB]
    os.remove("src/shop/db/models.py")
    assert only_tests(affected()) == [MAIL, WEB]
