"""Slack's entry in the list of platforms."""

from functools import partial

from bot import slack
from bot.platform import Answers, Ask, Platform
from bot.slack import manifest
from bot.slack.settings import (
    API_URL,
    APP_TOKEN,
    BOT_TOKEN,
    FIRST_CONNECTED,
    READ_UNTIL,
    USER_TOKEN,
    WHERE_TO_GET,
)
from bot.slack.tools import directory, messages, posting
from core.chat.address import Address
from core.chat.channel import Named
from core.chat.history import History, Recent, Wanted
from core.chat.ids import IdFormat
from core.chat.names import Names
from core.errors import Blocked, UserError
from core.health import Finding, Findings
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.settings import Setting
from core.store import state
from core.store.db import Tx
from core.tools.registry import Registry
from core.types.clock import ClockStep


def _intro() -> str:
    how = "If you have no app yet, this link creates one. Then install it in your workspace."
    return f"{how}\n\n{manifest.link()}\n"


def _interview(ask: Ask) -> Answers:
    print(WHERE_TO_GET[BOT_TOKEN])
    answers = ask(BOT_TOKEN, "Bot token")
    if not any(answers.values()):
        return answers | {APP_TOKEN.name: ""}
    print(WHERE_TO_GET[APP_TOKEN])
    return answers | ask(APP_TOKEN, "App token")


async def _diagnose(rt: Runtime) -> Findings:
    yield Finding("ok", "Slack", f"@{await slack.check(rt)}, with both tokens")
    from bot.slack import diagnosis

    yield await diagnosis.bot_scopes(rt)
    yield await diagnosis.user_token(rt)


async def _reach(rt: Runtime, address: Address) -> None:
    from bot.slack import diagnosis

    await diagnosis.reach(rt, address)


PLATFORM = Platform(
    name="slack",
    ids=IdFormat(
        r"[UW][A-Z0-9]+",
        "U1001",
        r"[CDGUW][A-Z0-9]+(/[\d.]+)?",
        "C123",
        str.upper,
        threaded=True,
        direct="D",
    ),
    tokens=(BOT_TOKEN, APP_TOKEN),
    api_url=API_URL,
    connect=slack.connect,
    interview=_interview,
    intro=_intro,
    check_main=slack.check_bot_token,
    check=slack.check,
    diagnose=_diagnose,
    reach=_reach,
    command_prefix="!",
    help_note="In Slack, write !name. Outside threads, this app's slash command works too.",
    for_approvals=True,
    cursors=(READ_UNTIL,),
    rank=2,
)


def install(rt: Runtime) -> None:
    rt.settings.declare(*PLATFORM.settings, USER_TOKEN)
    rt.shared(Registry).need("slack", partial(_lacking, rt, BOT_TOKEN))
    rt.shared(Registry).need("slack_user", partial(_lacking, rt, USER_TOKEN))
    tools = [*messages.TOOLS, *directory.TOOLS, *posting.TOOLS]
    rt.shared(Registry).add("slack", "read, search and post in Slack", tools)
    rt.shared(Hooks).clock_steps.append(_follow_clock)
    rt.shared(Names).directories[PLATFORM.name] = partial(_find, rt)
    rt.shared(Names).bot_checks[PLATFORM.name] = partial(_is_bot, rt)
    rt.shared(History).sources[PLATFORM.name] = partial(_recent, rt)


async def _find(rt: Runtime, name: str) -> Named:
    if not rt.settings[BOT_TOKEN]:
        raise UserError(f"Slack is not set up, so {name[:60]} cannot be looked up there.")
    from bot.slack import lookup

    return await lookup.find(rt, name)


async def _is_bot(rt: Runtime, user: str) -> bool:
    if not rt.settings[BOT_TOKEN]:
        return False
    from bot.slack import lookup

    return await lookup.is_bot(rt, user)


async def _recent(rt: Runtime, wanted: Wanted) -> Recent:
    if lacking := _lacking(rt, BOT_TOKEN):
        raise Blocked(lacking)
    from bot.slack.tools import recent

    return await recent.read(rt, wanted)


def _follow_clock(tx: Tx, step: ClockStep) -> None:
    if read_until := state.get(tx, READ_UNTIL):
        state.put(tx, READ_UNTIL, read_until := step.cursor(read_until))
        if state.get(tx, FIRST_CONNECTED, 0) > read_until:
            state.put(tx, FIRST_CONNECTED, read_until)


def _lacking(rt: Runtime, token: Setting[str]) -> str | None:
    return None if rt.settings[token] else f"{token.name} is not set. {WHERE_TO_GET[token]}"
