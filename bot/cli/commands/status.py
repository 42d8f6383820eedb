"""`sayso status`."""

from typing import Any

from bot.app import HEALTH, App
from bot.cli.shared import Json, as_local, print_json, with_app
from bot.health import lease
from core.chat.people import Person
from core.models.providers import MODEL
from core.operations.status import backlog
from core.runtime import Runtime
from core.settings import TIMEZONE
from core.store import state
from core.store.db import Tx
from core.text import count, one_line, visible
from core.times import show_time


def command(as_json: Json = False) -> None:
    """Show whether the bot is running, how its services are, and what waits."""

    async def show(app: App) -> None:
        status = await as_local(_gather)(app)
        if as_json:
            print_json(status)
        else:
            print("\n".join(_lines(status, app)))

    with_app(show)


def _gather(tx: Tx, rt: Runtime, owner: Person) -> dict[str, Any]:
    """Gather the status. The keys are public: `--json` prints them."""
    work = backlog(tx, rt, owner)
    return {
        "running": lease.bot_is_running(tx, rt),
        "process": lease.bot_process(rt.home),
        "home": str(rt.home),
        "model": rt.settings[MODEL] or None,
        "services": state.get(tx, HEALTH, {}),
        "cards": [{"id": code, "title": title} for code, title in work.approvals.items()],
        "working": work.working,
        "unsent": work.unsent,
        "undelivered": work.undelivered,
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
