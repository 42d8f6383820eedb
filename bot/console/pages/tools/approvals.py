"""What runs without asking, who must approve, who may, and where cards go."""

from aiohttp import web

from bot.console.visit import FieldError, Outcome, Routes, Visit, blaming
from core.chat import names
from core.chat.names import Names
from core.chat.people import Person
from core.gate import scope
from core.gate.approval_rules import WORDS
from core.gate.cards import named_rule_words
from core.gate.routes import CHATS, may_read
from core.operations import approval_rules, grants, people
from core.operations import routes as card_routes
from core.runtime import Runtime
from core.settings import parse_list
from core.store.db import Tx
from core.tools.registry import Registry

routes = Routes()

PAGE = 20


@routes.page("/tools/approvals")
async def show(visit: Visit) -> web.Response:
    found = await visit.read(_everything, visit.number("after"))
    return await visit.render("tools/approvals.html", 200, needs=WORDS, **found)


def _everything(tx: Tx, rt: Runtime, person: Person, after: int) -> dict[str, object]:
    given = grants.in_force(tx, rt, person, PAGE + 1, after)
    return {
        "grants": [(one, named_rule_words(tx, rt, [one.rule])) for one in given[:PAGE]],
        "more": given[PAGE - 1].id if len(given) > PAGE else 0,
        "rules": approval_rules.list_rules(tx, rt, person),
        "approvers": [one for one in people.list_people(tx, rt, person) if one.approves],
        "routes": [
            (route, card_routes.describe(tx, route), may_read(tx, rt, route.chat))
            for route in card_routes.list_routes(tx, rt, person)
        ],
        "fixed": [names.label(tx, chat.chat_key) for chat in rt.settings[CHATS]],
    }


@routes.action("/tools/approvals/rule")
async def add_rule(visit: Visit) -> Outcome:
    pattern = _patterns(visit)
    with blaming("need"):
        return await visit.command(f"approvals {pattern} {visit['need']}")


@routes.action("/tools/approvals/approver")
async def add_approver(visit: Visit) -> Outcome:
    patterns, known = _patterns(visit, several=True), await _looked_up(visit, "who")
    with blaming("who"):
        who = await visit.read(lambda tx, _, me: known.person(tx, visit["who"].strip(), me.id))
        return await visit.command(f"people approver {who} {patterns}")


@routes.action("/tools/approvals/route")
async def add_route(visit: Visit) -> Outcome:
    pattern, known = _patterns(visit), await _looked_up(visit, "chat")
    with blaming("chat"):
        chat = await visit.read(lambda tx, _, me: known.chat(tx, visit["chat"].strip(), me.id))
        return await visit.command(f"approvals route {pattern} {chat} from {visit['source']}")


def _patterns(visit: Visit, several: bool = False) -> str:
    """Check the field that names tools, so that no word of it is read as part of the command."""
    patterns = parse_list(visit["pattern"])
    if not patterns or (patterns[1:] and not several):
        raise FieldError("pattern", "Name one tool, such as bash, or one group, such as @files.")
    with blaming("pattern"):
        scope.check(visit.rt.shared(Registry), patterns)
    return " ".join(patterns)


async def _looked_up(visit: Visit, field: str) -> Names:
    known, typed = visit.rt.shared(Names), [visit[field].strip()]
    await known.look_up(typed, visit.person.id)
    await known.find_bots(typed, visit.person.id, ())
    return known
