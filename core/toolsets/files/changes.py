"""The one way that files are changed: planned, shown, checked again, recorded, then written."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import Field

from core.files import paths
from core.files.paths import BadPath
from core.runs import calls
from core.runtime import Runtime
from core.secrets import MASK
from core.store.db import Tx
from core.store.tables.files import file_changes
from core.text import clip, count, show_call
from core.tools.context import Context
from core.tools.tool import Tool
from core.toolsets.files import content, diffs, disk, history
from core.toolsets.files.diffs import Change, File
from core.types.input import Input
from core.types.policy import LOCAL_CHANGE, Assessment, Policy, Preview, Target
from core.types.results import Result, ToolError

MAX_COMPARED, MAX_KEPT = 500_000, 50_000  # For the diff of a change that has no card.


class Changing(Input):
    """The base class for the arguments of a tool that changes files."""

    # Whether the tool leaves the rest of a file alone, and so can follow a change in the same step.
    partial: ClassVar[bool] = True
    kind: ClassVar[paths.Kind] = "file"
    searches: ClassVar[bool] = False  # Whether `find` looks into files.

    def names(self) -> Sequence[str]:
        """List every path that the call touches."""
        raise NotImplementedError

    def find(self, rt: Runtime) -> Sequence[str]:
        """Like `names`, for a tool that must search for its files. It blocks."""
        return self.names()

    def sweeps(self, found: Iterable[str]) -> bool:
        """Tell whether a search chose the files, so that the call rests on no reading of them."""
        return self.searches and list(found) != list(self.names()[:1])

    def expects(self, last_read: str | None) -> str | None:
        """Return the revision that a file must have, given the one the conversation last saw."""
        return last_read


class OneFile(Changing):
    path: str = Field(max_length=4096)
    revision: str = Field("", max_length=64)

    def names(self) -> Sequence[str]:
        return [self.path]

    def expects(self, last_read: str | None) -> str | None:
        return self.revision.strip() or last_read


A = TypeVar("A", bound=Changing)
# Works out what the files of `args.find` become. It blocks, and changes nothing.
Planner = Callable[[A, dict[str, File], Runtime], list[Change]]


def changing(
    model: type[A], policy: Policy = LOCAL_CHANGE, *, always: bool = False
) -> Callable[[Planner[A]], Tool]:
    """Make a tool of a planner and its docstring."""

    def build(planner: Planner[A]) -> Tool:
        steps = _Steps(planner, policy)
        about = " ".join((planner.__doc__ or "").split())
        name = planner.__name__
        return Tool(
            name, about, model, policy, steps.run, steps.assess, steps.preview, always=always
        )

    return build


@dataclass(frozen=True)
class _Steps(Generic[A]):
    """The assess, preview and run functions of a tool that is made from a planner."""

    planner: Planner[A]
    policy: Policy

    async def assess(self, args: A, ctx: Context) -> Assessment:
        try:
            resolved = await _paths(args, ctx.rt)
        except ToolError:
            if not args.searches:
                raise
            # The failure tells of what files hold, so it waits until the gate has let the call by.
            resolved = await asyncio.to_thread(
                lambda: {name: paths.resolve(ctx.rt, name) for name in args.names()}
            )
        names = [paths.shown(ctx.rt, path) for path in resolved.values()]
        targets = tuple(Target(kind="path", value=name) for name in names)
        effect = args.model_dump(exclude={"revision", "overwrite"}) | {"path": names}
        assessment = Assessment(
            policy=self.policy,
            reason="it changes your files",
            targets=targets,
            gist=calls.fingerprint("files", effect),
        )
        if any(".git" in Path(name.casefold()).parts for name in (*names, *resolved)):
            return assessment.but(
                policy=self.policy.but(widens=True),
                reason="git runs what is in .git as a program, outside the sandbox",
                grantable="never",
            )
        return assessment.but(edits_workspace=not any(Path(name).is_absolute() for name in names))

    async def preview(self, args: A, ctx: Context) -> Preview:
        changes = await self._plan(args, ctx, await _paths(args, ctx.rt))
        shown, each = diffs.listed(changes), await _diff(changes)
        parts = _parts(changes, each)
        title = parts[0][0] if len(shown) == 1 else f"Change {len(shown)} files"
        return diffs.preview(title, parts).but(
            subject=", ".join(change.file.name for change in shown) * (len(shown) > 1),
            pin={"revisions": _revisions(changes), "lines": diffs.fingerprint(each)},
        )

    async def run(self, args: A, ctx: Context) -> Result:
        resolved = await _paths(args, ctx.rt)
        decided = [target.value for target in ctx.assessment.targets]
        now = {paths.shown(ctx.rt, path): typed for typed, path in resolved.items()}
        for name, typed in now.items():
            if name not in decided or (ctx.pin and name not in ctx.pin["revisions"]):
                raise conflict(typed, "now leads somewhere else, or was not part of this change")
        if gone := [name for name in (*decided, *ctx.pin.get("revisions", ())) if name not in now]:
            raise conflict(gone[0], "changed after this was decided")
        changes = await self._plan(args, ctx, resolved)
        followed = ctx.pin and ctx.pin["revisions"] != _revisions(changes)
        if followed and ctx.pin["lines"] != diffs.fingerprint(await _diff(changes)):
            moved = next(
                n for n, now in _revisions(changes).items() if ctx.pin["revisions"][n] != now
            )
            raise conflict(moved, "changed in the lines that the card showed")
        diff = "" if ctx.pin else await asyncio.to_thread(_unseen_diff, ctx.rt, changes)
        await _record_and_apply(changes, ctx, args.sweeps(resolved))
        return _report(changes).but(diff=diff)

    async def _plan(self, args: A, ctx: Context, resolved: dict[str, Path]) -> list[Change]:
        rt, here = ctx.rt, ctx.run.conversation_id
        seen, named, in_step = await rt.store.run_light(
            lambda tx: (
                {} if args.sweeps(resolved) else history.last_read(tx, here, resolved.values()),
                {path: history.encoding_of(tx, here, path) for path in resolved.values()},
                history.replaced_in_step(tx, ctx.call_id),
            )
        )

        def plan() -> list[Change]:
            files = {typed: _look(rt, path, named[path]) for typed, path in resolved.items()}
            for file in files.values():
                known = _ancestry(file, in_step if args.partial else {})
                if ctx.pin and ctx.pin["revisions"][file.name] not in known:
                    raise conflict(file.name, "changed after the card showed it")
                expected = args.expects(seen.get(file.path) if file.found else None)
                if expected and expected not in known:
                    raise conflict(file.name, "changed after it was read")
            with _explaining_doubts(files.values()):
                changes = self.planner(args, files, rt)
            for change in changes:
                _check(rt, change)
            return changes

        return await asyncio.to_thread(plan)


@contextmanager
def _explaining_doubts(files: Iterable[File]) -> Iterator[None]:
    """Add to a failed edit that its file may have been decoded wrongly, if so."""
    try:
        yield
    except ToolError as error:
        doubts = [text.doubt for file in files if (text := file.text) and text.doubt]
        if doubts and error.code in ("no_match", "cannot_encode"):
            error.recovery_action += f" Or else, since {doubts[0]}, read it with `encoding` first."
        raise


def _ancestry(file: File, in_step: dict[tuple[str, str | None], str | None]) -> list[str | None]:
    """List the file's revision, and the earlier ones that calls in this step have replaced.

    A step's calls are all written and shown before the first runs, so a call may expect any of
    these revisions.
    """
    line = [file.revision]
    while (key := (str(file.path), line[-1])) in in_step and in_step[key] not in line:
        line.append(in_step[key])
    return line


def _revisions(changes: list[Change]) -> dict[str, str | None]:
    return {change.file.name: change.file.revision for change in changes}


async def _diff(changes: list[Change]) -> list[list[str]]:
    return await asyncio.to_thread(lambda: list(map(diffs.diff, diffs.listed(changes))))


def _parts(changes: list[Change], each: Sequence[list[str]]) -> list[tuple[str, str]]:
    return [
        (diffs.describe(change), "\n".join(diffs.readable(diff[2:])))
        for change, diff in zip(diffs.listed(changes), each, strict=True)
    ]


def _unseen_diff(rt: Runtime, changes: list[Change]) -> str:
    """Write the diff of a change that had no card, unless that would slow it down. It blocks."""
    sides = [(c.data or b"", (c.source.found and c.source.found.data) or b"") for c in changes]
    lines = (min(len(new.splitlines()), len(old.splitlines())) for new, old in sides)
    if sum(len(new) + len(old) for new, old in sides) > MAX_COMPARED or (
        max(lines, default=0) > diffs.MAX_LINES_HERE
    ):
        return "(This change is too large for its differences to be kept.)"
    parts = _parts(changes, list(map(diffs.diff, diffs.listed(changes))))
    return clip(rt.settings.secrets.mask(diffs.preview("", parts).body), MAX_KEPT)


def conflict(name: str, what: str) -> ToolError:
    advice = f"Read it again with {show_call('read_file', path=name)}, then redo the change."
    return ToolError("write_conflict", f"{name} {what}. Nothing was written.", advice)


async def _paths(args: Changing, rt: Runtime) -> dict[str, Path]:
    def resolve() -> dict[str, Path]:
        names = args.find(rt)
        resolved = {name: paths.resolve(rt, name, args.kind) for name in names}
        distinct = set(resolved.values())
        if len(distinct) < len(names) or any(distinct & set(path.parents) for path in distinct):
            message = "A path is named twice, or as both a file and a folder."
            raise ToolError("bad_path", message, "Put all changes to one file in one section.")
        if folder := next((name for name in names if name.endswith("/")), None):
            raise BadPath("not_a_file", folder, "file", "names a folder", "Name a file in it.")
        inner = next((name for name in names if name.startswith("workspace/")), None)
        if inner and args.kind == "new" and not (rt.workspace / "workspace").exists():
            problem = "would make a second workspace folder inside the first"
            advice = 'Leave out "workspace/", or start with "./" to make that folder.'
            raise BadPath("outside_workspace", inner, "new", problem, advice)
        return resolved

    return await asyncio.to_thread(resolve)


def _look(rt: Runtime, path: Path, encoding: str) -> File:
    name = paths.shown(rt, path)
    with paths.as_tool_errors(name):
        return File(path, name, content.snapshot(path), encoding)


def _check(rt: Runtime, change: Change) -> None:
    """Refuse a change that is too large, or that would overwrite a secret with its mask."""
    if change.data is None:
        return
    if len(change.data) > content.MAX_LOADED:
        limit = content.size_in_words(content.MAX_LOADED)
        raise ToolError("too_large", f"{change.file.name} would be larger than {limit}.")
    old = change.source.text
    if old and rt.settings.secrets.mask(old.body) != old.body:
        new = change.data.decode(old.encoding, "replace")
        if new.count(MASK) > old.body.count(MASK):
            raise ToolError(
                "holds_secret",
                f"{change.file.name} holds a secret that is shown as {MASK}. This change would "
                "write that word in its place, so nothing was written.",
                "Use edit_file on the text around the secret.",
            )


async def _record_and_apply(changes: list[Change], ctx: Context, swept: bool) -> None:
    """Record the changes and then make them, so that /undo also works after a crash half-way."""
    rt = ctx.rt
    changes = [change for change in changes if change.revision != change.file.revision]
    names = ", ".join(change.file.name for change in changes)
    with paths.as_tool_errors(names):
        prepared = await asyncio.to_thread(lambda: [_prepare(rt, change) for change in changes])
    await rt.store.run(_record, ctx.call_id, [row for _, row in prepared])
    try:
        await asyncio.to_thread(_apply, rt, [swap for swap, _ in prepared], names)
    except ToolError as error:
        if error.code != "uncertain":
            await rt.store.run(Tx.delete, file_changes, file_changes.c.call_id == ctx.call_id)
        raise
    await rt.store.run_light(_note_known, ctx.run.conversation_id, changes, swept)


def _note_known(tx: Tx, here: int, changes: list[Change], swept: bool) -> None:
    """Count the new content as read. After a sweep, that holds only if the old content was."""
    if swept:
        seen = history.last_read(tx, here, [change.file.path for change in changes])
        changes = [one for one in changes if seen.get(one.file.path) == one.file.revision]
    history.note_read(tx, here, {change.file.path: change.revision for change in changes})


def _prepare(rt: Runtime, change: Change) -> tuple[disk.Swap, dict[str, Any]]:
    """Copy the old file to the trash. Return the swap to make, and the row that records it."""
    path, found, source = change.file.path, change.file.found, change.source.found
    copy = history.keep(rt, path, found) if found else None
    old = disk.Version(copy, found.mode) if copy and found else None
    new = (
        None if change.data is None else disk.Version(change.data, source.mode if source else None)
    )
    return disk.Swap(path, change.file.revision, new, old), {
        "path": str(path),
        "before": change.file.revision,
        "after": change.revision,
        "copy": copy.name if copy else None,
        "mode": found.mode if found else None,
        "new_folders": disk.missing_folders(path),
    }


def _record(tx: Tx, call_id: int, rows: list[dict[str, Any]]) -> None:
    for row in rows:
        tx.insert(file_changes, call_id=call_id, created_at=tx.now, **row)


def _apply(rt: Runtime, swaps: list[disk.Swap], names: str) -> None:
    try:
        with rt.shared(history.lock), paths.as_tool_errors(names):
            disk.apply(swaps)
    except disk.Changed as changed:
        raise conflict(paths.shown(rt, changed.args[0]), "changed just now") from None


def _report(changes: list[Change]) -> Result:
    shown = diffs.listed(changes)
    lines = []
    for change in shown:
        same = change.revision == change.file.revision
        what = f"{change.file.name} already had that content" if same else None
        rest = f"revision {change.revision}" if change.revision else "/undo brings it back"
        lines.append((what or diffs.describe(change, done=True), rest + change.note))
    return Result(
        content="\n".join(f"{what} ({rest})" for what, rest in lines),
        summary=lines[0][0] if len(lines) == 1 else f"Changed {count(len(lines), 'file')}",
        refs=tuple(f"file:{change.file.name}" for change in changes),
    )
