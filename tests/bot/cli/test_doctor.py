import json
import shutil
import sys
import time
from types import SimpleNamespace

import pytest
from aiohttp import web

from bot.app import App
from bot.cli import live
from bot.health import checks
from bot.slack.settings import USER_SCOPES
from core.chat import chats
from core.chat.address import Address
from core.errors import UserError
from core.gate import routes
from core.runtime import Runtime
from core.settings import Settings
from tests.standins import slack, telegram
from tests.standins.server import Server


async def test_doctor_passes_what_works(shell):
    shell.slack.app.user_scopes = list(USER_SCOPES)
    ran = await shell.sayso("doctor", SLACK_USER_TOKEN=slack.USER_TOKEN)
    assert ran.status == 0, ran.out
    passed = {line[2:].partition(": ")[0] for line in ran.out.splitlines() if line[:1] == "✓"}
    assert passed >= {"Settings", "Telegram", "Telegram privacy mode", "Slack", "Slack scopes"}
    assert passed >= {"Model openai-compatible:stand-in", "Clock", "Database", "Owners"}
    assert "✓ Slack user token: It reads as “standin”." in ran.out
    assert "Sandbox: " in ran.out and "Disk: " in ran.out and "\nNo problems" in ran.out
    assert len(shell.model.requests) == 1 and not shell.telegram.bot_messages()


async def test_doctor_names_each_fix_even_with_invalid_settings(shell):
    shell.slack.app.scopes.remove("files:read")
    shell.model.fail_next(401)
    shell.telegram._methods["getMe"] = lambda params: telegram.BOT
    dying = {"command": sys.executable, "args": ["-c", "exit('No licence')"]}
    (shell.home / "mcp.json").write_text(json.dumps({"mcpServers": {"notes": dying}}))
    wrong = {"SAYSO_TIMEZONE": "Mars", "SAYSO_DROPPED": "1", "SLACK_USER_TOKEN": "xoxp-revoked"}
    ran = await shell.sayso("doctor", "--json", **wrong)
    shell.slack.refusals.clear()
    found = {(row["state"], row["check"]): row["detail"] for row in json.loads(ran.out)}
    assert ran.status == 1
    assert "Example: SAYSO_TIMEZONE=" in found["failed", "Settings"]
    assert "SAYSO_DROPPED is not a setting" in found["warning", "Settings"]
    assert "/setprivacy" in found["warning", "Telegram privacy mode"]
    assert "lacks files:read. Add that" in found["failed", "Slack scopes"]
    assert "Slack rejected SLACK_USER_TOKEN" in found["failed", "Slack user token"]
    assert "Check OPENAI_API_KEY" in found["failed", "Model openai-compatible:stand-in"]
    assert "No licence" in found["failed", "MCP server notes"]


async def test_doctor_goes_on_past_refused_tokens_a_missing_key_and_a_damaged_database(shell):
    (shell.home / "sayso.db").write_bytes(b"not a database " * 100)
    wrong = {"TELEGRAM_BOT_TOKEN": "1:revoked-token", "SLACK_APP_TOKEN": "xapp-revoked-token"}
    ran = await shell.sayso("doctor", SAYSO_MODEL="anthropic:x", **wrong)
    shell.telegram.refusals.clear()
    shell.slack.refusals.clear()
    for line in (
        "needs ANTHROPIC_API_KEY",
        "✗ Telegram: Telegram rejects TELEGRAM_BOT_TOKEN. Send /token",
        "✗ Slack: Slack rejected SLACK_APP_TOKEN",
        "- Model: Its settings have to be mended first.",
        "is damaged",
        "\n4 problems",
    ):
        assert line in ran.out
    assert ran.status == 1 and "revoked-token" not in ran.out


class Late(Server):
    def _routes(self):
        async def answer(request):
            date = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(time.time() - 630))
            return web.Response(headers={"Date": date})

        return [web.head("/", answer)]


async def test_a_wrong_clock_and_a_full_disk_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=50 * 2**20))
    async with Late() as platform:
        values = {"TELEGRAM_BOT_TOKEN": telegram.TOKEN, "TELEGRAM_API_URL": platform.url}
        rt = Runtime(Settings(values | {"SAYSO_HOME": str(tmp_path / "not yet")}))
        with pytest.raises(UserError, match=r"It is 10m \d+s ahead of .*timedatectl"):
            await anext(checks.clock(rt))
        [disk] = [finding async for finding in checks.disk(rt)]
        await rt.close()
    assert disk.state == "failed" and disk.detail.startswith("Only 50 MB free.")


async def test_doctor_finds_the_chats_that_get_no_cards_and_tries_the_user_token(shell):
    shell.slack.directory.add_channel("C2", "left", is_member=False)
    shell.slack.directory.add_channel("C3", "old", is_archived=True)
    shell.slack.app.user_scopes = [scope for scope in USER_SCOPES if scope != "search:read"]
    shell.telegram.migrate(-1, -1001, announce=False)
    shell.telegram.kick_bot(-2)
    shell.telegram.add_chat(-3).bot_member = {"status": "restricted", "can_send_messages": False}
    shell.telegram.add_chat(-4).bot_member = {"status": "left"}
    async with App(Settings(shell.env)).opened() as rt:
        route = routes.Route(pattern="*", chat=Address.parse("slack:C2"), source="groups")
        await rt.store.run(routes.save, [route])
        await rt.store.run(lambda tx: chats.change(tx, route.chat, title="#left"))
    fine = ["slack:C1", "slack:U1001", "telegram:1001", "telegram:-1"]
    wrong = {"slack:C3": "the channel is archived", "telegram:-2": "the bot was removed"}
    wrong |= {"telegram:-3": "the bot is not allowed", "telegram:-4": "the bot is not in that"}
    wrong |= {"telegram:-5": "Telegram knows no such chat"}
    env = {"SAYSO_APPROVAL_CHATS": ",".join([*fine, *wrong]), "SLACK_USER_TOKEN": slack.USER_TOKEN}
    ran = await shell.sayso("doctor", **env)
    shell.telegram.refusals.clear()
    for line in (
        *(f"✓ Approval chat: The bot is in {chat}." for chat in fine),
        *(f"✗ Approval chat: {chat} gets no cards: {why}" for chat, why in wrong.items()),
        "✗ Route chat: “#left” (slack:C2) gets no cards: the bot is not in that channel",
        "! Slack user token: It lacks the user scope search:read,",
        "\n6 problems",
    ):
        assert line in ran.out
    assert not shell.telegram.bot_messages() and not shell.slack.bot_messages()
    assert "left" not in live.shareable(Settings({}), ran.out)


async def test_doctor_resolves_the_other_models_and_finds_a_price_for_none(shell):
    (shell.home / "sayso.db").write_bytes(b"not a database " * 100)
    ran = await shell.sayso(
        *("doctor", "--live"),
        SAYSO_TRANSCRIPTION_MODEL="grok:whisper-large-v3",
        SAYSO_SPEECH_MODEL="kokoro:kokoro",
        SAYSO_IMAGE_MODEL="openai-compatible:flux",
        SAYSO_MODEL_PRICES="standin=3/4,Flux=1/2",
    )
    for line in (
        "✗ Transcription model: SAYSO_TRANSCRIPTION_MODEL: 'grok' is not a provider",
        "✗ Speech model: SAYSO_SPEECH_MODEL: 'kokoro' is not a provider",
        "✓ Image model: openai-compatible:flux",
        "! Prices: SAYSO_MODEL_PRICES has a price for standin,",
        "- Model openai-compatible:stand-in: The database has to be mended first",
    ):
        assert line in ran.out
    assert ran.out.count("Prices:") == 1
    with pytest.raises(UserError, match=r"^SAYSO_EMBEDDINGS: 'opnai' is not a provider"):
        App(Settings({"SAYSO_EMBEDDINGS": "opnai:small"}))
