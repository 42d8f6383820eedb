"""`sayso status`."""

from typing import Any

from sqlalchemy import func, select

from bot.app import HEALTH, App
from bot.cli.shared import Json, print_json, with_app
from bot.health import lease
from bot.health.metrics import rows
from core.gate import approvals, cards
from core.models.providers import MODEL
from core.runs import calls, waits
from core.settings import TIMEZONE
from core.store import state
from core.store.db import Tx
from core.store.tables.agent import conversations
from core.store.tables.chat import outbox
from core.text import count, one_line, visible
from core.times import show_time


def command(as_json: Json = False) -> None:
    """Show whether the bot is running, how its services are, and what waits."""

    async def show(app: App) -> None:
        status = await app.rt.store.run(_gather, app)
        if as_json:
            print_json(status)
        else:
            print("\n".join(_lines(status, app)))

    with_app(show)


def _gather(tx: Tx, app: App) -> dict[str, Any]:
    process = lease.bot_process(app.rt.home)
    unsent = select(outbox.c.channel, func.count()).where(outbox.c.state == "pending")
    return {
        "running": lease.bot_is_running(tx, app.rt),
        "process": process,
        "home": str(app.rt.home),
        "model": app.rt.settings[MODEL] or None,
        "services": state.get(tx, HEALTH, {}),
        "cards": [
            {"id": wait.code, "title": cards.heading(calls.of_approval(tx, wait.id))}
            for wait in waits.still_open(tx, kind=approvals.KIND)
            if not wait.deadline or wait.deadline > tx.now
        ],
        "working": rows(tx, conversations.c.wake_at.is_not(None)),
        "unsent": {row[0]: row[1] for row in tx.all(unsent.group_by(outbox.c.channel))},
        "undelivered": rows(tx, outbox.c.state == "failed"),
    }


def _lines(status: dict[str, Any], app: App) -> list[str]:
    running = "not running"
    if status["running"]:
        running = (
            f"running (process {status['process']})" if status["process"] else "running elsewhere"
        )
    lines = [f"The bot is {running}.", f"Home: {status['home']}"]
    lines.append(f"Model: {status['model'] or 'none. Run `sayso setup` to connect one.'}")
    if status["services"]:
        lines.append("Services:" if status["running"] else "Services, when it last ran:")
    for name, service in status["services"].items():
        since = show_time(service["since"], app.rt.settings[TIMEZONE])
        problem = visible(one_line(service["problem"] or "", 400))
        lines.append(f"  {name}: " + (f"down since {since}: {problem}" if problem else "up"))
    lines.append(f"Waiting for approval: {len(status['cards']) or 'nothing'}")
    lines += [f"  {card['id']}  {card['title']}" for card in status["cards"]]
    unsent = ", ".join(f"{number} for {name.title()}" for name, number in status["unsent"].items())
    lines.append(f"Work in hand: {count(status['working'], 'conversation')}")
    lines.append(f"Messages to send: {unsent or 'none'}")
    if status["undelivered"]:
        lines.append(f"Refused by a platform lately: {count(status['undelivered'], 'message')}")
    return lines
