"""Walking and searching folders. It runs in a process of its own, which a timer can interrupt."""

import re
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress, count
from pathlib import Path
from typing import Any

from core.errors import ToolError
from core.files.paths import AllowedPaths, entries, open_file
from core.secrets import Secrets
from core.text import clip, show_call
from core.toolsets.files import content, syntax

MAX_SHOWN = 240
MAX_REWRITTEN, MAX_REWRITTEN_BYTES = 100, 16 * 2**20
# Each .gitignore above a path, the nearest first: its folder, and its verdict on a relative path.
Rules = tuple[tuple[Path, Callable[[str], Any]], ...]
Hit = tuple[Path, str]


class _OutOfTime(BaseException):
    pass


@dataclass
class Scan:
    """One search: where it looks, which files it takes and when it stops."""

    allowed: AllowedPaths
    secrets: Secrets
    top: Path
    glob: str
    ignored: bool = False  # Whether to include what git ignores.
    limit: int = 0  # This and `seconds` are for `collect`.
    seconds: float = 0
    skipped: list[Path] = field(default_factory=list)
    doubtful: list[Path] = field(default_factory=list)  # Their letters may be misread.

    def files(self) -> Iterator[Path]:
        """Yield the files that match, in order of name. Links are listed but never followed."""
        wanted = _glob(self.glob.removeprefix(f"{self.top}/"))
        if not self.top.is_dir():
            yield from [self.top] if wanted(self.top.name) else []
            return
        rules: Rules = ()
        for parent in reversed(self.top.parents):
            if any(parent.is_relative_to(folder) for folder in self.allowed.folders):
                rules = self._rules(parent) + rules
        # Whoever names an ignored folder wants what is in it.
        for path in self._walk(self.top, () if _ignores(rules, self.top, True) else rules):
            if wanted(str(path.relative_to(self.top))):
                yield path

    def _walk(self, folder: Path, rules: Rules) -> Iterator[Path]:
        rules = self._rules(folder) + rules
        try:
            with entries(folder) as found:
                children = sorted((e.name, e.is_dir(follow_symlinks=False)) for e in found)
        except OSError:
            self.skipped.append(folder)
            return
        for name, is_folder in children:
            path = folder / name
            if name != ".git" and not (
                _ignores(rules, path, is_folder) or self.allowed.protects(path)
            ):
                yield from self._walk(path, rules) if is_folder else [path]

    def _rules(self, folder: Path) -> Rules:
        from pathspec import GitIgnoreSpec

        try:
            found = None if self.ignored else content.snapshot(folder / ".gitignore")
        except OSError:
            return ()
        if not (text := content.decode(found.data) if found and found.data else None):
            return ()
        patterns: list[Any] = []
        for line in text.body.splitlines():
            with suppress(ValueError, re.error):  # Git passes over a malformed line too.
                patterns += GitIgnoreSpec.from_lines([line]).patterns
        return ((folder, GitIgnoreSpec(patterns).check_file),)


def _ignores(rules: Rules, path: Path, is_folder: bool) -> bool:
    for folder, check in rules:
        verdict = check(f"{path.relative_to(folder)}{'/' * is_folder}").include
        if verdict is not None:
            return bool(verdict)
    return False


def _glob(pattern: str) -> Callable[[str], bool]:
    """Compile a glob, with its `{a,b}` groups, into a test of paths that ignores letter case."""
    from pathspec import GitIgnoreSpec

    patterns = [pattern.strip().removeprefix("./").lower() or "*"]
    while len(patterns) < 100 and (group := re.search(r"\{([^{}]*,[^{}]*)\}", patterns[0])):
        patterns = [p.replace(group[0], part, 1) for p in patterns for part in group[1].split(",")]
    if patterns[0].startswith("!"):
        patterns.insert(0, "*")
    try:
        spec = GitIgnoreSpec.from_lines("\\" * p.startswith("#") + p for p in patterns)
    except (ValueError, re.error):
        plain = re.sub(r"\[[^]]*\]", "?", pattern).replace("\\", "/").strip("!/ ") or "*"
        error = ToolError("bad_pattern", f"{pattern!r} is not a glob such as *.md.")
        raise error.meaning(pattern, [plain]) from None
    return lambda path: spec.match_file(path.lower())


def collect(scan: Scan, finder: Callable[..., Iterator[Hit]], *args: object) -> dict[str, Any]:
    """Run `finder` until its limit of hits or time. Return the hits, and what was left out."""

    def interrupt(*_: object) -> None:
        raise _OutOfTime

    hits: list[tuple[str, str]] = []
    stopped = ""
    signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, scan.seconds)
        for path, line in finder(scan, *args):
            if len(hits) == scan.limit:
                stopped = "limit"
                break
            hits.append((scan.allowed.shown(path), line))
        signal.setitimer(signal.ITIMER_REAL, 0)
    except _OutOfTime:
        stopped = "time"
    return {
        "hits": hits,
        "stopped": stopped,
        "skipped": list(map(scan.allowed.shown, scan.skipped)),
        "doubtful": list(map(scan.allowed.shown, scan.doubtful[:5])),
    }


def paths(scan: Scan) -> Iterator[Hit]:
    return ((path, "") for path in scan.files())


def text_matches(scan: Scan, pattern: str, ignore_case: bool) -> Iterator[Hit]:
    try:
        search = re.compile(pattern, re.IGNORECASE if ignore_case else 0).search
    except (re.error, OverflowError, RecursionError) as error:
        advice = f"For plain text, call {show_call('search_text', pattern=re.escape(pattern))}."
        raise ToolError("bad_pattern", f"That is not a regex: {error}.", advice) from None
    for path in scan.files():
        try:
            with open_file(path) as file:
                text, doubt = content.stream(file, content.snapshot_of(file).data)
                if doubt and not pattern.isascii():
                    scan.doubtful.append(path)
                for first, chunk in content.chunks(text) if text else ():
                    # Masked first, or patterns could spell a secret out letter by letter.
                    masked = scan.secrets.mask(chunk).replace("\r\n", "\n")
                    lines = masked.removesuffix("\n").split("\n")
                    # No Python code runs for a line that does not match.
                    for at in compress(count(), map(search, lines)):
                        yield path, f":{first + at}: {_around(search(lines[at]))}"
        except OSError:
            scan.skipped.append(path)


def _around(found: Any) -> str:
    """Cut a long line down to the part around its match."""
    start = max(0, found.start() - 80) if len(found.string) > MAX_SHOWN else 0
    return "…" * bool(start) + clip(found.string[start:], MAX_SHOWN)


def syntax_matches(scan: Scan, pattern: str, language: str) -> Iterator[Hit]:
    """Yield the code that matches an ast-grep pattern.

    Without `language`, each file's name gives its own, and the pattern need only suit one of them.
    """
    refusals: dict[str, ToolError | None] = {}
    for path, own in _sources(scan, language):
        if refusals.get(own):
            continue
        if (body := _source(path)) is None:
            scan.skipped.append(path)
            continue
        try:
            nodes = syntax.matches(scan.secrets.mask(body), own, pattern)
        except ToolError as error:
            refusals[own] = error
            continue
        refusals[own] = None
        for node in nodes:
            shown = clip(content.with_ends(node.text(), "\n"), MAX_SHOWN)
            yield path, f":{node.range().start.line + 1}: {shown}"
    if all(refusals.values()) and (refusal := next(iter(refusals.values()), None)):
        raise refusal


def to_rewrite(
    scans: Sequence[Scan], operations: Sequence[syntax.Operation], language: str
) -> list[str]:
    """Name the source files in which any operation matches.

    One that cannot be read refuses the whole change, which would otherwise be left half made.
    """
    names: dict[str, int] = {}
    refusal, suited = None, False
    for scan in scans:
        for path, own in _sources(scan, language):
            name, body = scan.allowed.shown(path), _whole_source(scan, path)
            for pattern, _ in operations if body else ():
                try:
                    found, suited = syntax.matches(body, own, pattern), True
                except ToolError as error:
                    found, refusal = [], refusal or error
                if found:
                    names[name] = len(body)
                    break
            if len(names) > MAX_REWRITTEN or sum(names.values()) > MAX_REWRITTEN_BYTES:
                most = f"{MAX_REWRITTEN} files or {content.size_in_words(MAX_REWRITTEN_BYTES)}"
                message = f"That would change more than {most}, so nothing was changed."
                raise ToolError("too_large", message, "Change one folder at a time.")
        if scan.skipped:
            raise _unreadable(scan, scan.skipped[0], "cannot be read")
    if not (suited or refusal):
        empty = ToolError("no_sources", f"There is no {language or 'source'} file with code there.")
        raise empty.suggesting("list_files", path=scans[0].allowed.shown(scans[0].top))
    if not names:
        raise syntax.numbered(
            refusal if refusal and not suited else syntax.no_match(), 1, operations
        )
    return list(names)


def _sources(scan: Scan, language: str) -> Iterator[tuple[Path, str]]:
    """Yield each source file with its language. `language` picks files, or is a named file's."""
    for path in scan.files():
        own = syntax.BY_NAME.get(path.suffix[1:].lower(), "")
        if path == scan.top:
            yield path, language or syntax.language_of(path.suffix)
        elif own and language in ("", own):
            yield path, own


def _whole_source(scan: Scan, path: Path) -> str:
    """Read a file that must not be missed. Links and a folder's binary files count as empty."""
    try:
        found = None if path.is_symlink() else content.snapshot(path)
    except OSError as error:
        raise _unreadable(scan, path, f"cannot be read ({error.strerror})") from None
    if found and found.data is None:
        raise _unreadable(scan, path, f"is larger than {content.size_in_words(content.MAX_LOADED)}")
    text = content.decode(found.data) if found and found.data is not None else None
    if not text and path == scan.top:
        raise _unreadable(scan, path, "is not plain text")
    return text.body if text else ""


def _unreadable(scan: Scan, path: Path, why: str) -> ToolError:
    message = f"{scan.allowed.shown(path)} {why}, so nothing was changed."
    return ToolError("file_error", message, "Leave it out, with narrower paths or with `language`.")


def _source(path: Path) -> str | None:
    try:
        found = content.snapshot(path)
    except OSError:
        return None
    text = content.decode(found.data) if found and found.data is not None else None
    return text.body if text else None
