"""Secrets stay out of an import's plan, and out of what models will read."""

import json

import pytest

from core.formats.masking import prose_without_secrets, without_secrets
from tests.bot.cli.test_import import contents, sayso, user

__all__ = ["user"]


def test_persona_and_memory_are_stored_without_their_secrets(user):
    (old := user / ".hermes/memories").mkdir(parents=True)
    text = "Use invented-hass, invented-db or invented-sql for lights.\n"
    text += "Router password: invented/9\nTurkey: Ankara"
    (old.parent / "config.yaml").write_text("timezone: UTC")
    variables = "HASS_TOKEN=invented-hass\nDB_PASS=invented-db\nMYSQL_PWD=invented-sql\n"
    (old.parent / ".env").write_text(f"{variables}PWD=Turkey: Ankara\nBYPASS=Turkey: Ankara")
    (old.parent / "SOUL.md").write_text(text)
    (old / "MEMORY.md").write_text(text.replace("lights", "blinds"))

    said = sayso("import hermes --owner telegram:1001", "y\n")

    assert "Secrets in SOUL.md" in said and "Secrets in the facts" in said
    stored = b"".join(contents(user / ".sayso").values())
    assert b"[secret] for lights" in stored and b"[secret] for blinds" in stored
    assert b"invented" not in stored and b"Turkey: Ankara" in stored


def test_mcp_import_prints_no_password_and_stores_them_all(user):
    args = ["-e", "DB_PASS=invented", "-u", "me:invented", "-p", "invented"]
    args += ["--config", '{"apiKey":"invented"}']
    servers = {
        "db": {"command": "db", "args": args, "env": {"MYSQL_PWD": "invented", "A": "invented"}},
        "web": {"url": "https://crm.example/mcp", "headers": {"X-Id": "invented"}},
    }
    (user / "other.json").write_text(json.dumps({"mcpServers": servers}))
    assert "me:[secret]" in sayso("mcp import other.json")
    assert (user / ".sayso/mcp.json").read_text().count("invented") == 7


@pytest.mark.parametrize(
    "command",
    [
        "docker run -p 80:80 -u 1000:1000 -e DB_PASS=% img",
        "mkdir -p out; curl -u me:% https://a.example",
        'db --config {"apiKey":"%"}',
        "MYSQL_PWD=%; db -p % -p% --password '%'",
    ],
)
def test_only_the_password_in_a_command_is_hidden(command):
    assert without_secrets(command.replace("%", "Tr0ub/4@dor")) == command.replace("%", "[secret]")


def test_prose_keeps_its_links_and_labels():
    kept = "Secretary: Ann. Key: C. https://a.example/a-long-story-of-the-year-2024?page=2 "
    masked = prose_without_secrets(f"{kept}**Password:** a/b DB_PASS=c")
    assert masked == f"{kept}**Password:** [secret] DB_PASS=[secret]"
