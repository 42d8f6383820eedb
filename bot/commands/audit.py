"""`/audit` and `/why`: looking back at calls."""

import json

from bot.commands import Command, Commands, Reply, Request
from core.chat import people
from core.chat.posts import Block, code, note, say, text, title
from core.gate.audit import Line
from core.operations import audit
from core.runtime import Runtime
from core.text import clip, one_line, visible
from core.times import show_time

SHOWN, MOST = 10, 50
WITHHELD = "(said in their direct chat)"
_VERDICTS = {"allow": "It ran without asking", "ask": "It asked", "deny": "It was refused"}


def show_audit(request: Request) -> Reply:
    words = request.args.split()
    limit = next((min(int(w[:4]), MOST) for w in words if w.isdecimal()), SHOWN)
    tool = next((word.lower() for word in words if not word.isdecimal()), "")
    blocks: list[Block] = []
    for entry in reversed(request.do(audit.recent, limit, tool)):
        line = entry.line
        blocks += [
            title(f"{line.tool}: {line.outcome}"),
            text(WITHHELD if entry.withheld else one_line(_arguments(line), 160)),
            note(_facts(request, line)),
        ]
    return say(*blocks) if blocks else "No such calls yet."


def why(request: Request) -> Reply:
    if not (line := request.do(audit.last_verdict, request.address)):
        return "No call has been decided here yet."
    verdict = f"{_VERDICTS[line.verdict or '']} because {line.reason}."
    arguments = code(clip(_arguments(line), 600), "json")
    return say(title(line.tool), visible(verdict), arguments, note(_facts(request, line)))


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
