"""What `sayso doctor --live` adds: real requests, a real card, and a report without secrets."""

import re
from pathlib import Path
from urllib.parse import unquote

from bot.health import version
from bot.platform import Platform
from bot.platforms import PLATFORMS
from core.chat import people
from core.chat.address import Address
from core.chat.channel import DeliveryError
from core.chat.posts import Button, code, say, title
from core.errors import UserError
from core.gate import routes
from core.health import Finding, Findings
from core.models import client, live_checks, prices, spend
from core.runtime import Runtime
from core.secrets import MASK, MIN_LENGTH
from core.settings import Settings

TEST = "A test from sayso doctor"
_LOGIN, _QUERY = r"(?<=://)[^/\s]+(?=@)", r"(?<=[?&])[\w.-]+=([^&#\s]+)"
# What a provider quotes of a key or an account, and a chat or a Slack user as doctor writes them.
_PRIVATE = re.compile(
    rf"{_LOGIN}|{_QUERY}|\b(?:sk|gsk|xai|org|proj|xox\w|xapp)[-_][\w*.-]{{8,}}"
    rf"|\b(?:{'|'.join(PLATFORMS)}):[\w/.-]+|“[^”]*”(?= \(\w+:)|(?<=reads as )“[^”]*”"
)


async def plan(names: list[str], rt: Runtime) -> Findings:
    """Say what runs the checks, and what they may cost, before anything is spent."""
    yield Finding("ok", "Sayso", version.in_full())
    usual = most = 0.0
    for name in names:
        listing = await prices.listing(rt, name, client.choose(rt, name).url)
        usual += listing.charge(live_checks.USUAL) or 0
        most += listing.charge(live_checks.MOST) or 0
    tokens = spend.show("tokens", live_checks.USUAL.tokens * len(names))
    cost = f"{spend.show('usd', usual)}, and may spend up to {spend.show('usd', most)}"
    about = f"These checks usually take {tokens} and {cost}. That counts against the caps."
    yield Finding("ok", "Cost", about)


async def model(name: str, rt: Runtime) -> Findings:
    chosen = client.choose(rt, name)
    checks = live_checks.Checks(rt, chosen, await prices.listing(rt, name, chosen.url))
    async for finding in checks.run():
        yield finding
    if caution := await prices.caution(rt, name, chosen.url):
        yield Finding("warning", f"Price of {name}", caution)
    yield Finding("ok", f"Cost of {name}", spend.show("usd", checks.usd))


async def card(platform: Platform, rt: Runtime) -> Findings:
    """Send a card to an owner and edit it. Nothing listens, so a running bot misses no message."""
    name, owners = f"{platform.title} card", await rt.store.run_light(people.owners, rt.settings)
    chats = [Address.parse(str(chat)) for chat in (*owners, *rt.settings[routes.CHATS])]
    if not (address := next((chat for chat in chats if chat.channel == platform.name), None)):
        yield Finding(
            "skipped", name, "It has no owner yet to send one to. Pair with the bot first."
        )
        return
    if not (channel := platform.connect(rt)):
        raise UserError("Its tokens are not all set. Run `sayso setup`.")
    rt.cleanup.push_async_callback(channel.close)
    button = Button(label="Nothing to press", command="", data="0:doctor", style="good")
    sent = say(title(TEST), code("It is edited in a moment.")).but(buttons=((button,),))
    edited, step = say(title(TEST), "This card was sent and edited. You can delete it."), "Sending"
    try:
        ref = await channel.send(address, channel.render(sent)[0])
        step = "Editing"
        await channel.edit(address, ref, channel.render(edited)[0])
    except DeliveryError as error:
        fix = "Check that the owner has written to the bot, and has not blocked it."
        cause = str(error).replace(address.chat, MASK).rstrip(".")
        raise UserError(f"{step} it failed: {cause}. {fix * (step == 'Sending')}") from None
    yield Finding("ok", name, "It was sent and edited.")


def shareable(settings: Settings, text: str) -> str:
    """Take out what the usual masking leaves: logins in addresses, ids, and the user's name."""
    addresses = " ".join(value for value in settings.values.values() if "://" in value)
    words = [login.split(":", 1)[-1] for login in re.findall(_LOGIN, addresses)]
    words += [value for value in re.findall(_QUERY, addresses) if len(value) >= MIN_LENGTH]
    for setting in (people.OWNERS, routes.CHATS):
        words += re.findall(r"[A-Z]*\d\w*|[A-Z]{9,}", settings.values.get(setting.name, ""))
    text = _PRIVATE.sub(MASK, text)
    for word in [word for word in (*words, *map(unquote, words)) if len(word) > 3]:
        text = re.sub(rf"(?<!\w){re.escape(word)}(?!\w)", MASK, text)
    return text.replace(f"{Path.home()}/", "~/")
