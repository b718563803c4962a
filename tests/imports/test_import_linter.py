"""import-linter's contracts give its verdicts."""

import json
import random
import re
import subprocess
import sys

import pytest

import edgewise as ew
from support.python_imports import random_package, write_files

# Prints each contract's verdict. One that is refused is not kept.
ORACLE = """
import json, sys
from importlinter import configuration
from importlinter.application import use_cases
configuration.configure()
use_cases._register_built_in_contract_types()
sys.path.insert(0, ".")
options = use_cases.read_user_options()
verdicts = {}
for contract in options.contracts_options:
    try:
        report = use_cases.create_report(options, (contract["id"],), cache_dir=None)
        verdicts[contract["name"]] = not report.contains_failures
    except Exception:
        verdicts[contract["name"]] = False
open("verdicts.json", "w").write(json.dumps(verdicts))
"""


def random_contract(chance, modules):
    packages = sorted({module.rpartition(".")[0] for module in modules} - {""})

    def pattern():
        package = chance.choice(packages)
        return chance.choice([*chance.sample(modules, 5), f"{package}.*", f"{package}.**", "app.*.x", "app.**.y"])

    def some():
        return [pattern() for _ in range(chance.randint(1, 2))]

    def flag():
        return chance.random() < 0.5

    apart = chance.sample([module for module in modules if module.rpartition(".")[2] in ("x", "y", "_z")], 4)
    tails = chance.sample(["(a)", "(b)", "(c)", "(x)", "(y)", "(_z)"], 4)
    joint = chance.choice([" | ", " : "])
    contract = chance.choice(
        [
            {
                "type": "forbidden",
                "source_modules": some(),
                "forbidden_modules": chance.choice([some(), some(), ["requests", "absent"]]),
                "allow_indirect_imports": flag(),
                "as_packages": flag(),
            },
            {"type": "layers", "layers": [apart[0], joint.join(apart[1:3]), apart[3]]},
            {
                "type": "layers",
                "layers": [tails[0], joint.join(tails[1:3]), tails[3]],
                "containers": [chance.choice([*packages, "app.*"])],
                "exhaustive": chance.random() < 0.3,
                "exhaustive_ignores": ["_d", "_z"],
            },
            {"type": "independence", "modules": chance.choice([apart[:3], [f"{chance.choice(packages)}.*"]])},
            {"type": "protected", "protected_modules": some(), "allowed_importers": some(), "as_packages": flag()},
            {"type": "private_modules", "packages_with_private_modules": [chance.choice(packages).partition("._")[0]]},
            {"type": "acyclic_siblings", "ancestors": [chance.choice(packages)], "depth": chance.randint(0, 2)},
        ]
    )
    if flag():
        contract["ignore_imports"] = [f"{pattern()} -> {chance.choice([pattern(), '**'])}" for _ in range(3)]
        contract["unmatched_ignore_imports_alerting"] = chance.choice(["none", "none", "warn", "error"])
    return contract


def as_ini(general, contracts):
    def section(name, options):
        texts = {key: "\n  ".join(["", *it]) if isinstance(it, list) else it for key, it in options.items()}
        return f"[{name}]\n" + "".join(f"{key} = {text}\n" for key, text in texts.items())

    parts = [section(f"importlinter:contract:{one['name']}", one) for one in contracts]
    return "".join([section("importlinter", general), *parts])


def as_toml(general, contracts):
    def table(head, options):
        return f"{head}\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in options.items())

    parts = [table("[[tool.importlinter.contracts]]", {**one, "id": one["name"]}) for one in contracts]
    return "".join([table("[tool.importlinter]", general), *parts])


@pytest.mark.parametrize("seed", range(6))
def test_verdicts_equal_import_linters(project, seed):
    pytest.importorskip("importlinter")
    chance = random.Random(seed)
    files, modules = random_package(chance, imports=2)
    write_files(project, files)
    general = {"root_package": "app", "include_external_packages": True, "exclude_type_checking_imports": seed % 2 == 0}
    contracts = [{"name": f"c{at}", **random_contract(chance, modules)} for at in range(60)]
    name, write = [(".importlinter", as_ini), ("setup.cfg", as_ini), ("pyproject.toml", as_toml)][seed % 3]
    project.write(name, write(general, contracts))
    subprocess.run([sys.executable, "-c", ORACLE], check=True, capture_output=True)
    theirs = json.loads((project.root / "verdicts.json").read_text())
    assert set(theirs.values()) == {True, False}
    for contract in contracts:
        project.write(name, write(general, [contract]))
        errors = [finding.message for finding in ew.check() if finding.severity == "error"]
        assert (not errors) == theirs[contract["name"]], (contract, errors)


SHOP = {
    "shop/__init__.py": "",
    "shop/web.py": "from . import db",
    "shop/db.py": "from . import util",
    "shop/util.py": "import os\nfrom . import web",
}
HEAD = "[importlinter]\nroot_package = shop\n[importlinter:contract:1]\nname = Shop layers\n"
LAYERS = "type = layers\nlayers =\n  shop.web\n  # a comment\n\n  shop.db\n"


def test_a_violation_shows_its_chain_and_the_baseline_accepts_it(project):
    write_files(project, SHOP | {".importlinter": f"{HEAD}{LAYERS}broken_contract_guidance = Ask the 100%% team."})
    checked = project("check", ".")
    assert checked.status == 1
    assert "`shop.db` needs `shop.util`, which needs `shop.web`, against the contract `Shop layers`" in checked.out
    assert all(text in checked.out for text in ("shop/db.py:1", "shop/util.py:2", ".importlinter:4", "the 100% team"))
    project("baseline")
    assert project("check", ".importlinter", "--strict").status == 0
    project.write("shop/db.py", "from . import util, web")
    assert project("check").status == 1


def test_the_baseline_blames_the_new_import_in_an_accepted_cycle(project):
    write_files(project, SHOP | {".importlinter": f"{HEAD}type = acyclic_siblings\nancestors = shop"})
    assert len(ew.check()) == 1
    ew.baseline()
    assert ew.check() == []
    project.write("shop/web.py", "from . import db\nfrom . import util")
    assert [(finding.file, finding.line) for finding in ew.check()] == [("shop/web.py", 2)]


@pytest.mark.parametrize(
    ("settings", "code", "pattern"),
    [
        (HEAD + "type = mine", "unchecked-contract", "`Shop layers` is not checked"),
        (HEAD.replace("= shop", "= elsewhere") + LAYERS, "unchecked-contract", "not checked: `Shop layers`"),
        (HEAD + "type = independence\nmodules = shop.db\nnew = 1", "unchecked-contract", "unknown option `new`"),
        (HEAD + "type = independence\nmodules = shop.bd", "unmatched-rule", "`shop.bd` matches no module"),
        (HEAD + "type = independence\nmodules = shop.d*", "invalid-value", "wildcard"),
        (HEAD + "type = independence", "invalid-value", "no `modules`"),
        (HEAD + "type = layers\nlayers =\n shop\n shop.db", "invalid-value", "overlap"),
        (HEAD + "type = forbidden\nsource_modules = shop\nforbidden_modules = os", "invalid-value", "no root package"),
        (HEAD + "stray", "syntax", "this line"),
    ],
)
def test_what_is_not_checked_is_named_and_spoils_no_other_command(project, settings, code, pattern):
    write_files(project, SHOP | {".importlinter": settings})
    (finding,) = ew.check()
    assert (finding.code, finding.file) == (code, ".importlinter") and re.search(pattern, finding.message)
    assert project("stats").status == 0


def test_contracts_in_a_subfolder_and_on_a_namespace_package(project):
    contract = {"name": "n", "type": "forbidden", "source_modules": ["acme.a"], "forbidden_modules": ["acme.b"]}
    files = {"api/pyproject.toml": as_toml({"root_packages": ["acme.a", "acme.b"]}, [contract])}
    files |= {"api/src/acme/a/x.py": "import acme.b.y\nimport_module('acme.b.z')"}
    write_files(project, files | {"api/src/acme/b/y.py": "", "api/src/acme/b/z.py": ""})
    assert [(finding.file, finding.line) for finding in ew.check(".")] == [("api/src/acme/a/x.py", 1)]
