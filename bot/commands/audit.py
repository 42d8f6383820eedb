"""Looking back at calls."""

import json

from sqlalchemy import select

from bot.commands.command import Command, Reply, Request
from core.chat import people
from core.chat.address import Address
from core.chat.posts import Block, code, note, say, text, title
from core.gate import audit
from core.gate.audit import Line
from core.memory import privacy
from core.store.tables.agent import calls, conversations
from core.text import clip, one_line, visible
from core.times import show_time

SHOWN, MOST = 10, 50
WITHHELD = "(said in their direct chat)"
_VERDICTS = {"allow": "It ran without asking", "ask": "It asked", "deny": "It was refused"}


def show_audit(request: Request) -> Reply:
    words = request.args.split()
    limit = next((min(int(w[:4]), MOST) for w in words if w.isdecimal()), SHOWN)
    tools = [calls.c.tool == word.lower() for word in words if not word.isdecimal()]
    lines = audit.recent(request.tx, limit, *tools[:1])
    if not lines:
        return "No such calls yet."
    blocks: list[Block] = []
    for line in reversed(lines):
        arguments = WITHHELD if _is_theirs_alone(request, line) else one_line(_arguments(line), 160)
        blocks += [
            title(f"{line.tool}: {line.outcome}"),
            text(arguments),
            note(_facts(request, line)),
        ]
    return say(*blocks)


def why(request: Request) -> Reply:
    """The last verdict in this chat on a call that the person may see."""
    c = conversations.c
    here = select(c.id).where(
        c.chat == request.conversation.chat, c.thread == request.address.thread
    )
    judged = calls.c.conversation_id.in_(here), calls.c.verdict.is_not(None)
    for line in audit.recent(request.tx, MOST, *judged):
        if request.person.is_owner or line.asked_by in request.person.ids:
            verdict = f"{_VERDICTS[line.verdict or '']} because {line.reason}."
            arguments = code(clip(_arguments(line), 600), "json")
            return say(title(line.tool), visible(verdict), arguments, note(_facts(request, line)))
    return "No call has been decided here yet."


def _is_theirs_alone(request: Request, line: Line) -> bool:
    """What someone else has Sayso remember or look up is not an owner's to read."""
    tool, place = request.rt.tools.by_name.get(line.tool), Address.parse(line.asked_in)
    concerns_owners = line.approval or (tool and (tool.policy.private or tool.policy.outward))
    theirs = privacy.is_person(place.chat_key) and line.asked_by not in request.person.ids
    return theirs and not concerns_owners


def _arguments(line: Line) -> str:
    return visible(json.dumps(line.arguments, ensure_ascii=False))


def _facts(request: Request, line: Line) -> str:
    def name(identity: str) -> str:
        return people.find(request.tx, request.rt.settings, identity).name

    facts = [
        show_time(line.time.timestamp(), request.zone),
        f"asked by {line.asked_as or name(line.asked_by)} in {line.asked_in}",
        f"{line.verdict} ({line.rule})" if line.verdict else "",
        f"{line.decision} by {name(line.decided_by)}" if line.decided_by else line.decision,
        f"in {line.decided_in}" if line.decided_in else "",
        "" if line.duration_ms is None else f"{line.duration_ms:,} ms",
    ]
    return " · ".join(filter(None, facts))


COMMANDS = [
    Command("audit", "List the latest calls", show_audit, "[COUNT] [TOOL]", "owner", private=True),
    Command("why", "Explain the last verdict", why, private=True),
]
