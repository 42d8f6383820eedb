"""Looking back at calls."""

import json

from sqlalchemy import select

from bot.commands import Command, Commands, Reply, Request
from core.chat import people
from core.chat.address import Address
from core.chat.posts import Block, code, note, say, text, title
from core.gate import audit
from core.gate.audit import Line
from core.memory import privacy
from core.runs import calls
from core.runtime import Runtime
from core.store.tables.agent import calls as call_rows
from core.store.tables.agent import conversations
from core.text import clip, one_line, visible
from core.times import show_time
from core.tools.registry import Registry

SHOWN, MOST = 10, 50
WITHHELD = "(said in their direct chat)"
_VERDICTS = {"allow": "It ran without asking", "ask": "It asked", "deny": "It was refused"}


def show_audit(request: Request) -> Reply:
    words = request.args.split()
    limit = next((min(int(w[:4]), MOST) for w in words if w.isdecimal()), SHOWN)
    tools = [call_rows.c.tool == word.lower() for word in words if not word.isdecimal()]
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
    judged = call_rows.c.conversation_id.in_(here), call_rows.c.verdict.is_not(None)
    for line in audit.recent(request.tx, MOST, *judged):
        if request.person.may_act_for(line.asked_by):
            verdict = f"{_VERDICTS[line.verdict or '']} because {line.reason}."
            arguments = code(clip(_arguments(line), 600), "json")
            return say(title(line.tool), visible(verdict), arguments, note(_facts(request, line)))
    return "No call has been decided here yet."


def _is_theirs_alone(request: Request, line: Line) -> bool:
    """What someone else has Sayso remember, look up or tell them is not an owner's to read."""
    asker = people.find(request.tx, request.rt.settings, line.asked_by)
    if request.person.id in asker.ids or not privacy.is_person(
        Address.parse(line.asked_in).chat_key
    ):
        return False
    judged = calls.get(request.tx, line.id).assessment or request.rt.shared(Registry).by_name.get(
        line.tool
    )
    if not judged:
        return True
    policy = judged.policy
    needed_no_consent = (line.verdict, line.rule) == ("allow", "policy")
    reaches_further = (policy.outward or policy.lasting) and not needed_no_consent
    return not (policy.private or reaches_further or (line.approval and not asker.is_owner))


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


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command(
            "audit", "List the latest calls", show_audit, "[COUNT] [TOOL]", "owner", private=True
        ),
        Command("why", "Explain the last verdict", why, private=True),
    )
