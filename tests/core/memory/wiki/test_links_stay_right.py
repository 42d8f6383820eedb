"""Any sequence of changes, against a model that only remembers what each link was meant for."""

import posixpath
import re
from contextlib import nullcontext
from urllib.parse import quote, unquote

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from sqlalchemy import create_engine

from core.memory import search
from core.memory.privacy import SHARED
from core.memory.wiki import changes, linking, pages, sections
from core.modules import modules_in
from core.store.db import Tx
from core.store.tables import gate, memory, metadata, wiki
from core.types.results import ToolError

FOLDERS = st.sampled_from(["", "a/", "A/", "b c/", "a/b c/", "b c/a/"])
PATHS = st.builds(str.__add__, FOLDERS, st.sampled_from(["Rome", "rome", "Café (1)", "a"]))
PICK = st.integers(0, 99)
STYLES = st.sampled_from(["full", "name", "end", "relative", "markdown"])
LINKS = st.lists(st.tuples(PICK, STYLES), min_size=2, max_size=5)
CODE = "`[[Rome]]`\n```\n[[a/Rome]]\n```"
LINK = re.compile(r"\[\[([^\]]+)#Top\|to (\d+)\]\]|\[to (\d+)\]\((\S+)\.md\)")


def follow(source, target, markdown, ids):
    """The documented rules, written again without the index."""
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(source), target)).lower()
    ends = sorted(
        (p for p in ids if p.endswith(f"/{target.lower()}")), key=lambda p: (p.count("/"), p)
    )
    order = [beside] if markdown or target.startswith(".") else [target.lower(), beside, *ends]
    return next((ids[path] for path in order if path in ids), None)


class Wiki(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        modules_in("core.store.tables")
        self.engine = create_engine("sqlite://")
        self.tx = Tx(self.engine.connect())
        tables = [memory.passages, memory.vectors, wiki.pages, wiki.links, wiki.revisions]
        metadata.create_all(self.tx.connection, [*tables, gate.marks])
        self.path, self.meant, self.archived = {}, {}, set()

    def teardown(self):
        self.tx.connection.close()
        self.engine.dispose()

    @property
    def ids(self):
        return {path.lower(): number for number, path in self.path.items()}

    def pick(self, number):
        return pages.by_id(self.tx, list(self.path)[number % len(self.path)])

    @initialize(paths=st.lists(PATHS, min_size=3, max_size=5), links=LINKS)
    def begin(self, paths, links):
        for path in paths:
            self.create(path)
        for source in range(len(self.path)):
            self.edit(source, links, generated=source == 1)

    @rule(path=PATHS)
    def create(self, path):
        if path.lower() in self.ids:
            with pytest.raises(ToolError, match="already a page"):
                changes.create(self.tx, path, "", "Ada")
        else:
            page = changes.create(self.tx, path, f"{CODE}\nnote", "Ada")[0].after
            self.path[page.id], self.meant[page.id] = path, []

    @rule(source=PICK, links=LINKS, generated=st.booleans())
    def edit(self, source, links, generated):
        if (page := self.pick(source)).archived:
            return
        lines, self.meant[page.id] = [], []
        for number, style in links:
            path = self.pick(number).path
            near = posixpath.relpath(f"/{path}.md", posixpath.dirname(f"/{page.path}"))[:-3]
            ways = {"full": path, "name": path.split("/")[-1], "end": path.split("/", 1)[-1]}
            written = ways.get(style) or (near if style == "markdown" else f"./{near}")
            meant = follow(page.path, written, style == "markdown", self.ids)
            self.meant[page.id].append(meant)
            markdown = f"[to {meant}]({quote(written)}.md)"
            lines.append(markdown if style == "markdown" else f"[[{written}#Top|to {meant}]]")
        text, body = f"{CODE}\nnote\n", "\n".join(lines)
        text = sections.publish(text, "job:1", body) if generated else text + body
        changes.edit(self.tx, page, text, "Ada")

    @rule(source=PICK, to=PATHS)
    def move(self, source, to):
        page = self.pick(source)
        self._move(page.path, to, {page.id: to})

    @rule(source=FOLDERS.filter(bool), to=FOLDERS.filter(bool))
    def move_folder(self, source, to):
        inside = {n: p for n, p in self.path.items() if p.lower().startswith(source.lower())}
        if inside:
            self._move(source, to, {n: to + path[len(source) :] for n, path in inside.items()})

    def _move(self, source, to, moves):
        after = self.path | moves
        clash = len({path.lower() for path in after.values()}) < len(after)
        with pytest.raises(ToolError) if clash else nullcontext(), self.tx.attempt():
            changes.move(self.tx, changes.destinations(self.tx, source, to), "Ada")
            self.path = after

    @rule(source=PICK)
    def archive_or_restore(self, source):
        page = self.pick(source)
        changes.set_archived(self.tx, page, not page.archived, "Ada")
        self.archived ^= {page.id}

    @invariant()
    def links_lead_where_they_were_meant_to(self):
        stored = [pages.Page.model_validate(row) for row in self.tx.all(wiki.pages.select())]
        assert stored and {page.path.lower(): page.id for page in stored} == self.ids
        for page in stored:
            written = [(m[1] or unquote(m[4]), bool(m[4])) for m in LINK.finditer(page.text)]
            assert [follow(page.path, *link, self.ids) for link in written] == self.meant[page.id]
            assert page.text.startswith(CODE)
            sections.publish(page.text, "job:1", "A mended link is nobody's edit.")

    @rule(source=PICK)
    def look(self, source):
        page = self.pick(source)
        assert {to.id for _, to in linking.outgoing(self.tx, page)} == set(self.meant[page.id])
        back = {n for n, targets in self.meant.items() if page.id in targets} - self.archived
        assert {entry.id for entry in linking.incoming(self.tx, page)} == back
        assert pages.text_at(self.tx, page, page.revision) == page.text
        hits = search.find_text(self.tx, search.Query("wiki", "note", [SHARED], 100))
        assert {self.ids[hit.key] for hit in hits} == self.path.keys() - self.archived


TestWiki = Wiki.TestCase
TestWiki.settings = settings(
    max_examples=15,
    stateful_step_count=20,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],  # Shrinking a failure would outlast the time limit.
    suppress_health_check=list(HealthCheck),
)
