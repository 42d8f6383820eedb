"""`sayso doctor`."""

import logging
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Annotated

import typer

from bot.app import App, check_approval_chats
from bot.cli import live
from bot.cli.shared import Json, print_json, run_async
from bot.health import doctor, logs
from bot.health.checks import Check
from bot.health.doctor import Report
from bot.platforms import PLATFORMS
from core.chat.people import OWNERS
from core.errors import UserError
from core.files import envfile
from core.gate.routes import CHATS
from core.health import Finding
from core.memory.embedders import EMBEDDINGS
from core.models import providers
from core.models.providers import FALLBACK_MODELS, MODEL
from core.settings import Settings
from core.store.backend import DATABASE_URL
from core.text import one_line, visible
from core.toolsets.shell.sandbox import SANDBOX

LIVE_SECONDS = 1800
_MODELS = {MODEL.name, FALLBACK_MODELS.name, providers.SMALL_MODEL.name, EMBEDDINGS.name}
# A check is left out while one of its settings is wrong: it would try a default in its place.
_SETTINGS_OF = {
    **{p.title: {setting.name for setting in p.settings} for p in PLATFORMS.values()},
    **dict.fromkeys(("Model", "Other models"), _MODELS | {s.name for s in providers.SETTINGS}),
    "Database": {DATABASE_URL.name},
    "Owners": {OWNERS.name},
    "Chats for cards": {CHATS.name, *(s.name for p in PLATFORMS.values() for s in p.settings)},
    "Sandbox": {SANDBOX.name},
}

Live = Annotated[
    bool,
    typer.Option(
        "--live",
        help="Also try each model's features, for a few cents, and a card on each platform.",
    ),
]


def command(as_json: Json = False, is_live: Live = False) -> None:
    """Check the settings, tokens, model, sandbox, MCP servers, clock and disk, and say the fix."""
    findings: list[Finding] = []
    settings = Settings({})

    def report(finding: Finding) -> None:
        detail = settings.secrets.mask(finding.detail)
        detail = live.shareable(settings, detail) if is_live else detail
        findings.append(replace(finding, detail=detail))
        if not as_json or finding.check == "Cost":  # JSON comes at the end, when it is spent.
            line = visible(one_line(f"{finding.check}: {detail}", 1000))
            print(
                doctor.SIGNS[finding.state], line, file=sys.stderr if as_json else None, flush=True
            )

    try:
        app, wrong = _build(settings := envfile.load(), report)
    except UserError as error:
        report(Finding("failed", "Settings", f"{error} The other checks need that mended."))
    else:
        settings.secrets = app.rt.settings.secrets  # It grows as accounts and servers are read.
        logs.start(settings.secrets, logging.ERROR)
        run_async(_examine(app, wrong, report, is_live))
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        print(f"\n{doctor.summary(findings)}")
    raise typer.Exit(any(finding.state == "failed" for finding in findings))


def _build(settings: Settings, report: Report) -> tuple[App, set[str]]:
    """Build an App, leaving out the settings that prevent it. Returns it and their names."""
    left_out: set[str] = set()
    while True:
        try:
            app = App(settings)
            break
        except UserError as error:
            # If each is well-formed, a model lacks its key or its address.
            wrong = _malformed(settings) or _MODELS & settings.values.keys()
            if not wrong:
                raise
            for problem in settings.problems() or [str(error)]:
                report(Finding("failed", "Settings", problem))
            left_out |= wrong
            settings = Settings({n: v for n, v in settings.values.items() if n not in wrong})
    for warning in settings.warnings():
        report(Finding("warning", "Settings", warning))
    if not left_out:
        try:
            check_approval_chats(settings)
            report(Finding("ok", "Settings", "All are well-formed."))
        except UserError as error:
            report(Finding("failed", "Settings", str(error)))
    return app, left_out


def _malformed(settings: Settings) -> set[str]:
    names = set(settings.declared) & settings.values.keys()
    for name in list(names):
        with suppress(UserError):
            settings[settings.declared[name]]
            names.remove(name)
    return names


async def _examine(app: App, wrong: set[str], report: Report, is_live: bool) -> None:
    def is_ready(name: str) -> bool:
        if lacking := wrong & _SETTINGS_OF.get(name, set()):
            report(Finding("skipped", name, "Its settings have to be mended first."))
        return not lacking

    async def run_all(group: dict[str, Check]) -> None:
        for name in filter(is_ready, group):
            await doctor.run(app.rt, name, group[name], report)

    async with AsyncExitStack() as stack:
        stack.push_async_callback(app.rt.cleanup.aclose)
        models = (
            providers.configured(app.rt.settings)
            if is_live and not wrong & _SETTINGS_OF["Model"]
            else []
        )
        if is_live:
            await doctor.run(app.rt, "Cost", partial(live.plan, models), report)
        await run_all(
            {name: check for name, check in doctor.CHECKS.items() if name != "Model" or not models}
        )
        is_open = False
        try:
            is_open = is_ready("Database") and bool(await stack.enter_async_context(app.opened()))
        except UserError as error:
            report(Finding("failed", "Database", str(error)))
        if not is_open:
            for name in [*(f"Model {model}" for model in models), *["Cards"] * is_live]:
                report(Finding("skipped", name, "The database has to be mended first."))
            return
        report(Finding("ok", "Database", "It opens."))
        await run_all(doctor.CHECKS_IN_THE_HOME)
        for name in models:
            await doctor.run(
                app.rt, f"Model {name}", partial(live.model, name), report, LIVE_SECONDS
            )
        for p in PLATFORMS.values() if is_live else ():
            if not wrong & (_SETTINGS_OF[p.title] | {OWNERS.name}) and p.has_token(app.rt.settings):
                await doctor.run(app.rt, f"{p.title} card", partial(live.card, p), report)
