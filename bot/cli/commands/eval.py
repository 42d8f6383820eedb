"""`sayso eval`."""

import math
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from bot.app import App
from bot.cli.commands import mcp
from bot.cli.shared import Json, print_json, print_listing, run_async
from bot.evaluation import fixtures, isolation, tasks
from bot.evaluation.running import Evaluation, Score
from bot.health import logs
from core.errors import UserError
from core.files import envfile
from core.models import client, prices, providers, spend
from core.models.wire import Usage
from core.runtime import Runtime
from core.text import count, one_line, visible
from core.times import parse_duration
from core.toolsets.shell.sandbox import Sandbox
from core.types.messages import ModelError

ROW = "{:<13} {:<8} {:>5} {:>9} {:>7} {:>14}  {}"


def command(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[TASK...]", help="All of them by default.")
    ] = None,
    model: Annotated[str, typer.Option(help="As provider:model. SAYSO_MODEL by default.")] = "",
    max_usd: Annotated[str, typer.Option(help="The cap, unless the model is free.")] = "2",
    max_tokens: Annotated[str, typer.Option(help="The cap in any case.")] = "1M",
    time_limit: Annotated[str, typer.Option(help="For each task.")] = "10m",
    yes: Annotated[bool, typer.Option("--yes", help="Start without asking.")] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Keep the home and transcripts.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="List the tasks.")] = False,
    as_json: Json = False,
) -> None:
    """Measure a model on everyday tasks, in a throwaway home.

    The exit status is 1 unless every task was finished.
    """
    chosen = tasks.select(names or [])
    if listing:
        rows = [
            {"task": t.name, "after": t.after, "words": t.words, "done_when": t.done_when}
            for t in chosen
        ]
        return print_listing(rows, as_json, "", ["task", "after", "words"])
    caps = {"usd": spend.parse_usd(max_usd), "tokens": spend.parse_tokens(max_tokens)}
    if not all(0 < cap < math.inf for cap in caps.values()):
        raise UserError("A cap must be a number above zero, as in --max-usd 5 --max-tokens 2M.")
    seconds, real = parse_duration(time_limit), envfile.load()
    if not (model := model or real[providers.MODEL]):
        raise UserError(
            f"Name a model, as in --model {providers.MODEL.example}, or run `sayso setup`."
        )
    tried = providers.resolve(real, model)
    settings = partial(isolation.settings_for, real, tried, caps)
    price = run_async(prices.listing(Runtime(settings(Path(), "")), str(tried), tried.url))
    priced = price.usd(Usage(1, 1)) is not None
    in_dollars = priced or price.cautious
    limits = [spend.show(unit, cap) for unit, cap in caps.items() if in_dollars or unit == "tokens"]
    _tell(
        f"{count(len(chosen), 'task')} for {tried}{'' if priced else ', whose price is unknown'}. "
        f"This spends at most {' or '.join(limits)}, and the reply that reaches the cap."
    )
    if not yes and sys.stdin.isatty():
        typer.confirm("Start?", abort=True, err=True)
    elif not yes:
        _tell("There is no terminal to ask on, so it starts now.")
    report = Report(str(tried), len(chosen), as_json)

    async def evaluate(home: Path) -> None:
        async with fixtures.served() as page:
            app = App(settings(home, page.url))
            logs.to_file(app.rt.settings)
            evaluation = Evaluation(app, page, mcp.entry_in_line, report.scores, keep)
            async with evaluation.opened():
                await _check(app.rt, str(tried))
                for task in chosen:
                    report.show(await evaluation.attempt(task, seconds))
                    if evaluation.halted:
                        report.stopped = evaluation.halted
                        break

    with ExitStack() as stack:
        if keep:
            home = Path(tempfile.mkdtemp(prefix="sayso-eval-"))
            _tell(f"The home is kept in {home}, with each task in transcripts/.")
        else:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sayso-eval-")))
        try:
            run_async(evaluate(home))
        except typer.Exit:
            report.stopped = "It was interrupted."
            raise
        finally:
            report.end()
    raise typer.Exit(sum(score.finished for score in report.scores) < len(chosen))


async def _check(rt: Runtime, model: str) -> None:
    try:
        await client.check(rt, model)
    except ModelError as error:
        raise UserError(str(error).replace(", then restart Sayso", "")) from None
    if not await (sandbox := rt.shared(Sandbox)).kind():
        problems = "; ".join(sandbox.problems)
        _tell(f"No sandbox works here ({problems}), so the tasks that run commands will fail.")


@dataclass
class Report:
    """Prints each score as it comes, and the total at the end. Beside JSON, that goes to stderr."""

    model: str
    planned: int
    as_json: bool
    scores: list[Score] = field(default_factory=list)
    stopped: str = ""
    _shown: int = 0

    def show(self, score: Score, finished: str = "") -> None:
        out = sys.stderr if self.as_json else sys.stdout
        if not self._shown:
            print(ROW.format("TASK", "FINISHED", "STEPS", "BYTES", "PRESSES", "COST", ""), file=out)
        self._shown += 1
        cost = f"${score.usd:.4f}" if score.usd else spend.show("tokens", score.tokens)
        finished = finished or ("yes" if score.finished else "no")
        figures = (score.steps, f"{score.bytes:,}", score.presses, cost)
        reason = visible(one_line(score.reason, 300))
        print(ROW.format(score.task, finished, *figures, reason).rstrip(), file=out, flush=True)

    def end(self) -> None:
        if not self.scores:
            return
        for score in self.scores[self._shown :]:
            self.show(score)
        names = ("finished", "steps", "bytes", "presses", "tokens", "usd")
        total: dict[str, Any] = {n: sum(getattr(s, n) or 0 for s in self.scores) for n in names}
        total["usd"] = total["usd"] or None
        self.show(Score("Total", **total), f"{total['finished']} of {self.planned}")
        if self.stopped:
            _tell(f"{count(self.planned - len(self.scores), 'task')} did not start. {self.stopped}")
        if self.as_json:
            tried, total = list(map(asdict, self.scores)), {"tasks": self.planned, **total}
            print_json(
                {"model": self.model, "tasks": tried, "total": total, "stopped": self.stopped}
            )


def _tell(text: str) -> None:
    print(text, file=sys.stderr)
