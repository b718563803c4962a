"""What Python's own parser says that a file imports, in the form that the scanner gives."""

import ast
import re

MODULE = "top.middle.inner.module"


def _holds_for_type_checker(test):
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        inner = _holds_for_type_checker(test.operand)
        return None if inner is None else not inner
    return re.fullmatch(r"(\w+\.)*TYPE_CHECKING", ast.unparse(test)) and True


def _absolute(start, steps_up, name):
    parts = start.split(".")
    return ".".join(parts[: len(parts) - steps_up] + [name] * bool(name)) if steps_up < len(parts) else None


def _called(call):
    arguments = dict(zip(["name", "package"], call.args, strict=False)) | {it.arg: it.value for it in call.keywords}
    written = getattr(arguments.get("name"), "value", None)
    if not isinstance(written, str) or not re.fullmatch(r"\.*\w+(\.\w+)*|\.+", written):
        return None
    name = written.lstrip(".")
    if name == written:
        return name
    own = MODULE.rpartition(".")[0]
    package = arguments.get("package")
    anchors = {"__name__": MODULE, "__package__": own, "__spec__.parent": own}
    start = package.value if isinstance(package, ast.Constant) else package and anchors.get(ast.unparse(package))
    return start and _absolute(start, len(written) - len(name) - 1, name)


def _own(node):
    """Each module with its names, and the node that gives its position."""
    match node:
        case ast.Import(names):
            return [(alias.name, [], node) for alias in names]
        case ast.ImportFrom(module, names, level):
            whole = _absolute(MODULE, level, module or "") if level else module
            return [(whole, [alias.name for alias in names if alias.name != "*"], node)]
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            is_import = name in ("import_module", "__import__", "importorskip")
            return [(_called(node), [], node.func)] if is_import else []
        case ast.Assign([ast.Name("pytest_plugins")], value):
            items = getattr(value, "elts", [value])
            return [(item.value, [], item) for item in items if isinstance(item, ast.Constant)]
    return []


def imports_by_ast(source):
    found = []
    pending = [(ast.parse(source), "required")]
    while pending:
        node, kind = pending.pop()
        for module, names, at in _own(node):
            line = at.lineno if isinstance(at, ast.stmt) else at.end_lineno
            found += [((line, at.col_offset), (module, names, kind, line))] if module else []
        special = {}
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and kind == "required":
            special = dict.fromkeys(node.body, "lazy")
        elif isinstance(node, ast.If) and (holds := _holds_for_type_checker(node.test)) is not None:
            special = dict.fromkeys(node.body if holds else node.orelse, "typing")
        pending += [(child, special.get(child, kind)) for child in ast.iter_child_nodes(node)]
    return [row for _, row in sorted(found, key=lambda pair: pair[0])]


def write_files(project, files):
    for name, text in files.items():
        project.write(name, text)


def random_package(chance, *, imports=3):
    """The files of the package `app`, and its modules' names. Its imports take every form."""
    packages = ["app"]
    for _ in range(6):
        packages.append(f"{chance.choice(packages[:4])}.{chance.choice(['a', 'b', 'c', '_d'])}")
    packages = sorted(set(packages))
    plain = {f"{package}.{name}" for package in packages for name in chance.sample(["x", "y", "_z"], 2)}
    modules = sorted([*packages, *plain])
    files = {}
    for module in modules:
        package = module if module in packages else module.rpartition(".")[0]
        lines = []
        for target in chance.sample([*modules, "requests.auth", "json"], chance.randint(0, imports)):
            above, _, name = target.rpartition(".")
            forms = [f"import {target}", f"from {target} import thing", f"from {target} import *"]
            forms += [f"from {above} import {name}, thing"] * bool(above)
            forms += [f"from {'.' * len(package.split('.'))}{target[4:]} import thing"] * target.startswith("app")
            lines.append(chance.choice(["", "", "def f():\n  ", "if TYPE_CHECKING:\n  "]) + chance.choice(forms))
        files[module.replace(".", "/") + ("/__init__.py" if module in packages else ".py")] = "\n".join(lines)
    return files, modules
