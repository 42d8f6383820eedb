"""Reading OpenClaw's home, in its SQLite layout and in the older one of JSON files."""

import os
import re
import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from bot.importing import files, openclaw_config, prose, skills, unread
from bot.importing.old_bot import (
    CHATS,
    OldBot,
    OldJob,
    OldServer,
    dig,
    is_off,
    iso,
    listed,
    number,
    table,
    text,
    words,
)
from core.errors import UserError
from core.records import Json
from core.times import parse_duration, system_zone

TITLE = "OpenClaw"
CONFIGS = ("openclaw.json", "clawdbot.json", "moltbot.json")
Secret = Callable[[Any], str]
Tables = dict[str, list[Json]]

_TABLES = (
    *("cron_jobs", "cron_job_scratch", "channel_pairing_allow_entries"),
    *("config_machine_state", "secret_store_entries", "skill_library_entries"),
)
_TOKENS = {
    "telegram": {"botToken": "TELEGRAM_BOT_TOKEN"},
    "slack": {
        "botToken": "SLACK_BOT_TOKEN",
        "appToken": "SLACK_APP_TOKEN",
        "userToken": "SLACK_USER_TOKEN",
    },
}
_OWN_JOBS = ("heartbeat:", "skill-collection-review:", "openclaw-backup-scheduled")
_CHAT_KEYS = (
    "enabled,botToken,appToken,userToken,tokenFile,dmPolicy,allowFrom,groupAllowFrom,"
    "groups,channels"
)
_AGENT_KEYS = "id,default,model,userTimezone,workspace"
_READ = f"""
    $schema,meta,wizard,env secrets.providers commands.ownerAllowFrom cron.store
    channels.*.{_CHAT_KEYS} channels.*.accounts.*.{_CHAT_KEYS} channels.*.dm.policy,allowFrom
    agents.defaults.{_AGENT_KEYS} agents.list,entries.*.{_AGENT_KEYS} agents.defaults.models.*.alias
    agents.defaults.heartbeat.every,activeHours agents.list,entries.*.heartbeat.every,activeHours
    agents.list,entries.*.identity.name
    models.providers.*.baseUrl,api,apiKey tools.web.search.provider,apiKey auth.profiles
    mcp.servers.*.command,args,cwd,url,env,headers,transport,requestTimeoutMs,toolFilter,enabled
    skills.load.extraDirs skills.entries.*.enabled,apiKey,env
"""


def usual_places() -> list[Path]:
    """List where its folder or its config may be, the likeliest first."""
    if given := os.environ.get("OPENCLAW_STATE_DIR"):
        return [Path(given).expanduser()]
    user = Path(os.environ.get("OPENCLAW_HOME") or "~").expanduser()
    if (profile := os.environ.get("OPENCLAW_PROFILE", "")) not in ("", "default"):
        return [user / f".openclaw-{profile}"]
    return [user / name for name in (".openclaw", ".clawdbot", ".moltbot")]


def config_in(folder: Path) -> Path | None:
    moved = os.environ.get("OPENCLAW_CONFIG_PATH")
    if moved and folder in usual_places():
        return Path(moved).expanduser()
    return next((folder / name for name in CONFIGS if (folder / name).is_file()), None)


def read(folder: Path, config_file: Path) -> OldBot:
    old = OldBot(TITLE, folder)
    for path in (folder / ".env", old.path("~/.config/openclaw/gateway.env")):
        files.load_variables(old, path)
    loaded = openclaw_config.load(old, config_file)
    config = loaded or {}
    variables = table(config.get("env")) | table(dig(config, "env.vars"))
    old.add_variables({name: text(value) for name, value in variables.items()})
    tables = files.load_tables(old, folder / "state/openclaw.sqlite", *_TABLES)
    secret = partial(openclaw_config.secret, old, config, tables["secret_store_entries"])
    agent_id, agent = _main_agent(old, config)
    if loaded is not None:
        with old.part("The time zone"):
            old.timezone = old.expand(agent.get("userTimezone"))
    _channels(old, config, tables, secret)
    _keys(old, config, folder / "agents" / agent_id / "agent", tables, secret)
    with old.part("The model"):
        chosen = agent.get("model")
        names = [dig(chosen, "primary") or text(chosen), *listed(dig(chosen, "fallbacks"))]
        old.models = [_model(old, agent, name) for name in names if name]
    for name, raw in table(dig(config, "mcp.servers")).items():
        with old.part(f"The MCP server {name}"):
            old.servers[name] = _server(table(raw), secret)
    with old.part("The workspace"):
        given = agent.get("workspace") or old.variable("OPENCLAW_WORKSPACE_DIR")
        usual = "~/clawd" if config_file.name == "clawdbot.json" else "workspace"
        workspace = old.path(given or ("workspace" if (folder / "workspace").is_dir() else usual))
        _heartbeat(old, agent, workspace, tables)
        _workspace(old, config, workspace, agent_id)
    if (called := text(dig(agent, "identity.name"))) not in ("", agent_id):
        old.persona.setdefault("IDENTITY.md", f"Your name is {called}.")
    _jobs(old, config, agent_id, agent, tables)
    if tables["skill_library_entries"]:
        old.leave("The skills in its library", "Save each as a folder, for `sayso skill add`.")
    agents = table(config.get("agents"))
    by_id = {text(dig(one, "id")): one for one in listed(agents.get("list"))}
    unread.leave_keys(old, config_file, config | {"agents": agents | {"list": by_id}}, _READ)
    return old


def _main_agent(old: OldBot, config: Json) -> tuple[str, Json]:
    """Find the default agent's id and settings, and note the other agents."""
    agents = {text(dig(one, "id")): table(one) for one in listed(dig(config, "agents.list"))}
    agents |= {name: table(one) for name, one in table(dig(config, "agents.entries")).items()}
    marked = [name for name, one in agents.items() if one.get("default")]
    main = [*marked, *(agents.keys() & {"main"}), *agents, "main"][0]
    for name in (name for name in agents if name != main):
        old.leave(f"The agent {name}", "Only the default agent moves. `sayso new agent` adds one.")
    return main, table(dig(config, "agents.defaults")) | agents.get(main, {})


def _channels(old: OldBot, config: Json, tables: Tables, secret: Secret) -> None:
    channels = table(config.get("channels"))
    for name in channels:
        if name not in (*CHATS, "defaults") and not is_off(dig(channels[name], "enabled")):
            old.leave(f"The channel {name}", "Sayso works in Telegram and Slack.")
    for name in CHATS:
        accounts = table(dig(channels.get(name), "accounts"))
        has_own = dig(channels.get(name), "botToken") or dig(channels.get(name), "tokenFile")
        account = "default" if has_own or "default" in accounts else [*accounts, "default"][0]
        for other in (other for other in accounts if other != account):
            old.leave(f"The {name.title()} bot {other}", "One Sayso runs one bot on a platform.")
        channel = table(channels.get(name)) | table(accounts.get(account))
        if is_off(channel.get("enabled")):
            old.leave(name.title(), "It was turned off.")
            continue
        for key, setting in _TOKENS[name].items():
            with old.part(setting):
                file = key == "botToken" and channel.get("tokenFile")
                written = files.read_text(old.path(file)).strip() if file else channel.get(key)
                old.settings[setting] = secret(written) or old.variables.get(setting, "")
        _people(old, name, account, channel, tables)
    for entry in words(dig(config, "commands.ownerAllowFrom")):
        platform, _, rest = entry.partition(":")
        if not rest:
            old.leave(f"The owner {entry}", "It is not an id with its platform.")
        elif identity := old.identity({"tg": "telegram"}.get(platform, platform.lower()), rest):
            old.owners.append(identity)


def _people(old: OldBot, name: str, account: str, channel: Json, tables: Tables) -> None:
    old.leave_groups(name, channel.get("groups") or channel.get("channels"))
    if senders := ", ".join(words(channel.get("groupAllowFrom"))):
        why = "A member can also write directly, so decide on each with /people admit."
        old.leave(f"Those who could write only in groups ({senders})", why)
    policy = channel.get("dmPolicy") or dig(channel, "dm.policy")
    if policy == "disabled":
        old.leave(f"People on {name.title()}", "Direct chats were turned off there.")
        return
    with old.part(f"People on {name.title()}"):
        allowed = listed(channel.get("allowFrom") or dig(channel, "dm.allowFrom"))
        old.admit(name, [*map(old.expand, allowed), *["*"] * (policy == "open")])
    for row in tables["channel_pairing_allow_entries"]:
        if (row.get("channel_key"), row.get("account_id") or "default") == (name, account):
            old.admit(name, row.get("entry"))
    for stem in (f"{name}-{account}", *[name] * (account == "default")):
        paired = files.load(old, old.folder / f"credentials/{stem}-allowFrom.json", or_list=True)
        old.admit(name, paired if isinstance(paired, list) else dig(paired, "allowFrom"))


def _keys(old: OldBot, config: Json, agent: Path, tables: Tables, secret: Secret) -> None:
    own = files.load_tables(old, agent / "openclaw-agent.sqlite", "auth_profile_store")
    stored = [
        *(
            r.get("store_json")
            for r in own["auth_profile_store"]
            if r.get("store_key") == "primary"
        ),
        *(
            row.get("value_json")
            for row in tables["config_machine_state"]
            if row.get("state_key") == "authProfiles.store"
        ),
    ]
    stores = []
    for written in stored:
        with old.part("A store of keys"):
            stores.append(files.parse_json(text(written)))
    for store in (*stores, files.load(old, agent / "auth-profiles.json")):
        for label, entry in table(dig(store, "profiles") or store).items():
            name = text(dig(entry, "provider")) or label.partition(":")[0]
            with old.part(f"The key for {name}"):
                if dig(entry, "type") in ("oauth", "token"):
                    old.leave_sign_in(name)
                else:
                    key = dig(entry, "keyRef") or dig(entry, "key") or dig(entry, "apiKey")
                    old.add_key(name, secret(key))
    for name, raw in table(dig(config, "models.providers")).items():
        with old.part(f"The provider {name}"):
            provider = old.provider(name)
            provider.url, provider.api = old.expand(dig(raw, "baseUrl")), text(dig(raw, "api"))
            key = dig(raw, "apiKey")  # Older configs name a variable here, without `${}`.
            old.add_key(name, old.variables.get(text(key)) or secret(key))
    with old.part("The key for web search"):
        search = dig(config, "tools.web.search")
        if (dig(search, "provider") or "brave") == "brave":
            old.settings["BRAVE_API_KEY"] = secret(dig(search, "apiKey"))


def _model(old: OldBot, agent: Json, written: Any) -> tuple[str, str]:
    name = old.expand(written)
    aliases = {text(dig(v, "alias")).lower(): ref for ref, v in table(agent.get("models")).items()}
    provider, _, model = aliases.get(name.lower(), name).partition("/")
    return (provider, model) if model else ("", provider)


def _server(raw: Json, secret: Secret) -> OldServer:
    entry = {key: raw.get(key) for key in ("command", "args", "cwd", "url")}
    for key in ("env", "headers"):
        entry[key] = {
            n: secret(v) if isinstance(v, dict) else v for n, v in table(raw.get(key)).items()
        }
    entry |= {"type": raw.get("transport"), "timeout": number(raw.get("requestTimeoutMs")) / 1000}
    only, never = (words(dig(raw, f"toolFilter.{key}")) for key in ("include", "exclude"))
    return OldServer(entry, not is_off(raw.get("enabled")), only or None, never)


def _workspace(old: OldBot, config: Json, workspace: Path, agent_id: str) -> None:
    if not workspace.is_dir():
        old.leave("Persona and memory", f"There is no workspace at {workspace}.")
    prose.read_persona(old, workspace, "IDENTITY.md", "SOUL.md", "AGENTS.md", "TOOLS.md")
    prose.read_facts(old, workspace / "USER.md", workspace / "MEMORY.md")
    prose.read_notes(old, workspace / "memory")
    for profile in sorted(workspace.glob("users/*/USER.md")):
        old.leave(str(profile), "Nothing says whose it is, and facts are private to one person.")
    roots = [workspace / "skills", workspace / ".agents/skills", old.path("~/.agents/skills")]
    roots += [old.folder / "skills", old.folder / "agents" / agent_id / "agent/workshop-skills"]
    roots += map(old.path, listed(dig(config, "skills.load.extraDirs")))
    old.skills = [folder for root in roots for folder in skills.find(root)]
    entries = table(dig(config, "skills.entries"))
    old.skills_off = {name for name in entries if is_off(dig(entries[name], "enabled"))}
    for name in (n for n in entries if dig(entries[n], "apiKey") or dig(entries[n], "env")):
        old.leave(f"The settings of the skill {name}", "Add them to Sayso's .env yourself.")


def _heartbeat(old: OldBot, agent: Json, workspace: Path, tables: Tables) -> None:
    with old.part("The heartbeat"):
        beats = {
            r.get("job_id") for r in tables["cron_jobs"] if r.get("payload_kind") == "heartbeat"
        }
        lists = (
            text(r.get("content")) for r in tables["cron_job_scratch"] if r.get("job_id") in beats
        )
        checklist = next(lists, "") or files.read_text(workspace / "HEARTBEAT.md")
        every = text(dig(agent, "heartbeat.every")) or "30m"
        is_on = not re.fullmatch(r"0+[a-z]*", every)
        seconds = parse_duration(f"{every}m" if every.isdecimal() else every) if is_on else 0
        prose.add_heartbeat(old, checklist, seconds, is_on)
        if old.jobs and dig(agent, "heartbeat.activeHours"):
            old.jobs[-1].notes.append(
                "It no longer keeps to active hours. Give it a cron for that."
            )


def _jobs(old: OldBot, config: Json, agent_id: str, agent: Json, tables: Tables) -> None:
    found = []
    for row in sorted(tables["cron_jobs"], key=lambda row: text(row.get("sort_order")).zfill(20)):
        with old.part(f"The job “{text(row.get('name') or row.get('job_id'))}”"):
            found.append(files.parse_json(text(row.get("job_json"))))
    if not tables["cron_jobs"]:
        with old.part("The jobs"):
            path = old.path(dig(config, "cron.store") or "cron/jobs.json")
            stored = files.load(old, path, or_list=True)
            found = listed(stored if isinstance(stored, list) else dig(stored, "jobs"))
    for raw in map(table, found):
        name = text(raw.get("name") or raw.get("id") or raw.get("jobId"))
        if (
            text(raw.get("declarationKey")).startswith(_OWN_JOBS)
            or name == "Memory Dreaming Promotion"
        ):
            continue
        with old.part(f"The job “{name}”"):
            job = OldJob(text(raw.get("id") or raw.get("jobId")) or name, name)
            job.enabled = not is_off(raw.get("enabled"))
            _timing(job, raw)
            _work(old, job, raw, agent)
            _delivery(job, raw)
            if (other := text(raw.get("agentId"))) not in ("", agent_id):
                job.notes.append(f"It ran as the agent {other}, and now runs as the default one.")
            old.jobs.append(job)


def _timing(job: OldJob, raw: Json) -> None:
    schedule = table(raw.get("schedule"))
    kind = schedule.get("kind")
    if dig(raw, "trigger.script"):
        raise UserError("A script for OpenClaw decides when it runs. A `check` can do the same.")
    if kind == "cron":
        job.set_cron(schedule.get("expr"), seconds_at=0)
        job.timezone = text(schedule.get("tz")) or system_zone()
    elif kind == "every":
        job.every = number(schedule.get("everyMs")) / 1000
        job.at = iso(schedule.get("anchorMs") or raw.get("createdAtMs"))
    elif kind == "at":
        written = text(schedule.get("at") or schedule.get("atMs"))
        moment = datetime.fromisoformat(iso(written) if written.isdecimal() else written)
        job.at = moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()
    else:
        raise UserError(f"Sayso has no schedule of the kind “{text(kind)}”.")
    if raw.get("pacing"):
        job.notes.append("It no longer picks its own next time. An area can do that.")


def _work(old: OldBot, job: OldJob, raw: Json, agent: Json) -> None:
    payload = table(raw.get("payload"))
    kind, job.seconds = payload.get("kind"), number(payload.get("timeoutSeconds"))
    if kind == "agentTurn":
        job.prompt = text(payload.get("message"))
        job.model = _model(old, agent, payload["model"]) if payload.get("model") else None
        job.tools = None if payload.get("toolsAllow") is None else words(payload["toolsAllow"])
    elif kind == "systemEvent":
        said = text(payload.get("text"))
        job.prompt = said and f"This is due now. Do it, or if it is a reminder, pass it on:\n{said}"
    elif kind == "command":
        if any(payload.get(key) for key in ("cwd", "env", "input")):
            job.notes.append("Its folder, variables and input were left out.")
        job.command = shlex.join(map(str, listed(payload.get("argv"))))
    else:
        raise UserError(f"Its work is of the kind “{text(kind)}”, which only OpenClaw can run.")
    if kind == "agentTurn" and raw.get("sessionTarget") not in (None, "isolated"):
        job.notes.append("It no longer sees a chat's history, so its prompt must say everything.")


def _delivery(job: OldJob, raw: Json) -> None:
    delivery = table(raw.get("delivery") or raw.get("payload"))  # The oldest keep it there.
    if delivery.get("mode") == "webhook":
        job.notes.append("Its webhook is no longer called. It now reports to its maker.")
    elif delivery.get("mode") == "none" or delivery.get("deliver") is False:
        job.notes.append("It reported to no chat, and now reports to its maker.")
    elif to := text(delivery.get("to")):
        prefix = re.match(r"(?:(telegram|tg|slack):)?(?:(?:channel|user|group):)?", to)
        assert prefix
        chat = re.sub(r":(topic:)?", "/", to[prefix.end() :])
        if (thread := text(delivery.get("threadId"))) and "/" not in chat:
            chat += f"/{thread}"
        platform = text(delivery.get("channel") or delivery.get("provider"))
        if platform in ("", "last"):
            platform = "telegram" if re.fullmatch(r"-?[\d/]+", chat) else prefix[1] or "slack"
        job.chats = [(platform, chat)]
