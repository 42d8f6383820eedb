"""Reading persona and memory from Markdown, without the text that the old bot put there itself."""

import hashlib
import re
import textwrap
from functools import cache
from pathlib import Path

from bot.importing import files
from bot.importing.old_bot import OldBot, OldJob
from core.memory.fact_changes import MAX_TEXT

MAX_HEADING = 60
_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_BULLET = re.compile(r"([-*+•]|\d{1,3}[.)])\s+")
# A form's field that has only its hint: `- **Pronouns:** _(optional)_`.
_BLANK_FIELD = re.compile(r"\s*(- \*\*[^*]+:\*\*)?\s*[_*]\([^)]*\)[_*]\s*")
# Front matter and code, for which a template has one digest each.
_BLOCK = re.compile(r"(?ms)\A---\n\w+:.*?^---$|^```\w*\n.*?^```$")
_PLAIN_HEADINGS = re.compile(r"(?i)(long-term )?memory|(user|memory)\.md\b.*")


def fingerprint(line: str) -> str:
    """Digest a line's words. templates.txt has that of each line of the bots' own templates.

    OpenClaw's lines come after their file's name: one that was copied to another file is meant.
    """
    return hashlib.sha256(" ".join(re.findall(r"\w+|\[ \]", line.lower())).encode()).hexdigest()[
        :10
    ]


@cache
def _templates() -> frozenset[str]:
    lines = Path(__file__).with_name("templates.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())


def own_text(text: str, file: str) -> str:
    """Remove comments, the lines of a template, and headings with nothing left under them."""
    kept: list[str] = []
    below = 0  # The level of the next heading that stays: 7 for text, and 0 for nothing.
    text = re.sub(r"(?s)<!--.*?-->", "", text)
    text = _BLOCK.sub(lambda block: "" if _is_template(block[0], file) else block[0], text)
    for line in reversed(text.split("\n")):
        if heading := _HEADING.fullmatch(line):
            if len(heading[1]) < below:
                kept.append(line.rstrip())
                below = len(heading[1])
        elif not line.strip():
            kept.append("")
        elif kept and kept[-1].startswith(" ") and line.rstrip().endswith(":**"):
            kept.append(line.rstrip())  # A form's field, filled in on the next line.
        elif not re.fullmatch(r"[-*_\s]+", line) and not _is_template(line, file):
            kept.append(line.rstrip())
            below = 7
    own = re.sub(r"\n{3,}", "\n\n", "\n".join(reversed(kept))).strip()
    return own if re.search(r"\w", own) else ""


def _is_template(line: str, file: str) -> bool:
    forms = map(fingerprint, (line, f"{file} {line}"))
    is_known = re.search(r"\w", line) and not _templates().isdisjoint(forms)
    return bool(is_known or _BLANK_FIELD.fullmatch(line))


def facts_in(text: str) -> list[str]:
    """Make a fact of each paragraph and each item of a list, with the heading that it is under."""
    blocks: list[tuple[str, list[str]]] = []
    heading, is_open, fenced = "", False, False
    for line in text.split("\n"):
        fenced ^= line.lstrip().startswith("```")
        if not fenced and (found := _HEADING.fullmatch(line)):
            heading = "" if _PLAIN_HEADINGS.fullmatch(found[2]) else found[2][:MAX_HEADING]
            is_open = False
        elif not line.strip():
            is_open = fenced
        elif is_open and (fenced or _continues(blocks[-1][1][-1], line)):
            blocks[-1][1].append(line.strip())
        else:
            bullet = _BULLET.match(line)
            blocks.append((heading, [line[bullet.end() :] if bullet else line.strip()]))
            is_open = True
    filled = (b for b in blocks if not re.fullmatch(r"\*\*[^*]+:\*\*\s*", " ".join(b[1])))
    return [fact for heading, lines in filled for fact in cut(" ".join(lines), heading)]


def _continues(last: str, line: str) -> bool:
    """An item starts a new fact. So does a table, unless it is indented or has been announced."""
    if last.startswith("|"):
        return line.lstrip().startswith("|")
    return last.endswith(":") if line.startswith("|") else not _BULLET.match(line)


def cut(text: str, heading: str = "") -> list[str]:
    """Make one fact of a text, or several if it is too long, divided between sentences."""
    start = f"{heading.rstrip(':')}: " if heading else ""
    room, parts = MAX_TEXT - len(start), [""]
    for sentence in re.split(r"(?<=[.!?\u3002]) ", " ".join(text.split())):
        for piece in textwrap.wrap(sentence, room, break_on_hyphens=False):
            if len(joined := f"{parts[-1]} {piece}".strip()) <= room:
                parts[-1] = joined
            else:
                parts.append(piece)
    return [start + part for part in parts if part]


def _read_own(old: OldBot, path: Path) -> str:
    text = files.load_text(old, path)
    if any(_is_template(line, path.name) for line in text.split("\n")):
        old.leave(f"The template's lines in {path.name}", f"They came with {old.title}.")
    return own_text(text, path.name)


def read_persona(old: OldBot, folder: Path, *names: str) -> None:
    for name in names:
        if own := _read_own(old, folder / name):
            old.persona[name] = own


def read_facts(old: OldBot, *paths: Path) -> None:
    for path in paths:
        old.facts += facts_in(_read_own(old, path))


def read_notes(old: OldBot, folder: Path) -> None:
    """Take the Markdown files of a memory folder, such as daily notes, as pages."""
    for path in sorted(folder.rglob("*.md")):
        name = path.relative_to(folder).with_suffix("").as_posix()
        if name != "MEMORY" and "/." not in f"/{name}" and (note := files.load_text(old, path)):
            old.pages[f"memory/{name}"] = note


def add_heartbeat(old: OldBot, checklist: str, seconds: float, enabled: bool) -> None:
    """Make a job of the checklist that the old bot went through every so often, if it has tasks."""
    if tasks := own_text(checklist, "HEARTBEAT.md"):
        prompt = f"Go through this list. Report only what needs attention.\n\n{tasks}"
        job = OldJob("heartbeat", "Heartbeat", prompt, every=seconds or 1800, enabled=enabled)
        job.notes.append("Each run calls the model, even if there is nothing to report.")
        old.jobs.append(job)
