"""Resolving links. An archived page keeps its path, so its links never lead to another page."""

import posixpath
from collections.abc import Collection, Iterable

from sqlalchemy import ColumnElement, select

from core.memory.wiki import markup, pages, paths
from core.memory.wiki.markup import Link
from core.memory.wiki.pages import Entry, Page
from core.store.db import Tx
from core.store.tables import wiki as tables

LinkTargets = dict[int, dict[Link, int]]  # By page id: the page id that each link leads to.


class Resolver:
    """Resolves links against the wiki as it is now. It caches, so make a new one after a change."""

    def __init__(self, tx: Tx) -> None:
        self._tx = tx
        self._named: dict[str, dict[str, Entry]] = {}

    def target(self, source: str, link: Link) -> Entry | None:
        """Find the page that a link in the page at `source` leads to.

        It tries the full path, then the source's folder, then the shortest path with that ending. A
        Markdown link tries the source's folder first.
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

    def leads_to(self, source: str, link: Link, page_id: int) -> bool:
        """Whether a link leads to this page.

        A Markdown link must do so as a path, as any viewer reads it, and not only by name.
        """
        if link.markdown and not link.target.startswith("/"):
            link = Link(f"./{link.target}")
        found = self.target(source, link)
        return found is not None and found.id == page_id

    def spelling(self, source: str, old: Link, page: Entry) -> str | None:
        """Write a target for `page` in the style of the link `old`. None if no link can name it."""
        parts = page.path.split("/")
        ways = ["/".join(parts[at:]) for at in range(len(parts))]
        if old.markdown:
            # `.md` is added for relpath, which would take the page for a folder of the same name.
            ways = [paths.bare(posixpath.relpath(f"/{page.path}.md", f"/{paths.folder(source)}"))]
        elif "/" not in old.target:
            ways.insert(0, parts[-1])
        for way in ways:
            readable = old.markdown or markup.links(f"[[{way}]]") == [Link(way)]
            if readable and self.leads_to(source, Link(way, old.markdown), page.id):
                return way
        return None


def outgoing(tx: Tx, page: Page) -> list[tuple[Link, Entry | None]]:
    """List a page's links, each with the page that it leads to, if any."""
    resolver = Resolver(tx)
    return [(link, resolver.target(page.path, link)) for link in markup.links(page.text)]


def incoming(tx: Tx, page: Entry) -> list[Entry]:
    """List the pages that link to this one, except archived ones."""
    found = _resolve_links(tx, tables.links.c.name == paths.key(paths.name(page.path)))
    sources = [source for source, links in found.items() if page.id in links.values()]
    return pages.entries(tx, tables.pages.c.id.in_(sources), ~tables.pages.c.archived)


def affected_links(
    tx: Tx, touched: Iterable[str], moving: Collection[int] = (), except_in: Collection[str] = ()
) -> LinkTargets:
    """Resolve the links that could change their target when pages arrive at or leave these paths.

    `except_in` has the keys of pages whose links are to be left alone.
    """
    names = {paths.key(paths.name(path)) for path in touched}
    return _resolve_links(
        tx, tables.links.c.name.in_(names) | tables.links.c.page_id.in_(moving), except_in
    )


def _resolve_links(
    tx: Tx, where: ColumnElement[bool], except_in: Collection[str] = ()
) -> LinkTargets:
    query = select(tables.links, tables.pages.c.key).where(where)
    resolver = Resolver(tx)
    targets: LinkTargets = {}
    for row in tx.all(query.where(tables.pages.c.id == tables.links.c.page_id)):
        link = Link(row.target, row.markdown)
        if row.key not in except_in and (target := resolver.target(row.key, link)):
            targets.setdefault(row.page_id, {})[link] = target.id
    return targets
