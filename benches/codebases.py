"""Generated source trees, for the import scanners."""

import json
import random

MODULES_PER_PLUGIN = 6
PYTHON_BODY = '''

class Entity{0}:
    """Holds one reading, and says how to show it."""

    def describe(self, options: dict[str, int], prefix: str = "sensor") -> list[str]:
        # Only what is switched on counts.
        return [f"{{prefix}}.{{name}}: {{value:>4}}" for name, value in options.items() if value > {0}]
'''
CONTRACTS = """
[importlinter]
root_package = app
[importlinter:contract:1]
name = layers
type = layers
layers =
  app.plugins
  app.core
[importlinter:contract:2]
name = independence
type = independence
modules = app.plugins.*
"""
TACH = """
source_roots = ["."]
[[modules]]
path = "app.core"
depends_on = []
[[modules]]
path = "app.plugins.*"
depends_on = ["app.core"]
"""
FILES_PER_PACKAGE = 20
TSX_BODY = "".join(f"export function f{n}(a: number) {{\n  return <p id='{n}'>{{a + {n}}}</p>\n}}\n" for n in range(40))


def python_codebase(root, count):
    """A core, and plugins that use it. Each file has about 5 kB. Returns the number of edges."""
    chance = random.Random(7)
    core = [f"app.core.m{at}" for at in range(100)]
    needs = {"app.__init__": [], "app.core.__init__": [], "app.plugins.__init__": []}
    needs |= {module: chance.sample(core[:at], min(at, 4)) for at, module in enumerate(core)}
    for plugin in range(count // MODULES_PER_PLUGIN):
        own = [f"app.plugins.p{plugin}.m{at}" for at in range(MODULES_PER_PLUGIN - 1)]
        needs[f"app.plugins.p{plugin}.__init__"] = own[:1]
        needs |= {module: own[:at] + chance.sample(core, 5) for at, module in enumerate(own)}
    body = "".join(map(PYTHON_BODY.format, range(16)))
    for module, needed in needs.items():
        path = root / f"{module.replace('.', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("import logging\n" + "".join(f"from {other} import Entity1\n" for other in needed) + body)
    (root / ".importlinter").write_text(CONTRACTS)
    (root / "tach.toml").write_text(TACH)
    return sum(map(len, needs.values()))


def js_codebase(root, count):
    """Each package imports the one before it. Its files are a chain, which in the first package is a cycle."""
    for number in range(count):
        (source := root / "packages" / f"p{number}" / "src").mkdir(parents=True)
        needs = [f"@acme/p{number - 1}"] if number else []
        manifest = {
            "name": f"@acme/p{number}",
            "exports": "./src/index.tsx",
            "dependencies": dict.fromkeys(needs, "workspace:*"),
        }
        (source.parent / "package.json").write_text(json.dumps(manifest))
        names = ["index", *(f"m{at}" for at in range(1, FILES_PER_PACKAGE))]
        imported = [*(f"./{name}" for name in names[1:]), *(needs or ["./index"])]
        for name, other in zip(names, imported, strict=True):
            (source / f"{name}.tsx").write_text(f"import * as other from '{other}'\nexport {{ other }}\n{TSX_BODY}")
    (root / "pnpm-workspace.yaml").write_text("packages: ['packages/*']\n")
    (root / "package.json").write_text('{"name": "root", "private": true}')
    (root / "tsconfig.json").write_text('{"compilerOptions": {"jsx": "preserve"}}')
    return root
