"""Where links lead. An archived page keeps its place, so no link falls to a namesake."""

import posixpath
from collections.abc import Collection, Iterable

from sqlalchemy import ColumnElement, select

from core.memory.wiki import markup, pages, paths
from core.memory.wiki.markup import Link
from core.memory.wiki.pages import Entry, Page
from core.store.db import Tx
from core.store.tables import wiki as tables

Leads = dict[int, dict[Link, int]]  # By page: the page that each of its links leads to.


class Resolver:
    """For the wiki as it is now. Make a new one after a change."""

    def __init__(self, tx: Tx) -> None:
        self._tx = tx
        self._named: dict[str, dict[str, Entry]] = {}

    def target(self, source: str, link: Link) -> Entry | None:
        """By the full path, then beside the page, then the shortest path that ends that way.

        A Markdown link looks beside the page first.
        """
        if link.name not in self._named:
            found = pages.entries(self._tx, tables.pages.c.name == link.name)
            found.sort(key=lambda entry: entry.path.count("/"))
            self._named[link.name] = {paths.key(entry.path): entry for entry in found}
        named, wanted = self._named[link.name], paths.key(link.target)
        if wanted.startswith("/"):
            return named.get(wanted[1:])
        beside = named.get(
            posixpath.normpath(posixpath.join(paths.folder(paths.key(source)), wanted))
        )
        if wanted.startswith(("./", "../")) or (link.markdown and beside):
            return beside
        endings = (entry for key, entry in named.items() if key.endswith(f"/{wanted}"))
        return named.get(wanted) or beside or next(endings, None)

    def holds(self, source: str, link: Link, page_id: int) -> bool:
        """Whether it leads there. A Markdown link must do so in any viewer, not only by name."""
        if link.markdown and not link.target.startswith("/"):
            link = Link(f"./{link.target}")
        found = self.target(source, link)
        return found is not None and found.id == page_id

    def spelling(self, source: str, old: Link, page: Entry) -> str | None:
        """How a link in the style of `old` names `page`, if any can."""
        parts = page.path.split("/")
        ways = ["/".join(parts[at:]) for at in range(len(parts))]
        if old.markdown:
            # With its ending, or a page would be taken for the folder of the same name.
            ways = [paths.bare(posixpath.relpath(f"/{page.path}.md", f"/{paths.folder(source)}"))]
        elif "/" not in old.target:
            ways.insert(0, parts[-1])
        for way in ways:
            readable = old.markdown or markup.links(f"[[{way}]]") == [Link(way)]
            if readable and self.holds(source, Link(way, old.markdown), page.id):
                return way
        return None


def outgoing(tx: Tx, page: Page) -> list[tuple[Link, Entry | None]]:
    resolver = Resolver(tx)
    return [(link, resolver.target(page.path, link)) for link in markup.links(page.text)]


def incoming(tx: Tx, page: Entry) -> list[Entry]:
    found = _leads(tx, tables.links.c.name == paths.key(paths.name(page.path)))
    sources = [source for source, leads in found.items() if page.id in leads.values()]
    return pages.entries(tx, tables.pages.c.id.in_(sources), ~tables.pages.c.archived)


def at_stake(
    tx: Tx, touched: Iterable[str], moving: Collection[int] = (), but_in: Collection[str] = ()
) -> Leads:
    """The links that could go astray when pages arrive at or leave these paths.

    `but_in` has the keys of pages whose links are to be left alone.
    """
    names = {paths.key(paths.name(path)) for path in touched}
    return _leads(tx, tables.links.c.name.in_(names) | tables.links.c.page_id.in_(moving), but_in)


def _leads(tx: Tx, where: ColumnElement[bool], but_in: Collection[str] = ()) -> Leads:
    query = select(tables.links, tables.pages.c.key).where(where)
    resolver = Resolver(tx)
    leads: Leads = {}
    for row in tx.all(query.where(tables.pages.c.id == tables.links.c.page_id)):
        link = Link(row.target, row.markdown)
        if row.key not in but_in and (target := resolver.target(row.key, link)):
            leads.setdefault(row.page_id, {})[link] = target.id
    return leads
