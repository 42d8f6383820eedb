"""`/skills`: the installed skills, and the settings that they have been given."""

from bot.commands import Command, Commands, Reply, Request
from core.chat.posts import note, quoted, say, title
from core.operations import skills
from core.runtime import Runtime
from core.text import clip, count, one_line

MAX_DESCRIBED = 20


def manage(request: Request) -> Reply:
    words = request.args.lower().split()
    if words[:1] == ["revoke"] and len(words) > 1:
        names = request.do(skills.revoke_settings, " ".join(words[1:]))
        return f"Its scripts no longer get {', '.join(names)}."
    if not (every := request.do(skills.list_skills)):
        return "There are no skills. Ask me to save one, or install some with `sayso skill add`."
    found = [skill for skill in every if skill.matches(words)]
    if not found:
        return f"No skill matches {one_line(request.args, 60)!r}. /skills lists them all."
    found.sort(key=lambda skill: (skill.name not in words, not skill.given))
    lines = [_line(skill, 600 if len(found) < 4 else 90) for skill in found[:MAX_DESCRIBED]]
    notes = []
    if rest := found[MAX_DESCRIBED:]:
        lines.append(clip(f"And {len(rest):,} more: {', '.join(s.name for s in rest)}", 1000))
        notes.append(note("/skills WORDS searches them."))
    if any(skill.given for skill in found):
        notes.append(note("/skills revoke NAME takes a skill's settings back."))
    return say(title(count(len(found), "skill")), quoted("\n".join(lines)), *notes)


def _line(skill: skills.Listed, room: int) -> str:
    given = f" (given {', '.join(skill.given)})" * bool(skill.given)
    return f"• {skill.name}{given}: {one_line(skill.description, room)}"


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("skills", "List the skills", manage, "[WORDS | revoke NAME]", private=True)
    )
