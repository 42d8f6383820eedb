"""What subcommands have in common: opening the App, running an operation and printing a listing.

def command(as_json: Json = False) -> None:
    rows = with_app(as_local(an_operation, its_argument))
    print_listing(rows, as_json, empty="There are none.")
"""

import asyncio
import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import asdict
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

import typer

from bot.app import App
from bot.health import logs
from core.chat import people
from core.chat.people import Person
from core.errors import Problem, unwrap_group
from core.files import envfile
from core.runtime import Runtime
from core.settings import Settings
from core.store.db import Tx
from core.text import count, one_line, visible

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def load_app(settings: Settings | None = None) -> App:
    """Build the App without opening it. Only warnings are logged."""
    settings = settings or envfile.load()
    logs.start(settings.secrets, logging.WARNING)
    app = App(settings)
    for warning in settings.warnings():
        print(f"Warning: {warning}", file=sys.stderr)
    return app


def with_app(work: Callable[[App], Awaitable[T]], settings: Settings | None = None) -> T:
    """Open the App, do `work`, and close it. It is safe beside the running bot."""
    app = load_app(settings)

    async def opened() -> T:
        async with app.opened():
            return await work(app)

    return run_async(opened(), if_stopped="Stopped early. What it had already written stays.")


def as_local(
    operation: Callable[Concatenate[Tx, Runtime, Person, P], T], *a: P.args, **k: P.kwargs
) -> Callable[[App], Awaitable[T]]:
    """Make work for `with_app` that runs an operation as this machine's user, who is an owner."""

    def work(tx: Tx, rt: Runtime) -> T:
        return operation(tx, rt, people.find(tx, rt.settings, people.LOCAL), *a, **k)

    return lambda app: app.rt.store.run(work, app.rt)


async def local_person(rt: Runtime) -> Person:
    """Find this machine's user, for an operation that is a coroutine."""
    return await rt.store.run_light(people.find, rt.settings, people.LOCAL)


def run_async(
    work: Coroutine[Any, Any, T],
    stopped_status: int = 130,
    stop_within: float | None = None,
    if_stopped: str = "",
    stopping: threading.Event | None = None,
) -> T:
    """Run `work` as `asyncio.run` does. A signal to stop cancels it, lets it clean up, and exits.

    After `stop_within` seconds the process exits anyway, since a thread cannot be cancelled.
    With `stopping`, a signal only sets that event. The work then raises CancelledError where it
    can stop cleanly, or else finishes. `if_stopped` is printed if it did not finish.
    """

    def stop(task: asyncio.Future[T]) -> None:
        if stopping:
            stopping.set()
        else:
            task.cancel()
        if stop_within:
            deadline = threading.Timer(stop_within, leave)
            deadline.daemon = True
            deadline.start()

    def leave() -> None:
        log.warning("Something did not stop in time. Its work is taken up at the next start.")
        os._exit(stopped_status)

    async def stoppable() -> T:
        task = asyncio.ensure_future(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                asyncio.get_running_loop().add_signal_handler(number, stop, task)
        try:
            return await task
        except ExceptionGroup as group:
            error = unwrap_group(group)
        raise error

    try:
        return asyncio.run(stoppable())
    except asyncio.CancelledError:
        if if_stopped:
            print(if_stopped, file=sys.stderr)
        raise typer.Exit(stopped_status) from None


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, default=str))


def print_listing(
    rows: Sequence[Mapping[str, object]], as_json: bool, empty: str, columns: Sequence[str] = ()
) -> None:
    """Print rows as JSON, or as a table of `columns` (all by default), or else print `empty`."""
    if as_json:
        print_json(list(rows))
    elif not rows:
        print(empty)
    else:
        columns = columns or list(rows[0])
        table = [[name.replace("_", " ").upper() for name in columns]]
        table += [[_cell(row.get(name)) for name in columns] for row in rows]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for line in table:
            print("  ".join(map(str.ljust, line, widths)).rstrip())


def print_problems(problems: Sequence[Problem], as_json: bool, checked: str) -> None:
    """Print the problems and exit, with status 1 if there are any."""
    if as_json:
        print_json([asdict(problem) for problem in problems])
    elif problems:
        print(*(visible(str(p)) for p in problems), f"{count(len(problems), 'problem')}.", sep="\n")
    else:
        print(f"No problems in {checked}.")
    raise typer.Exit(bool(problems))


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value in (None, "") else visible(one_line(str(value)))
