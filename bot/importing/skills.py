"""Finding the old bot's skills, and installing them as `sayso skill add` does."""

import asyncio
import filecmp
import os
import shlex
from pathlib import Path

from bot.importing import earlier
from bot.importing.old_bot import Differs, OldBot
from core.chat.people import Person
from core.errors import UserError
from core.extensions import skills
from core.extensions.names import entries, file_in, slug
from core.extensions.skills import Skill, Skills
from core.operations.skills import NOT_COPIED, Offer, add
from core.runtime import Runtime
from core.text import count

MAX_DEPTH = 4


def find(root: Path, depth: int = MAX_DEPTH) -> list[Path]:
    """List the folders with a SKILL.md, also inside category folders, but no hidden ones."""
    if file_in(root, "skill.md"):
        return [root]
    inner = filter(os.path.isdir, entries(root)[0]) if depth else ()
    return [found for folder in inner for found in find(folder, depth - 1)]


def read(folder: Path) -> Skill:
    return skills.read(file_in(folder, "skill.md") or folder / "SKILL.md", folder)[0]


async def install(rt: Runtime, person: Person, old: OldBot, dry_run: bool) -> list[str]:
    """Install the skills that Sayso lacks, and give a line for each."""
    lines = []

    async def agree(offer: Offer) -> bool:
        for note in offer.notes:
            old.leave("In a skill", note)
        for one in offer.skills:
            held = f"{count(len(one.files), 'file')}, {count(len(one.scripts), 'script')}"
            lines.append(f"{one.skill.name} ({held})")
        return not dry_run

    brought = await rt.store.run(earlier.names, old, "skills")
    wanted = await asyncio.to_thread(_wanted, old, rt.shared(Skills), brought)
    for name, folder in wanted.items():
        with old.part(f"The skill in {folder}"):
            await add(rt, person, str(folder), (), False, agree)
            if not dry_run:
                await rt.store.run(earlier.remember, old, "skills", [name])
    return lines


def _wanted(old: OldBot, installed: Skills, brought: set[str]) -> dict[str, Path]:
    first: dict[str, Path] = {}
    wanted, off = {}, set(map(slug, old.skills_off))
    for folder in dict.fromkeys(old.skills):
        with old.part(f"The skill in {folder}"):
            skill = read(folder)
            again = old.is_again(skill.name)
            if {skill.name, slug(folder.name)} & off:
                raise UserError("It was turned off.")
            if first.setdefault(skill.name, folder) != folder:
                raise UserError(f"The one in {first[skill.name]} has its name, and came first.")
            if not (ours := installed.by_name.get(skill.name)):
                if skill.name in brought and not again:
                    raise UserError(f"It {earlier.REMOVED}")
                wanted[skill.name] = folder
            elif _differ(skill.folder, ours.folder):
                raise Differs(f"To take it: sayso skill add --replace {shlex.quote(str(folder))}")
    return wanted


def _differ(theirs: Path, ours: Path) -> bool:
    """Tell whether a file that an installation would copy is missing or has other content."""
    found = (path for path in theirs.rglob("*") if path.is_file() and not path.is_symlink())
    names = (path.relative_to(theirs) for path in found)
    copied = [str(name) for name in names if not set(name.parts) & set(NOT_COPIED)]
    return any(filecmp.cmpfiles(theirs, ours, copied, shallow=False)[1:])
