"""Reading Hermes's home."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

from bot.importing import files, prose, scripts, skills, unread
from bot.importing.old_bot import (
    CHATS,
    OldBot,
    OldJob,
    OldServer,
    dig,
    is_off,
    listed,
    number,
    table,
    text,
    words,
)
from core.errors import UserError
from core.records import Json

TITLE = "Hermes"
_SCRIPT_SECONDS = 3600  # How long Hermes lets a script run.
_SIGN_INS = ("nous", "openai-codex", "xai-oauth", "qwen-oauth", "minimax-oauth", "copilot")
_OTHER_CHATS = ("DISCORD_BOT_TOKEN", "WHATSAPP_ENABLED", "SIGNAL_ACCOUNT", "MATRIX_ACCESS_TOKEN")
_NOT_CARRIED = {
    "webhook_subscriptions.json": ("Its webhooks", "Ask Sayso for an automation for each."),
    "mcp-tokens": ("Its MCP logins", "Sign in again with `sayso mcp login`."),
}
_CHAT_KEYS = "enabled,token,allow_from,allow_admin_from"
_READ_CHATS = f"platforms.telegram,slack.{_CHAT_KEYS} platforms.telegram,slack.extra.{_CHAT_KEYS}"
_READ = f"""
    _config_version,timezone,custom_providers,fallback_providers,fallback_model memory.provider
    model.default,model,provider,base_url,api_key,key_env,api_mode skills.external_dirs,disabled
    providers.*.name,base_url,url,api,api_key,key_env,api_mode mcp_servers.*.tools.include,exclude
    mcp_servers.*.command,args,env,cwd,url,headers,timeout,transport,enabled
    telegram,slack.{_CHAT_KEYS} {_READ_CHATS}
"""


def usual_places() -> list[Path]:
    return [Path(os.environ.get("HERMES_HOME") or "~/.hermes").expanduser()]


def config_in(folder: Path) -> Path | None:
    """Find the config of the active profile. A home may have only a .env beside that place."""
    profile = folder / "profiles" / files.read_text(folder / "active_profile").strip()
    if profile.name != "profiles" and profile.is_dir():
        folder = profile
    found = any((folder / name).is_file() for name in ("config.yaml", "gateway.json", ".env"))
    return folder / "config.yaml" if found else None


def read(folder: Path, config_file: Path) -> OldBot:
    old = OldBot(TITLE, config_file.parent)
    for other in sorted(folder.glob("profiles/*")):
        if other != old.folder:
            old.leave(f"The profile {other.name}", f"Import it with --from {other}")
    files.load_variables(old, old.folder / ".env")
    loaded = files.load(old, config_file)
    config = table(loaded)
    # `hermes config set` writes variables that it does not know here, and Hermes exports them.
    old.add_variables({name: text(config.pop(name)) for name in list(config) if name.isupper()})
    if loaded is not None:
        old.timezone = old.variable("HERMES_TIMEZONE") or text(config.get("timezone"))
    gateway = table(files.load(old, old.folder / "gateway.json"))
    _channels(old, config, gateway)
    _models(old, config)
    for name, raw in table(config.get("mcp_servers")).items():
        entry = {
            k: dig(raw, k) for k in ("command", "args", "env", "cwd", "url", "headers", "timeout")
        }
        only, never = (words(dig(raw, f"tools.{key}")) for key in ("include", "exclude"))
        entry["type"] = dig(raw, "transport")
        old.servers[name] = OldServer(entry, not is_off(dig(raw, "enabled")), only or None, never)
    prose.read_persona(old, old.folder, "SOUL.md")
    for name in ("USER.md", "MEMORY.md"):
        lines = files.load_text(old, old.folder / "memories" / name).split("\n")
        entries = "\n".join("\0" if line.strip() == "§" else line for line in lines).split("\0")
        old.facts += [fact for entry in entries for fact in prose.cut(entry)]
    if service := text(dig(config, "memory.provider")):
        old.leave(f"The memory in {service}", "It is kept by that service, not in this folder.")
    with old.part("The skills"):
        _skills(old, config)
    stored = files.load(old, old.folder / "cron/jobs.json", or_list=True)
    for raw in map(table, listed(stored if isinstance(stored, list) else dig(stored, "jobs"))):
        name = text(raw.get("name") or raw.get("id"))
        with old.part(f"The job “{name}”"):
            old.jobs.append(_job(old, raw, name))
    for name, (what, why) in _NOT_CARRIED.items():
        if (old.folder / name).exists():
            old.leave(what, why)
    unread.leave_keys(old, config_file, config, _READ)
    unread.leave_keys(old, old.folder / "gateway.json", gateway, _READ_CHATS)
    return old


def _channels(old: OldBot, config: Json, gateway: Json) -> None:
    for name in CHATS:
        upper, setting = name.upper(), f"{name.upper()}_BOT_TOKEN"
        channel = table(dig(gateway, f"platforms.{name}")) | table(dig(config, f"platforms.{name}"))
        channel |= table(channel.get("extra")) | table(config.get(name))
        if is_off(channel.get("enabled")):
            old.leave(name.title(), "It was turned off.")
            continue
        with old.part(setting):
            tokens = words(old.variables.get(setting) or old.expand(channel.get("token")))
            old.settings[setting] = [*map(old.secret, tokens), ""][0]
            if tokens[1:]:
                old.leave(f"The other {name.title()} tokens", "One Sayso runs one bot there.")
        for key in ("allow_admin_from", "allow_from"):
            old.admit(name, channel.get(key))
        old.admit(name, old.variables.get(f"{upper}_ALLOWED_USERS"))
        everywhere = words(old.variables.get("GATEWAY_ALLOWED_USERS"))
        old.admit(name, [one for one in everywhere if one.isdecimal() == (name == "telegram")])
        flags = (old.variables.get(f"{who}_ALLOW_ALL_USERS", "no") for who in (upper, "GATEWAY"))
        if old.settings.get(setting) and not all(map(is_off, flags)):
            old.admit(name, "*")
        places = (
            old.folder / at / f"{name}-approved.json" for at in ("pairing", "platforms/pairing")
        )
        old.admit(name, next(filter(None, (files.load(old, place) for place in places)), None))
        in_groups = (old.variables.get(f"{upper}_GROUP_ALLOWED_{x}") for x in ("CHATS", "USERS"))
        old.leave_groups(name, list(in_groups))
    if old.settings.get("SLACK_BOT_TOKEN"):
        old.settings["SLACK_APP_TOKEN"] = old.variables.get("SLACK_APP_TOKEN", "")
    for variable in _OTHER_CHATS:
        if not is_off(old.variables.get(variable, "no")):
            channel_name = variable.partition("_")[0].lower()
            old.leave(f"The channel {channel_name}", "Sayso works in Telegram and Slack.")


def _models(old: OldBot, config: Json) -> None:
    named = {text(dig(raw, "name")): raw for raw in listed(config.get("custom_providers"))}
    for name, raw in (named | table(config.get("providers"))).items():
        with old.part(f"The provider {name}"):
            _provider(old, name, raw)
    main = config.get("model")
    main = main if isinstance(main, dict) else {"default": main}
    fallbacks = [*listed(config.get("fallback_providers")), *listed(config.get("fallback_model"))]
    for raw in (main, *fallbacks):
        with old.part("A model"):
            if model := _model(old, raw):
                old.models.append(model)
    auth = files.load(old, old.folder / "auth.json")
    for name in table(dig(auth, "providers")):
        old.leave_sign_in(name)
    for name, pool in table(dig(auth, "credential_pool")).items():
        for entry in listed(pool):
            if dig(entry, "auth_type") == "api_key" and name not in _SIGN_INS:
                old.add_key(name.removeprefix("custom:"), text(dig(entry, "access_token")))
            else:
                old.leave_sign_in(name)
    if old.variables.keys() & {"ANTHROPIC_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}:
        old.leave_sign_in("anthropic")


def _provider(old: OldBot, name: str, raw: Any) -> None:
    url = old.expand(dig(raw, "base_url") or dig(raw, "url") or dig(raw, "api"))
    provider = old.provider(name)
    provider.url, provider.api = provider.url or url, provider.api or text(dig(raw, "api_mode"))
    old.add_key(name, old.expand(dig(raw, "api_key")) or old.variable(text(dig(raw, "key_env"))))


def _model(old: OldBot, raw: Any) -> tuple[str, str] | None:
    if not (model := old.expand(dig(raw, "default") or dig(raw, "model"))):
        return None
    name = text(dig(raw, "provider")).lower().removeprefix("custom:")
    url = text(dig(raw, "base_url"))
    shared_url = old.variables.get("OPENAI_BASE_URL")
    if name == "custom" and shared_url and url in ("", shared_url):
        name = "openai"  # Older homes keep such a server's address and key under OpenAI's names.
    elif name in ("", "auto"):
        is_routed = "openrouter.ai" in url or (not url and "OPENROUTER_API_KEY" in old.variables)
        name = "openrouter" if is_routed else "custom" if url else ""
    if name in _SIGN_INS:
        old.leave_sign_in(name)
        return name, model
    if "openrouter.ai" in url and name not in ("openrouter", "custom"):
        raw = table(raw) | {"base_url": ""}  # Its sample config has that address for any provider.
    elif url and old.provider(name).url not in ("", url):
        name = f"{name}-{len(old.providers)}"  # A second server under one name.
    _provider(old, name, raw)
    return name, model.removeprefix(f"{name}/") if name != "openrouter" else model


def _skills(old: OldBot, config: Json) -> None:
    root = old.folder / "skills"
    manifest = files.load_text(old, root / ".bundled_manifest").split()
    bundled = dict(line.partition(":")[::2] for line in manifest)
    for folder in skills.find(root):
        with old.part(f"The skill {folder.name}"):
            known = bundled.get(folder.name, bundled.get(skills.read(folder).name))
            if known is None or known not in ("", _digest(folder)):
                old.skills.append(folder)
            else:
                old.leave("The skills that came with Hermes", "They are written for its tools.")
    for written in listed(dig(config, "skills.external_dirs")):
        old.skills += skills.find(old.path(written))
    old.skills_off = set(words(dig(config, "skills.disabled")))


def _digest(folder: Path) -> str:
    """Digest a skill as Hermes does, to tell whether anyone has changed it."""
    digest = hashlib.md5(usedforsecurity=False)
    for path in filter(Path.is_file, sorted(folder.rglob("*"))):
        digest.update(str(path.relative_to(folder)).encode() + path.read_bytes())
    return digest.hexdigest()


def _job(old: OldBot, raw: Json, name: str) -> OldJob:
    if raw.get("state") == "completed":
        raise UserError("It has finished.")
    job = OldJob(text(raw.get("id")) or name, name, text(raw.get("prompt")))
    job.enabled = not is_off(raw.get("enabled")) and raw.get("state") != "paused"
    schedule = table(raw.get("schedule"))
    if (kind := schedule.get("kind")) == "cron":
        job.set_cron(schedule.get("expr"), seconds_at=5)
    elif kind == "interval":
        job.every, job.at = number(schedule.get("minutes")) * 60, text(raw.get("next_run_at"))
    elif kind == "once":
        job.at = text(schedule.get("run_at"))
    else:
        raise UserError(f"Sayso has no schedule of the kind “{text(kind)}”.")
    if kind != "once" and (times := number(dig(raw, "repeat.times"))):
        left = times - number(dig(raw, "repeat.completed"))
        job.notes.append(f"It had {left:.0f} runs left, and now has no end. Give it a last day.")
    if used := words(raw.get("skills") or raw.get("skill")):
        job.prompt = f"First load these skills with use_skill: {', '.join(used)}.\n\n{job.prompt}"
    if absent := [one for one in used if one not in (folder.name for folder in old.skills)]:
        job.notes.append(f"Check that Sayso has these skills, which it uses: {', '.join(absent)}.")
    if raw.get("enabled_toolsets") is not None:
        job.tools = [*words(raw["enabled_toolsets"]), *["skills"] * bool(used)]
    if script := text(raw.get("script")):
        _script(old, job, script)
        job.prompt = "" if raw.get("no_agent") else job.prompt
    if raw.get("model"):
        main = old.models[0][0] if old.models else ""
        job.model = _model(old, {"provider": main} | {k: v for k, v in raw.items() if v})
    if raw.get("workdir") or raw.get("context_from"):
        job.notes.append("Its working folder and other jobs' output no longer reach it.")
    _delivery(old, job, raw)
    return job


def _script(old: OldBot, job: OldJob, name: str) -> None:
    top = (old.folder / "scripts").resolve()
    path = (old.path(name) if name[0] in "/~" else top / name).resolve()
    if not (path.is_relative_to(top) and (source := files.read_text(path))):
        raise UserError(f"Its script {name} is not in {top}.")
    if "/." in f"/{path.relative_to(top)}":
        raise UserError(f"Its script {name} is hidden. Rename it, and import again.")
    job.script, job.seconds = path.relative_to(top), _SCRIPT_SECONDS
    if needed := ", ".join(sorted(old.variables.keys() & set(re.findall(r"\w+", source)))):
        how = f"Put each in Sayso's .env, and ask to give it to the skill {scripts.skill_name(old)}"
        job.notes.append(f"It may fail without {needed}. {how}.")


def _delivery(old: OldBot, job: OldJob, raw: Json) -> None:
    def chat(platform: str, *parts: Any) -> list[tuple[str, str]]:
        return [(platform, "/".join(filter(None, map(text, parts))))] if text(parts[0]) else []

    def home(platform: str) -> list[tuple[str, str]]:
        variable = f"{platform.upper()}_HOME_CHANNEL"
        return chat(platform, *(old.variables.get(variable + end) for end in ("", "_THREAD_ID")))

    origin = table(raw.get("origin"))
    made_on = text(origin.get("platform"))
    made_in = chat(made_on, origin.get("chat_id"), origin.get("thread_id"))
    if made_on in CHATS and origin.get("user_id"):
        job.maker = f"{made_on}:{text(origin['user_id'])}"
    for target in words(raw.get("deliver")):
        platform, *place = target.split(":")
        if place:
            job.chats += chat(platform, *place)
        elif target in ("origin", made_on):
            job.chats += made_in
        elif target == "local":
            job.notes.append("It reported to no chat, and now reports to its maker.")
        else:
            job.chats += [
                one for name in (CHATS if target == "all" else [target]) for one in home(name)
            ]
