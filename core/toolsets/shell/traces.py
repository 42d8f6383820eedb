"""Marks the files that a command wrote while it could have carried outside content into them."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import islice
from pathlib import Path

from core.gate import marks
from core.tools.context import Context

ANY_FILE = "file:*"
MAX_SCANNED = 100_000
MAX_MARKS = 500


@asynccontextmanager
async def marking_changes(ctx: Context) -> AsyncIterator[None]:
    policy, store = ctx.assessment.policy, ctx.rt.store
    source = ctx.outside or ("bash" if policy.outside else None)
    if policy.writes and not source:  # It may copy a marked file.
        source = await store.run(marks.source_of, [ANY_FILE])
    if not policy.writes or not source:
        yield
        return
    before = await asyncio.to_thread(lambda: set(map(hash, _files(ctx.workspace))))

    async def mark() -> None:
        changed = await asyncio.to_thread(_changed, ctx.workspace, before)
        await store.run(marks.put, [f"file:{name}" for name in changed], source)

    try:
        yield
    finally:
        await asyncio.shield(mark())


def _changed(workspace: Path, before: set[int]) -> set[str]:
    """Names of files; or of top folders if those are too many; or "", which is everything."""
    names, tops, scanned = set[str](), set[str](), 0
    for file in _files(workspace):
        scanned += 1
        if hash(file) not in before:
            name = os.fsencode(file[0]).decode(errors="replace")
            for found, one in ((names, name), (tops, "".join(name.partition("/")[:2]))):
                if len(found) <= MAX_MARKS:
                    found.add(one)
    narrowest = next((found for found in (names, tops) if len(found) <= MAX_MARKS), {""})
    return narrowest if scanned < MAX_SCANNED else {""}


def _files(workspace: Path) -> Iterator[tuple[str, int]]:
    """Each file with its ctime, which a command cannot set back."""

    def walk() -> Iterator[tuple[str, int]]:
        folders = [""]
        while folders:
            folder = folders.pop()
            with suppress(OSError), os.scandir(workspace / folder) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{folder}{entry.name}/")
                    else:
                        yield folder + entry.name, entry.stat(follow_symlinks=False).st_ctime_ns

    return islice(walk(), MAX_SCANNED)
