"""Homes of other bots, with invented values. Each secret has the word `invented` in it."""

import json
import sqlite3
from datetime import UTC, datetime

from tests.world import MEMBER, OWNER

ME, THEM = str(OWNER), str(MEMBER)
LATER = f"{datetime.now(UTC).year + 2}-03-01T09:00:00"
TOKEN = "7000000001:AAE-invented-telegram-token-for-tests00"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def skill(name, body="Do it."):
    return f"---\nname: {name}\ndescription: About {name}\n---\n{body}\n"


def claw_job(name, schedule, payload=None, **more):
    payload = payload or {"kind": "agentTurn", "message": "Say hello."}
    return {"id": name + str(more), "name": name, "schedule": schedule, "payload": payload, **more}


CLAW_CONFIG = f"""// JSON5
{{
  agents: {{defaults: {{
    userTimezone: 'Europe/Lisbon', models: {{'lan/qwen3-8b': {{alias: 'Local'}}}},
    model: {{primary: 'anthropic/claude-sonnet-5-5', fallbacks: ['local', 'openai-codex/gpt-5']}},
  }}}},
  models: {{providers: {{lan: {{baseUrl: 'http://127.0.0.1:8080/v1', apiKey: '${{LAN}}'}}}}}},
  commands: {{ownerAllowFrom: ['telegram:{ME}', '*']}},
  channels: {{
    telegram: {{botToken: {{source: 'store', id: 'TG'}}, allowFrom: ['tg:{THEM}', '@old', '*']}},
    slack: {{botToken: 'xoxb-invented-1', appToken: {{source: 'exec', id: 'x'}},
            allowFrom: ['walter']}},
  }},
  mcp: {{$include: './mcp.json5'}},
}}"""
CLAW_SERVERS = """{servers: {
  db: {command: 'db', args: ['--api-key', 'invented-1',
       'pg://me:invented-2@db/x', 'KEY=invented-3']},
  crm: {url: 'https://crm.example/mcp?k=invented-4', headers: {Authorization: 'Bearer ${CRM}'},
        requestTimeoutMs: 20000, toolFilter: {exclude: ['delete_*']}},
  odd: {args: 5},
}}"""
CLAW_JOBS = [
    claw_job(
        "Brief",
        {"kind": "cron", "expr": "0 30 7 * * 1-5", "tz": "Asia/Tokyo"},
        {"kind": "agentTurn", "message": "News, or NO_REPLY", "toolsAllow": ["web_fetch", "tts"]},
        delivery={"channel": "telegram", "to": "-1005:topic:42"},
    ),
    claw_job("Brief", {"kind": "every", "everyMs": 21_600_000, "anchorMs": 1_700_000_000_000}),
    claw_job(
        "Disk",
        {"kind": "at", "at": LATER},
        {"kind": "command", "argv": ["df", "a b"]},
    ),
    claw_job("Past", {"kind": "at", "at": "2020-03-01T09:00:00Z"}),
    claw_job("Build", {"kind": "on-exit"}),
    claw_job("Odd", {"kind": "every", "everyMs": "soon"}),
    claw_job("Own", {"kind": "every", "everyMs": 60_000}, declarationKey="heartbeat:main"),
]
CLAW_KEYS = {
    "anthropic:default": {"type": "api_key", "provider": "anthropic", "key": "sk-ant-invented-1"},
    "openai-codex:me": {"type": "oauth", "provider": "openai-codex", "access": "invented-5"},
}


def openclaw(user):
    """Make the home, and return its database, whose rows are still in the log while it is open."""
    folder = write(
        user / ".openclaw",
        {
            "openclaw.json": CLAW_CONFIG,
            "mcp.json5": CLAW_SERVERS,
            ".env": "CRM=invented-crm-1\nnot a line invented-6\nLAN=invented-lan-1\n",
            "state/.keep": "",
            "workspace/SOUL.md": "# Soul\n\nBe dry.\nThe NAS password: invented-7\n",
            "workspace/AGENTS.md": "Think twice. " * 400,
            "workspace/MEMORY.md": "# Memory\n## People\n- Rui likes\n  nuts.\n- Ana sings.",
            "workspace/memory/2026-09-20.md": "Booked the ferry.",
            "workspace/skills/review/SKILL.md": skill("review", "The first."),
            "workspace/skills/review/scripts/x.sh": "true",
            "skills/review/SKILL.md": skill("review", "The second."),
            "skills/broken/SKILL.md": "",
        },
    )
    (folder / "workspace/skills/review/keys").symlink_to(folder / ".env")
    database = sqlite3.connect(folder / "state/openclaw.sqlite")
    database.execute("pragma journal_mode=wal")
    for table, rows in {
        "cron_jobs(name, job_json)": [
            ("Cut", '{"a'),
            *((j["name"], json.dumps(j)) for j in CLAW_JOBS),
        ],
        "channel_pairing_allow_entries(channel_key, entry)": [("telegram", "7003")],
        "config_machine_state(state_key, value_json)": [
            ("authProfiles.store", json.dumps({"profiles": CLAW_KEYS}))
        ],
        "secret_store_entries(scope_kind, name, value)": [("team", "TG", TOKEN)],
    }.items():
        database.execute(f"create table {table}")
        database.executemany(f"insert into {table} values ({','.join('?' * len(rows[0]))})", rows)
    database.commit()
    return database


def clawdbot(user):
    config = {
        "agents": {"list": [{"id": "home", "default": True}], "defaults": {"model": "google/g-3"}},
        "channels": {"telegram": {"accounts": {"a": {"tokenFile": "~/token"}}}},
    }
    write(user, {"token": f"{TOKEN}\n", "clawd/HEARTBEAT.md": "- Is there mail?"})
    write(
        user / ".clawdbot",
        {
            "clawdbot.json": config,
            "agents/home/agent/auth-profiles.json": {"google": {"apiKey": "AIza-invented-1"}},
            "credentials/telegram-a-allowFrom.json": [ME, THEM],
            "cron/jobs.json": {"jobs": CLAW_JOBS[:1]},
        },
    )


def hermes(user):
    daily, theirs = {"kind": "cron", "expr": "0 7 * * *"}, {"platform": "telegram", "user_id": THEM}
    jobs = [
        {
            "id": "1",
            "name": "Review",
            "prompt": "Or [SILENT].",
            "skills": ["mine"],
            "schedule": daily,
            "deliver": "discord:5,slack",
        },
        {"id": "2", "name": "Disk", "script": "d.sh", "no_agent": True, "schedule": daily},
        {
            "id": "3",
            "name": "Theirs",
            "prompt": "Hi",
            "schedule": daily,
            "origin": theirs,
            "enabled_toolsets": ["web", "terminal"],
        },
    ]
    config = """
model: {default: anthropic/claude-sonnet-5.5, provider: openrouter}
fallback_model: {provider: gemini, model: g-3}
timezone: America/Toronto
mcp_servers:
  crm: {url: "https://crm.example/mcp", tools: {include: [search]}}
"""
    write(user / ".hermes", {"active_profile": "work\n"})
    write(
        user / ".hermes/profiles/work",
        {
            "config.yaml": f"{config}TELEGRAM_ALLOWED_USERS: {ME}, {THEM}",
            ".env": f"OPENROUTER_API_KEY=sk-or-invented-1\nGOOGLE_API_KEY=AIza-invented-2\n"
            f"TELEGRAM_BOT_TOKEN={TOKEN}\nSLACK_HOME_CHANNEL=C100",
            "memories/MEMORY.md": "It runs Debian.\n§\n" + "A long sentence. " * 40,
            "skills/work/mine/SKILL.md": skill("mine"),
            "skills/work/stock/SKILL.md": skill("stock"),
            "skills/.bundled_manifest": "stock:858db9cd1bd67b2292c264a1f9cbbdc9\nmine:0123\n",
            "scripts/d.sh": "df -h\n",
            "cron/jobs.json": {"jobs": jobs},
        },
    )


def nanobot(user):
    config = {
        "agents": {
            "defaults": {"model": "anthropic/claude-x", "provider": "auto", "timezone": "UTC"}
        },
        "providers": {"anthropic": {"apiKey": None}, "openrouter": {"api_key": "sk-or-invented-2"}},
        "channels": {"telegram": {"enabled": True, "token": TOKEN, "allowFrom": [f"{THEM}|x"]}},
    }
    job = {
        "id": "1",
        "name": "Brief",
        "schedule": {"kind": "cron", "expr": "0 8 * * *"},
        "payload": {"message": "Say the news.", "originChannel": "telegram", "originChatId": ME},
    }
    return write(
        user / ".nanobot",
        {
            "config.json": config,
            "workspace/SOUL.md": "Be friendly.",
            "workspace/USER.md": "## Level\n\n- [ ] Beginner\n- [x] Expert\n\n## Topics\n- \n",
            "workspace/memory/MEMORY.md": "- The shop moves to Postgres.",
            "workspace/memory/history.jsonl": '{"timestamp": "2026-09-20 21:14", "content": "Hi"}',
            "workspace/cron/jobs.json": {"jobs": [{"payload": {"kind": "system_event"}}]},
            "workspace/cron/action.jsonl": {"action": "add", "params": job},
        },
    )
