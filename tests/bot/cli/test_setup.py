import json
from urllib.parse import parse_qs, urlsplit

import yaml

from core.files import envfile
from core.models import providers
from core.settings import Settings
from tests.standins import claude
from tests.standins.slack_app import MANIFEST

KEPT = ("SAYSO_HOME", "TELEGRAM_API_URL", "SLACK_API_URL")


async def test_setup_checks_and_saves_each_answer_and_keeps_them_next_time(shell):
    given, file = shell.env, shell.home / ".env"
    shell.env = {name: given[name] for name in KEPT}
    file.write_text("# Mine\nSAYSO_TIMEZONE=Nowhere # at home\nSAYSO_MAX_STEPS=7\n")
    answers = [
        *["", "Asia/Tokyo"],
        *["6", "stand-in", given["OPENAI_BASE_URL"], given["OPENAI_API_KEY"]],
        *["123:wrong-token", "y", given["TELEGRAM_BOT_TOKEN"]],
        *[given["SLACK_APP_TOKEN"], "y", "xoxb-revoked", "y"],
        *[given["SLACK_BOT_TOKEN"], given["SLACK_APP_TOKEN"]],
        *["@me", given["SAYSO_OWNERS"], "", "y", "0"],
    ]
    ran = await shell.sayso("setup", typed="\n".join(answers) + "\n")
    shell.telegram.refusals.clear()
    shell.slack.refusals.clear()
    assert ran.status == 0, ran
    assert ran.out.count("✓ Connected") == 3 and ran.out.count("✗") == 5
    assert "Everyone in such a chat sees the previews" in ran.out and "! At $0" in ran.out
    [link] = [word for word in ran.out.split() if word.startswith("https://api.slack.com/apps?")]
    query = {name: value for name, [value] in parse_qs(urlsplit(link).query).items()}
    assert query.pop("new_app") == "1"
    assert json.loads(query["manifest_json"]) == yaml.safe_load(MANIFEST.read_text())
    not_asked = (*KEPT, "SAYSO_MEMBERS", "SAYSO_MESSAGES_PER_MINUTE")
    saved = {name: value for name, value in given.items() if name not in not_asked}
    assert envfile.read(file) == saved | {
        "SAYSO_TIMEZONE": "Asia/Tokyo",
        "SAYSO_MAX_STEPS": "7",
        "SAYSO_DAILY_USD": "0",
        "SAYSO_APPROVAL_CHATS": "slack:U1001",
    }
    text = file.read_text()
    assert text.startswith("# Mine\nSAYSO_TIMEZONE=Asia/Tokyo # at home\n")
    assert file.stat().st_mode & 0o777 == 0o600

    again = await shell.sayso("setup", typed="\n" * 11)
    assert again.status == 0 and file.read_text() == text
    secrets = [value for name, value in saved.items() if name.endswith(("KEY", "TOKEN"))]
    assert not [secret for secret in secrets if secret in ran.out + again.out]

    edit = await shell.sayso("ask", '/run write_file {"path": "deep/a.txt", "content": "A"}')
    assert edit.status == 0 and (shell.workspace / "deep/a.txt").read_text() == "A"


async def test_setup_saves_no_key_that_failed_and_says_what_hides_a_value(shell):
    url = shell.env["OPENAI_BASE_URL"]
    shell.env = {"SAYSO_HOME": str(shell.home), "SAYSO_TIMEZONE": "UTC"}
    shell.model.fail_next(401)
    answers = ["Asia/Tokyo", "6", "m", url, "sk-refused-key", "n", "n"]
    ran = await shell.sayso("setup", typed="\n".join(answers) + "\n")
    assert ran.status == 1  # The input ends early, and what was answered stays.
    assert "SAYSO_TIMEZONE is also set in the environment" in ran.out
    assert envfile.read(shell.home / ".env") == {"SAYSO_TIMEZONE": "Asia/Tokyo"}


async def test_setup_lists_the_models_of_a_server_with_a_name_of_its_own(shell):
    url = shell.env["OPENAI_BASE_URL"]
    shell.env = {"SAYSO_HOME": str(shell.home)}
    shell.model.names = [*(f"big-{n}" for n in range(1, 300)), "embed-1"]
    answers = [
        "UTC",
        "grok",
        "other",
        "office",
        "?",
        url,
        "office-key-0000",
        "big 27",
        "999",
        "270",
    ]
    ran = await shell.sayso("setup", typed="\n".join(answers) + "\n")
    assert "type other first" in ran.out
    assert "Did you mean groq" in ran.out and "299 chat models" in ran.out
    assert "[270] big-270: price unknown, counted as free" in ran.out and "big-11:" not in ran.out
    assert envfile.read(shell.home / ".env") == {
        "SAYSO_TIMEZONE": "UTC",
        "SAYSO_MODEL": "office:big-270",
        "OFFICE_BASE_URL": url,
        "OFFICE_API_KEY": "office-key-0000",
    }


async def test_setup_offers_a_compatible_server_no_key_of_openais(shell):
    url, file = shell.env["OPENAI_BASE_URL"], shell.home / ".env"
    shell.env = {"SAYSO_HOME": str(shell.home)}
    file.write_text("SAYSO_MODEL=openai:gpt-5\nOPENAI_API_KEY=sk-openais-own\n")
    ran = await shell.sayso("setup", typed=f"UTC\n6\nstand-in\n{url}\n\n")
    assert "✓ Connected" in ran.out and "the saved one" not in ran.out
    assert providers.resolve(Settings(envfile.read(file)), "openai-compatible:m").key == ""


def test_a_change_to_openai_leaves_the_saved_key_with_its_server():
    saved = {"SAYSO_MODEL": "openai-compatible:m", "OPENAI_BASE_URL": "http://own.test/v1"}
    saved["OPENAI_API_KEY"] = "own-key"
    _, moved = providers.keeping_keys_apart(Settings(saved), providers.OPENAI)
    settings = Settings(saved | moved | {"SAYSO_MODEL": "openai:m"})
    assert [(m.url, m.key) for m in providers.usable(settings)] == [
        ("http://own.test/v1", "own-key")
    ]


async def test_setup_and_doctor_name_an_unknown_price_and_setup_asks_what_a_day_may_cost(
    shell, monkeypatch
):
    monkeypatch.setitem(claude.MODELS, "claude-sonnet-99", claude.MODELS["claude-sonnet-5-5"])
    async with claude.Claude(lambda body: "OK") as server:
        shell.env = {"SAYSO_HOME": str(shell.home), "ANTHROPIC_BASE_URL": server.url}
        model = ["anthropic", "claude-sonnet-99", "sk-ant-stand-in"]
        answers = ["UTC", *model, "", "", "n", "lots", "$4.50"]
        ran = await shell.sayso("setup", typed="\n".join(answers) + "\n")
        assert ran.status == 0 and "✗ SAYSO_DAILY_USD is wrong" in ran.out, ran
        assert envfile.read(shell.home / ".env")["SAYSO_DAILY_USD"] == "$4.50"
        for out in (ran.out, (await shell.sayso("doctor")).out):
            assert "The price of anthropic:claude-sonnet-99 is unknown" in out
