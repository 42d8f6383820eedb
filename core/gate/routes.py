"""Which chats get a card: the one that asked, the approval chats, and those of the routes."""

from collections.abc import Sequence

from core.chat import chats, ids, people
from core.chat.address import Address
from core.chat.ids import id_list, parse_chat
from core.gate import cases, confirmations, console, scope
from core.records import Record
from core.runs import conversations, runs
from core.runs.calls import Call
from core.runs.runs import Run
from core.runtime import Runtime
from core.settings import Setting
from core.store import state
from core.store.db import Tx
from core.tools.registry import Registry
from core.tools.tool import Tool

CHATS = Setting(
    "SAYSO_APPROVAL_CHATS",
    lambda text: tuple(map(parse_chat, id_list(text))),
    "",
    "slack:C123,telegram:1001",
    "Cards go here as well as to the chat that asked. Everyone there sees the previews",
)
GROUPS, DIRECT, ANYWHERE = SOURCES = ("groups", "direct", "anywhere")
_KEY = "routes"


class Route(Record):
    """Cards for the tools that match `pattern` go to `chat`, if they were asked in `source`."""

    pattern: str
    chat: Address
    source: str  # One of SOURCES, or a chat's key.

    @property
    def names_tools(self) -> bool:
        return not self.pattern.startswith("*")


def load(tx: Tx) -> list[Route]:
    """List the routes, with each chat under its present id."""
    stored = map(Route.model_validate, state.get(tx, _KEY, ()))
    return [
        route.but(chat=chats.resolve(tx, route.chat), source=_present(tx, route.source))
        for route in stored
    ]


def save(tx: Tx, routes: Sequence[Route]) -> None:
    state.put(tx, _KEY, [route.model_dump() for route in routes] or None)


def is_shared(address: Address) -> bool:
    return address.channel != people.TERMINAL and not ids.is_identity(address.chat_key)


def audience(
    tx: Tx, rt: Runtime, run: Run, shown: Sequence[Call], private: bool = False
) -> list[Address]:
    """List the chats that get a card of these calls, each once, with the asker's own first.

    `private` is for a card about the calls, such as a server's question, and treats them as private
    whatever their tools. Unless an owner has said where such cards go, the owners get those that
    their asker cannot decide. One that the console may be unable to approve also goes to a chat.
    """
    asker, origin = cases.asker(tx, rt, run), run.spec.address
    if any(_is_kept_out(tx, rt, run, call, private) for call in shown):
        origin = asker.direct_address(origin)
    first, *rest = [routed(tx, rt, run, call, private) for call in shown]
    chosen = [chat for chat in first if all(chat in others for others in rest)]
    others, owners = [*rt.settings[CHATS], *chosen], people.owners(tx, rt.settings)
    if not rt.settings[CHATS] and not any(is_shared(c) or c.chat_key in owners for c in chosen):
        if not asker.is_owner or (run.spec.unattended and origin.channel == people.TERMINAL):
            others += map(Address.parse, owners)
        elif runs.get(tx, run.task_id).spec.visiting:
            others.append(asker.direct_address(origin))
    if origin.channel == ids.CONSOLE and (private or any(console.objection(tx, c) for c in shown)):
        others += confirmations.chats_for(tx, rt, asker)
    once: dict[str, Address] = {}
    for address in (chats.resolve(tx, each) for each in [origin, *others]):
        once.setdefault(address.chat_key, address)
    return list(once.values())


def routed(tx: Tx, rt: Runtime, run: Run, call: Call, private: bool = False) -> tuple[Address, ...]:
    """List the chats to which the routes send one call's card.

    A request that needs private tools leaves its group. It still counts as asked there for a route
    that names its tool, until someone writes in the direct chat. For a route of every tool, it
    counts as asked in a direct chat.
    """
    tool = _tool(rt, call)
    if not (fitting := [r for r in load(tx) if tool and scope.matches(r.pattern, tool)]):
        return ()
    asked_in = answered_in = chats.resolve(tx, run.spec.address)
    if _is_kept_out(tx, rt, run, call, private):
        answered_in = Address.parse(run.spec.person)
    elif not is_shared(asked_in):
        asked_in = _typed_in(tx, run, call) or asked_in
    return tuple(
        route.chat
        for route in fitting
        if _is_from(route, answered_in) or (route.names_tools and _is_from(route, asked_in))
        if may_read(tx, rt, route.chat)
    )


def may_read(tx: Tx, rt: Runtime, chat: Address) -> bool:
    """Tell whether a route may send cards to a chat. A direct chat's person must have access."""
    return is_shared(chat) or bool(people.find(tx, rt.settings, chat.chat_key).role)


def _is_from(route: Route, address: Address) -> bool:
    return route.source in (ANYWHERE, address.chat_key, GROUPS if is_shared(address) else DIRECT)


def _typed_in(tx: Tx, run: Run, call: Call) -> Address | None:
    """Find the chat in which a request or a /run was typed, before any move to a direct chat."""
    task = runs.get(tx, run.task_id)
    if task.spec.unattended or call.place > task.spec.data.get(runs.WRITTEN_AFTER, call.place):
        return None
    left = conversations.get(tx, task.spec.data.get(runs.MOVED) or task.conversation_id)
    return chats.resolve(tx, conversations.lineage(tx, left)[-1].address)


def _is_kept_out(tx: Tx, rt: Runtime, run: Run, call: Call, private: bool) -> bool:
    """Tell whether a call is too private for the group in which its run answers."""
    private = private or bool(call.assessment and call.assessment.policy.private)
    return private and cases.in_public(tx, run, cases.asker(tx, rt, run), _tool(rt, call))


def _tool(rt: Runtime, call: Call) -> Tool | None:
    return rt.shared(Registry).by_name.get(call.tool)


def _present(tx: Tx, source: str) -> str:
    return source if source in SOURCES else chats.get(tx, Address.parse(source)).key
