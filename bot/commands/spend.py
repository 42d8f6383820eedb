"""/usage and /budget."""

import math
import re
from typing import Any

from sqlalchemy import ColumnElement, case, func, select

from bot.commands import Command, Commands, Replace, Reply, Request
from core.chat import people
from core.chat.posts import Block, Button, note, say, text, title
from core.errors import UserError
from core.memory import privacy, sessions
from core.models import spend
from core.runtime import Runtime
from core.settings import TIMEZONE
from core.store.tables.agent import conversations
from core.store.tables.spend import spend as calls
from core.text import count, one_line
from core.times import DAY

DAYS = 30
MAX_LINES = 12
VIEWS = {
    "day": calls.c.day,
    "conversation": calls.c.conversation_id,
    "automation": calls.c.family,
    "model": calls.c.model,
    "purpose": calls.c.purpose,
}
_TOKENS = calls.c.input + calls.c.output
_SUMS = (
    func.sum(_TOKENS).label("tokens"),
    func.sum(calls.c.usd).label("usd"),
    func.sum(case((calls.c.usd.is_(None), _TOKENS), else_=0)).label("unpriced"),
    func.sum(case((calls.c.estimated, 1), else_=0)).label("estimated"),
)


def usage(request: Request) -> Reply:
    view = request.args.strip().lower().removeprefix("by ").removesuffix("s")
    here = _total(request, calls.c.conversation_id == request.conversation.id)
    if not request.person.is_owner:
        return f"This conversation: {here}"
    if view and view not in VIEWS:
        raise UserError(f"Use /usage alone, or with one of: {', '.join(VIEWS)}.")
    if view:
        blocks = [title(f"By {view}, last {DAYS} days"), text(_breakdown(request, view))]
    else:
        lines = [
            f"Today: {_total(request, _since(request, 1))}",
            f"Last {DAYS} days: {_total(request, _since(request, DAYS))}",
            f"This conversation: {here}",
        ]
        blocks = [title("Model use"), text("\n".join(lines))]
    buttons = [
        Button(label=f"By {name}", command=f"usage {name}") for name in VIEWS if name != view
    ]
    return Replace(say(*blocks).but(buttons=(tuple(buttons[:2]), tuple(buttons[2:]))))


def budget(request: Request) -> Reply:
    tx, settings, words = request.tx, request.rt.settings, request.args.strip().lower()
    if words and not request.person.is_owner:
        raise UserError("Only an owner can change the budget.")
    if words:
        caps = {} if words == "reset" else spend.today(tx, settings).caps | _parse_cap(words)
        spend.set_caps(tx, settings, caps)
    day = spend.today(tx, settings)
    limits = {unit: spend.cap(day, settings, unit) for unit in spend.CAPS}
    lines = [_progress(unit, getattr(day, unit), limit) for unit, limit in limits.items()]
    if unpriced := tx.one(select(*_SUMS).where(_since(request, 1))).unpriced:
        lines[1] += f"\nThe price of {count(int(unpriced), 'token')} is unknown, and not counted."
    post = say(title("Today's budget"), "\n".join(lines), _advice(request, bool(day.caps)))
    buttons = tuple(
        Button(label=f"Raise to {spend.show(unit, 2 * n)}", command=f"budget {2 * n:.10g} {unit}")
        for unit, n in limits.items()
        if request.person.is_owner and 0 < n <= 2 * getattr(day, unit)
    )
    return Replace(post.but(buttons=(buttons,) if buttons else ()))


def _parse_cap(words: str) -> dict[str, float]:
    """A number with neither unit is refused, since a wrong guess could be costly."""
    amount = re.sub(r"\$|usd|dollars?|tokens?", "", words).strip()
    if re.search(r"\$|usd|dollar", words):
        caps = {"usd": spend.parse_usd(amount)}
    elif "token" in words or re.fullmatch(r"[\d.]+ ?[km]", words):
        caps = {"tokens": spend.parse_tokens(amount)}
    else:
        raise UserError("Say which cap to change: /budget $5, /budget 3M tokens or /budget reset.")
    if math.inf in caps.values():
        raise UserError("Give an amount. A cap can be turned off only in the settings.")
    return caps


def _progress(unit: str, used: float, limit: float) -> str:
    shown = f"{round(used):,}" if unit == "tokens" else spend.show(unit, used)
    if limit == math.inf:
        return f"{spend.show(unit, used)}, with no cap"
    return f"{shown} of {spend.show(unit, limit)} ({used / limit if limit else 1:.0%})"


def _advice(request: Request, changed: bool) -> Block:
    settings = request.rt.settings
    share = settings[spend.AUTOMATION_SHARE]
    sentences = [
        f"The count starts again at midnight ({settings[TIMEZONE]}).",
        f"Chats leave {share:.0%} for automations." if share else "",
        "A cap was changed for today; /budget reset undoes that."
        if changed
        else "/budget $5 or /budget 3M tokens changes a cap for today.",
        "SAYSO_DAILY_USD and SAYSO_DAILY_TOKENS set the lasting caps.",
    ]
    return note(" ".join(filter(None, sentences)))


def _since(request: Request, days: int) -> ColumnElement[bool]:
    return calls.c.day >= spend.day_of(request.tx.now - (days - 1) * DAY, request.rt.settings)


def _total(request: Request, where: ColumnElement[bool]) -> str:
    return _describe(request.tx.one(select(*_SUMS).where(where)))


def _breakdown(request: Request, view: str) -> str:
    key = VIEWS[view]
    order = [key.desc()] if view == "day" else [func.coalesce(_SUMS[1], 0).desc(), _SUMS[0].desc()]
    query = select(key.label("key"), func.max(calls.c.label).label("name"), *_SUMS)
    query = query.where(_since(request, DAYS), key.is_not(None)).group_by(key).order_by(*order)
    if view == "automation":
        query = query.where(key.startswith(spend.AUTOMATION))
    rows = request.tx.all(query)
    shown = rows if view == "day" else rows[:MAX_LINES]
    lines = [f"{one_line(_name(request, view, row), 60)}: {_describe(row)}" for row in shown]
    more = [f"…and {len(rows) - len(shown)} more"] if len(rows) > len(shown) else []
    return "\n".join(lines + more) or "Nothing yet."


def _name(request: Request, view: str, row: Any) -> str:
    if view == "conversation":
        if not (found := sessions.recent(request.tx, conversations.c.id == row.key, 1)):
            return f"Conversation {row.key}"
        if privacy.is_anothers(request.person, found[0].chat):
            name = people.find(request.tx, request.rt.settings, found[0].chat).name
            return f"{name}'s direct chat"
        return sessions.name(request.tx, found[0])
    return str(row.name or row.key if view == "automation" else row.key)


def _describe(sums: Any) -> str:
    if sums.tokens is None:
        return "nothing yet"
    tokens = ("about " if sums.estimated else "") + spend.show("tokens", int(sums.tokens))
    if sums.usd is None:
        return f"{tokens}, price unknown"
    partly = f" (price unknown for {int(sums.unpriced):,} of them)" if sums.unpriced else ""
    return f"{tokens}, {spend.show('usd', sums.usd)}{partly}"


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("usage", "What the model has cost", usage, f"[{'|'.join(VIEWS)}]", private=True),
        Command("budget", "Show or change today's caps", budget, "[$5|3M tokens|reset]"),
    )
