"""Copying the scripts of Hermes's jobs into a skill, whose folder the sandbox can only read.

They go into a hidden folder of it, because members can read a skill's other files.
"""

import filecmp
import shlex
import shutil
from itertools import islice
from pathlib import Path

from bot.importing.old_bot import OldBot
from core.errors import UserError
from core.extensions.names import slug
from core.extensions.skills import Skills
from core.runtime import Runtime

MAX_FILES, MAX_BYTES = 2000, 100_000_000
_ABOUT = "Holds the scripts that imported jobs run. It has no instructions."


def skill_name(old: OldBot) -> str:
    profile = old.folder.name if old.folder.parent.name == "profiles" else ""
    return slug(f"{old.title} {profile} scripts")


def command(rt: Runtime, old: OldBot, script: Path) -> str:
    """Run the copy as Hermes does: in its folder, and by its suffix, whatever its first line."""
    folder = _copies(rt, old) / script.parent
    program = "bash" if script.suffix.lower() in (".sh", ".bash") else "python3"
    return f"cd {shlex.quote(str(folder))} && {program} {shlex.quote(f'./{script.name}')}"


def copy(rt: Runtime, old: OldBot, dry_run: bool) -> None:
    """Copy the files that Sayso lacks, since a script may use any of them. Raises UserError."""
    pairs = _pairs(rt, old)
    if len(pairs) > MAX_FILES or sum(theirs.stat().st_size for theirs, _ in pairs) > MAX_BYTES:
        most = f"{MAX_FILES:,} files or {MAX_BYTES // 10**6} MB"
        raise UserError(f"{old.folder / 'scripts'} has over {most}. Move out what no job needs.")
    if dry_run:
        return
    for theirs, ours in pairs:
        if not ours.exists():
            ours.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(theirs, ours)
    if not (about := _copies(rt, old).with_name("SKILL.md")).exists():
        about.write_text(f"---\ndescription: {_ABOUT}\n---\n{_ABOUT}\n", encoding="utf-8")


def note_changes(rt: Runtime, old: OldBot) -> None:
    for theirs, ours in _pairs(rt, old) if _copies(rt, old).exists() else ():
        if not (ours.is_file() and filecmp.cmp(theirs, ours, shallow=False)):
            old.differs(f"The script {theirs}", f"To take it, copy it to {ours}")


def _copies(rt: Runtime, old: OldBot) -> Path:
    return rt.shared(Skills).folder.resolve() / skill_name(old) / ".scripts"


def _pairs(rt: Runtime, old: OldBot) -> list[tuple[Path, Path]]:
    """Pair each file with its copy. Hidden files and links that lead elsewhere may hold keys."""
    top = (old.folder / "scripts").resolve()
    pairs = (
        (path, _copies(rt, old) / name)
        for path in top.rglob("*")
        if "/." not in f"/{(name := path.relative_to(top))}" and "__pycache__" not in name.parts
        if path.is_file() and path.resolve().is_relative_to(top)
    )
    return sorted(islice(pairs, MAX_FILES + 1))
