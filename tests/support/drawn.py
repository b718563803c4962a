"""Graphs for Hypothesis to draw, and the ways of writing one down."""

import json
import unicodedata

import yaml
from hypothesis import strategies as st

AWKWARD = ["on", "no", "null", "~", "3.10", "1e3", "a b", "a/b", "a.b", "x[y=1]", "é", "\U0001f600", "\u0645", "\uff5e"]
AWKWARD += ["'", '"', "\\", "#", "<<", "*", "tag:x", "c++", "nodes", "a-long-shared-prefix/1", "a-long-shared-prefix/2"]
ids = st.sampled_from(AWKWARD) | st.text("abc", min_size=1, max_size=3)
ids |= st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"]), min_size=1, max_size=4).map(
    lambda id: unicodedata.normalize("NFC", id)
)
texts = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0$"), max_size=8)
numbers = st.integers(-(2**53) + 1, 2**53 - 1) | st.floats(-(2**53) + 1, 2**53 - 1)
values = st.recursive(
    st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)
names = st.lists(st.sampled_from(["A", "B", "path"]), min_size=1, max_size=3)

# No value here is its key's default.
KEYS = {
    "env": st.dictionaries(st.sampled_from(["A", "on", "\U0001f600", "\ufb33"]), texts, min_size=1),
    "cwd": st.sampled_from(["src", "a b"]),
    "inputs": st.lists(st.sampled_from(["src/**", "!src/x", "a.txt"]), max_size=3).map(sorted),
    "trigger": st.sampled_from(["any_success", "none_failed", "all_done"]),
    "cost": st.floats(0.001, 1e9),
    "timeout": st.integers(1, 10**6),
    "retry": st.fixed_dictionaries({"attempts": st.integers(2, 9)}, optional={"delay": st.sampled_from([0.5, 2])}),
    "resources": st.dictionaries(st.sampled_from(["cpu", "gpu"]), st.integers(1, 8), min_size=1),
    "estimate": st.integers(0, 99),
    "description": texts,
    "meta": values,
    **dict.fromkeys(["locks", "tags", "tools", "reads_env", "pass_env", "secrets"], names),
}
actions = st.one_of(
    st.just({}),
    st.fixed_dictionaries({"run": texts.map("echo {}".format) | st.lists(texts, max_size=2).map(["echo"].__add__)}),
    st.fixed_dictionaries({"call": st.just("m:f")}, optional={"with": st.dictionaries(ids, values, min_size=1)}),
)


@st.composite
def mappings(draw, *, cycles, most=10):
    """`{id: [ids it needs]}`."""
    chosen = draw(st.lists(ids, unique=True, max_size=most))
    allowed = {id: chosen if cycles else chosen[:at] for at, id in enumerate(chosen)}
    return {id: draw(st.lists(st.sampled_from(of), max_size=3)) if of else [] for id, of in allowed.items()}


@st.composite
def nodes(draw):
    """The `nodes` of a valid graph, with nothing to resolve."""
    drawn = {}
    for id, needs in draw(mappings(cycles=False, most=6)).items():
        body = {key: draw(KEYS[key]) for key in draw(st.lists(st.sampled_from(sorted(KEYS)), max_size=3))}
        forms = [{"intent": "cost_gate"}, {"why": "because"}, None, None]
        edges = [(need, draw(st.sampled_from(forms))) for need in dict.fromkeys(needs)]
        drawn[id] = {**draw(actions), **body, "needs": [{"node": id, **form} if form else id for id, form in edges]}
    return drawn


@st.composite
def documents(draw):
    """A graph with parameters, defaults, references, matrices, branches and subgraphs. It may be invalid."""
    pieces = ["${{ params.text }}", "${{ paths.root }}", "${{ '${{' }}", "$", "{", "{{", "}}", "'", " "]
    hostile = st.lists(st.sampled_from(["${{", "params.text", "}}", "$", "{", "'", "$(id)", " ", "é"]), max_size=5)

    def group(prefix, subgraphs):
        members, with_values = {}, []
        for number in range(draw(st.integers(1, 3))):
            matrix = draw(st.sampled_from([None, None, {"n": [1, "b"]}, {"n": "${{ params.items }}", "m": [True]}]))
            needs = [
                draw(st.sampled_from([id, id, {"node": id, "intent": "Cost-Gate"}, {"node": id, "precondition": True}]))
                for id in members
                if draw(st.booleans())
            ]
            if when := draw(st.sampled_from([None, None, None, "x", "y", ["y", "x"]])):
                needs.append({"node": "pick", "when": when})
            known = [f"${{{{ nodes.{id}.value.a[0] }}}}" for id in with_values if id in needs]
            text = st.lists(st.sampled_from(pieces + known + ["${{ matrix.n }}"] * bool(matrix)), max_size=3)
            text = text.map(lambda parts: "|".join(parts) if len(parts) > 2 else "".join(parts))
            use = draw(st.sampled_from([None, *subgraphs]))
            if use:
                body = {"use": use, "with": {"text": draw(text), "items": "${{ params.items }}"}, "tags": "used"}
            else:
                body = draw(st.sampled_from([{"run": ["echo", "${{ params.items }}"]}, {"call": "m:f"}, {}])).copy()
                body |= {"with": {"a": [draw(text)]}} if "call" in body else {"env": {"A": draw(text)}}
                body |= draw(
                    st.sampled_from(
                        [{}, {}, {"effect": True}, {"cache": True}, {"cache": False}, {"inputs": []}]
                        + [
                            {"trigger": trigger}
                            for trigger in ("all_success", "any_success", "none_failed", "all_done")
                        ]
                    )
                )
            members[f"{prefix}{number}"] = {**body, "needs": needs, **({"matrix": matrix} if matrix else {})}
            with_values += [f"{prefix}{number}"] * (not use and not matrix)
        return members

    params = {"text": {"type": "string"}, "items": {"type": "list"}}
    subgraphs = {"inner": {"params": params, "nodes": group("i", [])}}
    subgraphs["outer"] = {"params": params, "nodes": group("o", ["inner"])}
    document = {
        "params": params,
        "defaults": draw(st.sampled_from([{}, {"timeout": "1m", "env": {"B": 1}}, {"inputs": "src", "cache": True}])),
        "subgraphs": subgraphs,
        "nodes": {"pick": {"choices": ["x", "y", "z"]}, **group("n", ["inner", "outer"])},
        **draw(st.sampled_from([{}, {}, {"default": "n0"}, {"default": ["n*", "pick+"]}])),
    }
    items = draw(st.lists(hostile.map("".join), min_size=1, max_size=2, unique=True))
    return document, {"text": "".join(draw(hostile)), "items": items}


def shuffled(value, random, key=None):
    """The same graph, with keys and sets in another order."""
    if isinstance(value, dict):
        keys = random.sample(sorted(value), len(value))
        return {name: value[name] if name in ("with", "meta") else shuffled(value[name], random, name) for name in keys}
    return random.sample(value, len(value)) if isinstance(value, list) and key not in ("run", "inputs") else value


def as_toml(value, is_top=True):
    if isinstance(value, dict):
        entries = [f"{as_toml(key)} = {as_toml(item, False)}" for key, item in value.items()]
        return "\n".join(entries) if is_top else f"{{{', '.join(entries)}}}"
    if isinstance(value, list):
        return f"[{', '.join(as_toml(item, False) for item in value)}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


class _Quoting(yaml.SafeDumper):
    """PyYAML quotes by the rules of YAML 1.1, under which `1e3` is text."""


_Quoting.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"'))

WRITERS = {
    "json": json.dumps,
    "indented.json": lambda document: json.dumps(document, indent="\t", ensure_ascii=False),
    "yaml": lambda document: yaml.dump(document, Dumper=_Quoting, sort_keys=False, width=10**6),
    "flow.yaml": lambda document: yaml.dump(document, Dumper=_Quoting, default_flow_style=True, width=10**6),
    "toml": as_toml,
}
