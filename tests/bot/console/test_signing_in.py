"""Only an owner gets in, only from the console's own pages, and only until that is revoked."""

import asyncio
import re

from bot.console.pages import common
from bot.console.server import PAGES
from core.chat import people
from core.gate import overrides
from core.operations import console as operations
from core.store import state
from core.store.backend import locate
from core.store.store import Store
from tests.bot.console.visitors import CODE, HOSTILE
from tests.world import MEMBER, OWNER, PATIENCE


async def link(world, owner=""):
    local = await world.rt.store.run(people.find, world.rt.settings, people.LOCAL)
    url, _ = await world.rt.store.run(operations.link, world.rt, local, owner)
    return url.removeprefix(world.console_url)


async def test_a_visitor_reaches_no_route_and_causes_no_message(world, visit):
    stranger = await visit(world, None)
    for routes in (module.routes for module in PAGES):
        for path in routes.pages:
            page = await stranger.get(re.sub("{[^/]*}", "1", path))
            assert page.status == 401 and CODE.search(page.text), path
        for path in routes.actions:
            async with stranger.http.post(re.sub("{[^/]*}", "1", path)) as response:
                assert response.status == 401, path
                assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    await world.settled()
    assert not world.telegram.bot_messages()

    code = CODE.search(page.text)[1]
    assert "Only an owner" in await world.ask(f"/console {code}", MEMBER)
    assert "No browser shows" in await world.ask("/console BBBB-BBBB")
    [planted] = stranger.http.cookie_jar
    assert planted["httponly"] and planted["samesite"] == "Strict"
    assert "Signed in" in await world.ask(f"/console {code.lower().replace('-', ' ')}.")
    assert "No browser shows" in await world.ask(f"/console {code}")
    assert (await stranger.get("/")).status == 200

    thief = await visit(world, None)
    for name in (planted.key, planted.key.replace("visitor", "session")):
        assert (await thief.get("/", cookies={name: planted.value})).status == 401
    stored = b"".join(file.read_bytes() for file in world.home.glob("sayso.db*"))
    assert not any(cookie.value.encode() in stored for cookie in stranger.http.cookie_jar)
    for _ in range(20):
        thief.http.cookie_jar.clear()
        last = await thief.get("/")
    assert last.status == 429 and (await stranger.get("/")).status == 200


async def test_a_link_works_once_and_briefly(world, visit):
    first, second = await visit(world, None), await visit(world, None)
    used, late = await link(world), await link(world)
    assert (await first.get(used)).status == 200
    assert "has been used" in (await second.get(used)).text
    await world.skip(301)
    assert (await second.get(late)).status == 403
    await world.restart()
    assert (await first.get("/")).status == 200
    await world.skip(15 * 24 * 3600)
    assert (await first.get("/")).status == 401


async def test_another_site_or_host_name_gets_nothing(start_console, visit):
    world = await start_console(SAYSO_CONSOLE_URL="https://Sayso.example.com/")
    console = await visit(world)
    csrf = (await console.get("/")).tree.cssselect("meta[name=csrf]")[0].get("content")

    async def sent(csrf=csrf, back="/", **headers):
        data = {"command": "status", "csrf": csrf, "back": back}
        options = {"data": data, "headers": headers, "allow_redirects": False}
        async with console.http.post("/command", **options) as response:
            return response.headers.get("Location", response.status)

    assert await sent(Origin=world.console_url) == "/"
    assert await sent(Origin="https://sayso.example.com", back="/tools?q=a") == "/tools?q=a"
    assert {await sent(back=to) for to in ("//evil.example", "/\\evil.example", "http://a")} == {
        "/"
    }
    for origin in (
        "null",
        "http://127.0.0.1:1",
        "http://sayso.example.com",
        "https://evil.example",
    ):
        assert await sent(Origin=origin) == 403
    assert await sent(**{"Sec-Fetch-Site": "same-site"}) == 403
    assert await sent(csrf="") == await sent(csrf="é" * 64) == 403
    assert await sent(Host="evil.example") == await sent(Host="localhost.evil.example:80") == 421
    assert await sent(back="x" * 1_100_000) == 413
    async with console.http.get("/", headers={"Host": "sayso.example.com"}) as response:
        assert re.match("__Host-.*; Secure", response.headers["Set-Cookie"])


async def test_revoking_or_removing_an_owner_ends_a_session_at_once(world, visit, console):
    await world.say(f"/people owner telegram:{MEMBER} confirm")
    theirs = await visit(world, MEMBER)
    assert "console:" not in await world.ask("/people")
    await world.say(f"/people remove telegram:{MEMBER} confirm")
    await world.restart(SAYSO_MEMBERS="")
    await world.say(f"/people remove telegram:{MEMBER} confirm")
    await world.say(f"/people owner telegram:{MEMBER} confirm")
    assert (await theirs.get("/")).status == 401

    async with console.http.get("/events") as stream:
        [listing] = await world.say("/console")
        [revoke] = listing.buttons
        await world.press(listing, revoke.label)
        assert (await asyncio.wait_for(stream.read(), 30)).endswith(b"data: ended\n\n")
    assert (await console.get("/")).status == 401
    await console.sign_in(OWNER)
    assert (await console.press("/", "Sign out")).status == 401


async def test_an_open_page_is_told_of_any_write_and_is_otherwise_left_alone(
    world, console, monkeypatch
):
    async def hears(stream, *lines):
        return [(await stream.content.readuntil(b"\n\n")).strip() for _ in lines] == list(lines)

    async def until(stream, line):
        while not await hears(stream, line):
            pass

    for name in ("QUIET_SECONDS", "PAUSE_SECONDS"):
        monkeypatch.setattr(common, name, 0.01)
    monkeypatch.setattr(common, "MAX_AGE", 3600)
    other, changed = Store(locate(world.rt.settings), world.rt.settings.secrets), b"data: changed"
    async with asyncio.timeout(PATIENCE), console.http.get("/events?page=/") as home:
        for number, store in enumerate((world.rt.store, other)):
            while not await hears(home, *[b":"] * 5):
                pass
            await store.run(state.put, "test", number + 1)
            await until(home, changed)
        async with console.http.get("/events?page=/settings/log") as log:
            assert await hears(log, *[changed] * 5)
    await other.close()


async def test_a_browser_sees_a_card_come_and_go_and_is_signed_out_when_revoked(world, browser):
    card = await world.card("write_file", path="note.txt", content=HOSTILE)
    await browser.sees("onerror=alert(1)")
    await browser.look("card")
    await browser.page.get_by_role("button", name="Approve", exact=True).press("Enter")
    await browser.sees("Approved")
    await world.settled()
    assert (world.workspace / "note.txt").read_text() == HOSTILE and "in Console" in card.text
    await world.say("/console revoke all")
    await browser.sees("Send this to your bot")
    await world.say(f"/{CODE.search(await browser.page.inner_text('main'))[0]}")
    await browser.page.get_by_role("button", name="Sign out").wait_for()


async def test_a_change_that_widens_waits_for_a_confirmation_in_chat(world, console):
    async def send(command):
        return (await console.press_command(command)).outcome

    assert "until you confirm it in Telegram" in await send("tools bash approve")
    assert "Approve this in Telegram" in (page := await console.get("/")).text
    assert "Approve this in Telegram" in await send(re.search(r"/(approve \w+)", page.text)[1])
    assert not await world.rt.store.run(overrides.load)
    await world.restart()
    shown, _ = await console.confirm()
    assert shown.startswith("Set bash to Approve")
    assert await world.rt.store.run(overrides.load) == {"bash": "approve"}
