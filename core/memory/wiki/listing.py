"""What is in a folder of the wiki."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import select

from core.memory.wiki import pages, paths
from core.store.db import Tx
from core.store.tables.wiki import pages as rows
from core.text import count


@dataclass(frozen=True)
class Item:
    line: str
    ref: str
    title: str = ""
    pages: int = 0  # In a folder, whose ref ends with a slash.

    @property
    def path(self) -> str:
        return self.ref.removeprefix(paths.ref(""))


def of(
    tx: Tx, folder: str, deep: bool = False, tag: str = "", archived: bool = False
) -> list[Item]:
    """List a folder's subfolders and then its pages.

    With `deep`, a tag or `archived`, list the matching pages of its whole tree instead.
    """
    where = [
        pages.under(folder),
        rows.c.archived == archived,
        *([pages.tagged(tag)] if tag else []),
    ]
    depth = len(folder.split("/")) if folder else 0
    folders: Counter[str] = Counter()
    items = []
    for row in tx.all(select(rows.c.path, rows.c.title).where(*where).order_by(rows.c.key)):
        parts = row.path.split("/")
        if deep or tag or archived or len(parts) == depth + 1:
            items.append(Item(paths.label(row.path, row.title), paths.ref(row.path), row.title))
        else:
            folders["/".join(parts[: depth + 1]) + "/"] += 1
    summaries = [
        Item(f"{name} ({count(n, 'page')})", paths.ref(name), paths.name(name[:-1]), n)
        for name, n in folders.items()
    ]
    return summaries + items
