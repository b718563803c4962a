"""The rule that defines a correct cache: outputs equal those of a clean run, and no bytes of the user's are gone."""

import os
import shutil
import tempfile
from itertools import count
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import edgewise as ew

SOURCES = st.sampled_from(["a", "b", "c"])
OUTPUTS = st.sampled_from(["all/list", "all/a", "all/stray", "count", "gen/x.out", "gen/y.out"])


class Cache(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.sources, self.written, self.serial = {}, {}, count()
        self.word, self.is_linked = "x", True
        (self.root / "src").mkdir()

    def teardown(self):
        shutil.rmtree(self.root)

    def graph(self):
        gather = "mkdir all; cp -r src/. all; ls src > all/list; ! grep -rq bad src"
        nodes = [
            ew.Node("all", run=gather, inputs=["src"], outputs=["all"]),
            ew.Node("count", run="cat all/* | wc -c > count", inputs=["all/**"], outputs=["count"], needs=["all"]),
            ew.Node(
                "gen",
                run=f"mkdir -p gen; cat {'count' if self.is_linked else '/dev/null'} > gen/{self.word}.out",
                inputs=[],
                outputs=["gen/*.out"],
                needs=["count"] * self.is_linked,
            ),
        ]
        return ew.Graph(nodes, root=self.root)

    def clean_outputs(self):
        made = {f"all/{name}": text for name, text in self.sources.items()}
        made["all/list"] = "".join(f"{name}\n" for name in sorted(self.sources))
        made["count"] = str(sum(map(len, made.values())))
        return {**made, f"gen/{self.word}.out": made["count"] * self.is_linked}

    def files(self, *patterns):
        found = (path for pattern in patterns for path in self.root.glob(pattern) if path.is_file())
        return {str(path.relative_to(self.root)): path.read_text() for path in found}

    @rule(name=SOURCES, text=st.sampled_from(["1", "2", "22", "bad"]))
    def edit(self, name, text):
        self.sources[name] = text
        (self.root / "src" / name).write_text(text)
        os.utime(self.root / "src" / name, (1, 1))

    @rule(old=SOURCES, new=SOURCES)
    def rename_or_delete(self, old, new):
        if old in self.sources and old == new:
            del self.sources[old]
            (self.root / "src" / old).unlink()
        elif old in self.sources:
            self.sources[new] = self.sources.pop(old)
            (self.root / "src" / old).rename(self.root / "src" / new)

    @rule(word=st.sampled_from("xy"), is_linked=st.booleans())
    def change_graph(self, word, is_linked):
        self.word, self.is_linked = word, is_linked

    @rule(name=OUTPUTS, writes=st.booleans())
    def touch_output(self, name, writes):
        path = self.root / name
        if path.exists():
            # What the user overwrites is the user's own loss.
            self.written.pop(path.read_text(), None)
            path.unlink()
        if writes:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text := f"mine {next(self.serial)}")
            self.written[text] = name

    @rule(size=st.sampled_from([0, 2000]))
    def collect(self, size):
        ew.Cache(self.root, ew.Profile()).gc(max_size=size)

    @rule(select=st.sampled_from(["all", "count"]), force=st.booleans())
    def run_part(self, select, force):
        self.graph().plan(select=select).run(force=force)

    @rule()
    def run(self):
        plan = self.graph().plan()
        foretold, result = plan.forecast(), plan.run()
        assert all(result[id].state == "cached" for id in foretold if foretold[id] == "cached")
        assert result.ok == ("bad" not in self.sources.values())
        if result.ok:
            found = {
                name: text if "/list" in name else text.strip()
                for name, text in self.files("all/*", "count", "gen/*").items()
            }
            assert found == self.clean_outputs()
            assert plan.run().counts == {"cached": 3}

    @invariant()
    def nothing_is_lost(self):
        assert set(self.written) <= set(self.files("all/*", "count", "gen/*", ".edgewise/aside/**/*").values())
        assert self.files("src/*") == {f"src/{name}": text for name, text in self.sources.items()}


TestCache = Cache.TestCase
TestCache.settings = settings(max_examples=settings().max_examples // 4, stateful_step_count=30)
