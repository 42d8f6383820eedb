"""`/usage` and `/budget`."""

import math
import re

from bot.commands import Command, Commands, Replace, Reply, Request
from core.chat.posts import Block, Button, note, say, text, title
from core.errors import UserError
from core.models.spend import AUTOMATION_SHARE, parse_tokens, parse_usd, show
from core.operations import spend
from core.operations.spend import VIEWS, Total
from core.runtime import Runtime
from core.settings import TIMEZONE
from core.text import count, one_line

DAYS = 30
MAX_LINES = 12


def usage(request: Request) -> Reply:
    view = request.args.strip().lower().removeprefix("by ").removesuffix("s")
    here = _describe(request.do(spend.of_conversation, request.address))
    if not request.person.is_owner:
        return f"This conversation: {here}"
    if view:
        blocks = [title(f"By {view}, last {DAYS} days"), text(_breakdown(request, view))]
    else:
        lines = [
            f"Today: {_describe(request.do(spend.total, 1))}",
            f"Last {DAYS} days: {_describe(request.do(spend.total, DAYS))}",
            f"This conversation: {here}",
        ]
        blocks = [title("Model use"), text("\n".join(lines))]
    buttons = [
        Button(label=f"By {name}", command=f"usage {name}") for name in VIEWS if name != view
    ]
    return Replace(say(*blocks).but(buttons=(tuple(buttons[:2]), tuple(buttons[2:]))))


def budget(request: Request) -> Reply:
    if words := request.args.strip().lower():
        spend.require_may_set_caps(request.person)  # Before a member is told how to write a cap.
        if words == "reset":
            request.do(spend.reset_caps)
        else:
            request.do(spend.set_caps, _parse_cap(words))
    today = request.do(spend.budget)
    lines = [_progress(unit, today.used[unit], limit) for unit, limit in today.caps.items()]
    if today.unpriced:
        lines[1] += f"\nThe price of {count(today.unpriced, 'token')} is unknown, and not counted."
    post = say(title("Today's budget"), "\n".join(lines), _advice(request, today.changed))
    buttons = tuple(
        Button(label=f"Raise to {show(unit, 2 * n)}", command=f"budget {2 * n:.10g} {unit}")
        for unit, n in today.caps.items()
        if request.person.is_owner and 0 < n <= 2 * today.used[unit]
    )
    return Replace(post.but(buttons=(buttons,) if buttons else ()))


def _parse_cap(words: str) -> dict[str, float]:
    """Parse a cap in dollars or tokens. A bare number is refused, as a guess could be costly."""
    amount = re.sub(r"\$|usd|dollars?|tokens?", "", words).strip()
    if re.search(r"\$|usd|dollar", words):
        return {"usd": parse_usd(amount)}
    if "token" in words or re.fullmatch(r"[\d.]+ ?[km]", words):
        return {"tokens": parse_tokens(amount)}
    raise UserError("Say which cap to change: /budget $5, /budget 3M tokens or /budget reset.")


def _progress(unit: str, used: float, limit: float) -> str:
    shown = f"{round(used):,}" if unit == "tokens" else show(unit, used)
    if limit == math.inf:
        return f"{show(unit, used)}, with no cap"
    return f"{shown} of {show(unit, limit)} ({used / limit if limit else 1:.0%})"


def _advice(request: Request, changed: bool) -> Block:
    settings = request.rt.settings
    share = settings[AUTOMATION_SHARE]
    sentences = [
        f"The count starts again at midnight ({settings[TIMEZONE]}).",
        f"Chats leave {share:.0%} for automations." if share else "",
        "A cap was changed for today; /budget reset undoes that."
        if changed
        else "/budget $5 or /budget 3M tokens changes a cap for today.",
        "SAYSO_DAILY_USD and SAYSO_DAILY_TOKENS set the lasting caps.",
    ]
    return note(" ".join(filter(None, sentences)))


def _breakdown(request: Request, view: str) -> str:
    shown, parts = request.do(spend.breakdown, view, DAYS, None if view == "day" else MAX_LINES)
    lines = [f"{one_line(name, 60)}: {_describe(total)}" for name, total in shown]
    more = [f"…and {parts - len(shown)} more"] if parts > len(shown) else []
    return "\n".join(lines + more) or "Nothing yet."


def _describe(sums: Total) -> str:
    if sums.tokens is None:
        return "nothing yet"
    tokens = ("about " if sums.estimated else "") + show("tokens", sums.tokens)
    if sums.usd is None:
        return f"{tokens}, price unknown"
    partly = f" (price unknown for {sums.unpriced:,} of them)" if sums.unpriced else ""
    return f"{tokens}, {show('usd', sums.usd)}{partly}"


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("usage", "What the model has cost", usage, f"[{'|'.join(VIEWS)}]", private=True),
        Command("budget", "Show or change today's caps", budget, "[$5|3M tokens|reset]"),
    )
