"""`ast_edit`: rewriting code by its syntax, in files, folders and globs."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import Field

from core.errors import UserError
from core.files import paths
from core.processes.isolated import run_isolated
from core.runtime import Runtime
from core.text import clip
from core.toolsets.files import scan, syntax
from core.toolsets.files.changes import Changing, changing
from core.toolsets.files.diffs import Change, File
from core.toolsets.files.write import text_of
from core.types.input import Input
from core.types.policy import LOCAL_CHANGE
from core.types.results import ToolError

_WILD = re.compile(r"[*?\[{]")
_NESTED = "; matches inside another match were not rewritten: {}. ast_search finds any that remain"
Place = Annotated[str, Field(max_length=4096)]


class Operation(Input):
    pattern: str = Field(min_length=1, max_length=5000)
    rewrite: str = Field(max_length=20_000)


class AstEdit(Changing):
    path: Place = Field("", description="A file, a folder or a glob such as src/**/*.py")
    paths: list[Place] = Field([], max_length=50, description="Several of those")
    revision: str = Field("", max_length=64, description="Only for one file")
    pattern: str = Field("", max_length=5000, description="Such as print($$$ARGS)")
    rewrite: str | None = Field(None, max_length=20_000, description="Such as log.info($$$ARGS)")
    operations: list[Operation] = Field([], max_length=20, description="Several, applied in order")
    language: str = Field("", max_length=20, description="By default, from each file's name")
    searches = True

    @property
    def steps(self) -> list[syntax.Operation]:
        first = [(self.pattern, self.rewrite or "")] if self.pattern else []
        return first + [(one.pattern, one.rewrite) for one in self.operations]

    def names(self) -> Sequence[str]:
        return list(dict.fromkeys(filter(None, [self.path, *self.paths])))

    def expects(self, last_read: str | None) -> str | None:
        return self.revision.strip() or last_read

    def find(self, rt: Runtime) -> Sequence[str]:
        if not (names := self.names()):
            raise UserError("Give `path`, or several as `paths`.").for_example(path="src")
        # An empty rewrite deletes the matches, so one that is left out must not count as empty.
        if not self.steps or (self.rewrite is None if self.pattern else self.rewrite):
            error = UserError("Give `pattern` with `rewrite`, or several of each as `operations`.")
            raise error.for_example(pattern="print($$$ARGS)", rewrite="log.info($$$ARGS)")
        with self.advising():
            syntax.check(self.steps)
        places = [_split(rt, name) for name in names]
        # One file is not searched, since an earlier call of this step may be about to write it.
        if len(places) == 1 and not places[0][1] and not os.path.isdir(places[0][0]):  # noqa: PTH112
            return names
        if self.revision.strip():
            raise UserError("A `revision` is for one file only.").retry_with(revision=None)
        allowed, language = (
            paths.allowed_paths(rt),
            self.language and syntax.language_of(self.language),
        )
        for name, (top, _) in zip(names, places, strict=True):
            with paths.as_tool_errors(name, "any"):
                top.stat()
        scans = [scan.Scan(allowed, rt.settings.secrets, top, glob) for top, glob in places]
        with self.advising():
            return run_isolated(scan.to_rewrite, scans, self.steps, language)

    @contextmanager
    def advising(self, only_file: str = "") -> Iterator[None]:
        """Give an error a next call that suits the form of this one."""
        try:
            yield
        except ToolError as error:
            if error.code == "no_match" and only_file:
                error.suggesting("read_file", path=only_file)
            elif error.code == "no_match":
                number = re.match(r"Operation (\d+)", error.message)
                pattern = self.steps[int(number[1]) - 1 if number else 0][0]
                words = re.findall(r"(?<![$\w])\w+", pattern)
                error.suggesting("search_text", pattern=max(words, key=len, default="."))
            elif error.code == "bad_pattern" and error.next_call and self.operations:
                mended = self.operations[0].model_dump() | error.next_call[1]
                if len(self.steps) == 1:  # With several, the error has listed them already.
                    error.for_example(operations=[mended])
            raise


def _split(rt: Runtime, name: str) -> tuple[Path, str]:
    """Give the place that a name starts from, and its glob if it has one.

    What exists is taken as it is written, as the folder in `app/[id]/*.tsx` is.
    """
    parts = name.split("/")
    for at, part in enumerate(parts):
        if _WILD.search(part) and not os.path.lexists(
            paths.absolute(rt, "/".join(parts[: at + 1]))
        ):
            top = paths.resolve(rt, "/".join([*parts[:at], "."]), "folder")
            # As in find_files, only a glob with no slash matches at any depth.
            return top, "/" * (len(parts) > 1) + "/".join(parts[at:])
    return paths.resolve(rt, name, "any"), ""


@changing(AstEdit, LOCAL_CHANGE.but(needs=("ast-grep",)))
def ast_edit(args: AstEdit, files: dict[str, File], rt: Runtime) -> list[Change]:
    """Rewrite every match of ast-grep patterns in source files, all or none."""
    sources = [
        (text_of(file), syntax.language_of(args.language or file.path.suffix))
        for file in files.values()
    ]
    with args.advising(next(iter(files)) if list(files) == args.names()[:1] else ""):
        bodies = run_isolated(syntax.rewrite_all, sources, args.steps)
    if broken := {f.name: at for f, (*_, at) in zip(files.values(), bodies, strict=True) if at}:
        places = clip(", ".join(f"{name} (line {at})" for name, at in broken.items()), 1000)
        message = f"That would leave a syntax error in {places}. Nothing was written."
        advice = "Check the rewrite. If a match ends in a comment, change it with edit_file first."
        error = ToolError("breaks_syntax", message, advice)
        raise error.suggesting("read_file", path=next(iter(broken)))
    return [
        Change(file, text.encode(body), note=_NESTED.format(nested) if nested else "")
        for file, (text, _), (body, nested, _) in zip(files.values(), sources, bodies, strict=True)
    ]
