"""The terms of a webhook trigger: its address, its scheme, its secret and its filters."""

import re
from unicodedata import normalize
from urllib.parse import quote

from core.chat.address import Address
from core.errors import Blocked, UserError
from core.records import Json
from core.secrets import is_secret_name
from core.settings import Setting, Settings, parse_listen, parse_url
from core.store.db import Tx
from core.store.tables.jobs import jobs
from jobs.definition import Trigger
from jobs.events import payloads, signatures

WEBHOOK = "webhook"
ALL = (jobs.c.watch > WEBHOOK) & (jobs.c.watch < f"{WEBHOOK}!")  # A range, which is indexed.
MIN_SECRET, MIN_DIFFERENT = 16, 6
SAMPLE = {"scheme": "github", "secret_setting": "MY_HOOK_SECRET"}
FIELDS = {"scheme", "secret_setting", "header", "time_header", "events", "where", "show"}
_HEADER = re.compile(r"[A-Za-z0-9_-]*")
LISTEN = Setting(
    "SAYSO_WEBHOOK_LISTEN", parse_listen, "", "127.0.0.1:8790", "Receives webhooks at this address"
)
URL = Setting(
    "SAYSO_WEBHOOK_URL",
    parse_url,
    "",
    "https://hooks.example.com",
    "Where senders reach that address through a proxy or tunnel, to show on cards",
)


def slug(name: str) -> str:
    """Write a job's name as it stands in its address, such as `front-door`."""
    return "-".join(re.findall(r"\w+", normalize("NFC", name.casefold())))


def watch(name: str) -> str:
    return f"{WEBHOOK} {slug(name)}"


def may_hold_secret(name: str) -> bool:
    """Tell whether a setting is masked from the start, as a hook's secret must be."""
    return is_secret_name(name) or bool(re.search(r"HOOK($|_SECRET_|_TOKEN_)", name))


def place(trigger: Trigger, home: Address) -> str:
    """Check a hook's fields. Its place comes from its job's name, through `claim`."""
    if trigger.scheme not in signatures.SCHEMES:
        raise UserError(f"A webhook needs a `scheme`: {', '.join(signatures.SCHEMES)}.")
    if not (re.fullmatch(r"[A-Z_][A-Z0-9_]*", n := trigger.secret_setting) and may_hold_secret(n)):
        raise UserError(
            "A webhook needs `secret_setting`: the name of a setting in .env, never the secret "
            "itself. The name is in capitals and ends in _SECRET, so that its value is masked."
        )
    for field, schemes in {"header": ("hmac", "token"), "time_header": ("hmac",)}.items():
        value = getattr(trigger, field)
        if value and not (trigger.scheme in schemes and _HEADER.fullmatch(value)):
            error = UserError(f"`{field}` is a header's name, for {' or '.join(schemes)} only.")
            raise error.retry_with(
                trigger=trigger.model_dump(exclude_defaults=True, exclude={field})
            )
    for path, wanted in trigger.where.items():
        values = wanted if isinstance(wanted, list) else [wanted]
        if not values or not all(isinstance(value, str | int | float) for value in values):
            raise UserError(
                f"`where` needs a value or a list of values for {path!r}. "
                "Write a path with dots, as in {issue.state: open}."
            ).for_example(trigger={"event": WEBHOOK, **proof(trigger), "where": {"a.b": "value"}})
    return ""


def claim(tx: Tx, name: str, former: str | None, renames: bool) -> str:
    """Give the key for a hook of this name, if it is free. `former` is its job's present key."""
    field = "new_name" if renames else "name"
    if not slug(name):
        raise UserError("A webhook's name needs a letter.").for_example(**{field: "front door"})
    if watch(name) != former and tx.find(jobs, watch=watch(name)):
        error = UserError(f"Another automation has the address /hooks/{slug(name)}. Pick a name.")
        raise error.retry_with(**{field: f"{name} 2"})
    return watch(name)


def proof(trigger: Trigger | None) -> Json:
    """Give the fields that decide who can start a hook."""
    fields = {"scheme", "secret_setting", "header", "time_header"}
    return trigger.model_dump(include=fields, exclude_defaults=True) if trigger else {}


def secret(settings: Settings, trigger: Trigger) -> str:
    """Get a hook's secret. Raises Blocked if it is missing or weak, or is one of Sayso's keys."""
    name = trigger.secret_setting
    value = settings.values.get(name, "")
    own = {n for n in settings.values if n in settings.declared or n.endswith("_API_KEY")}
    if name in settings.declared or value in map(settings.values.get, own):
        raise Blocked(
            f"{name} holds one of Sayso's own keys or settings. Give the hook a secret of its "
            f"own, in a setting such as {SAMPLE['secret_setting']}."
        )
    source = "a secret from `openssl rand -hex 32`, or the one that the sender issued"
    fix = f"Set it in .env to {source}, and restart Sayso."
    if not value:
        raise Blocked(f"{name} is not set. {fix}")
    try:
        key = signatures.standard_key(value) if trigger.scheme == "standard" else value.encode()
    except ValueError:
        raise Blocked(f"{name} is not in the form that its scheme takes. {fix}") from None
    if len(key) < MIN_SECRET or len(set(key)) < MIN_DIFFERENT:
        raise Blocked(f"{name} is too easy to guess: it needs {MIN_SECRET} random bytes. {fix}")
    return value


def words(trigger: Trigger) -> str:
    filters = [f"the event is {' or '.join(trigger.events)}"] if trigger.events else []
    filters += [f"{k} is {' or '.join(payloads.choices(v))}" for k, v in trigger.where.items()]
    filters += [f"it contains “{trigger.contains}”"] if trigger.contains else []
    return " ".join(f"On a webhook{', if ' * bool(filters)}{' and '.join(filters)}".split())


def describe(tx: Tx, settings: Settings, name: str, trigger: Trigger) -> list[str]:
    """List the lines that a hook adds to its card."""
    path, setting = f"/hooks/{quote(slug(name))}", trigger.secret_setting
    if listen := settings[LISTEN]:
        host, port = listen
        host = "THIS-MACHINE" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        lines = [f"Address: POST {settings[URL] or f'http://{host}:{port}'}{path}"]
    else:
        off = f"⚠️ {LISTEN.name} is not set, so only `sayso jobs fire` reaches it"
        lines = [f"Address: POST {path}", off]
    headers = {"hmac": signatures.hmac_headers, "token": signatures.token_headers}
    within = f" in {' or '.join(find(trigger))}" if (find := headers.get(trigger.scheme)) else ""
    time = f", with the time in {trigger.time_header}" if trigger.time_header else ""
    lines.append(f"Proof: {trigger.scheme}{within}{time}. Whoever has {setting} can start it")
    plans = [row.plan for row in tx.all(jobs.select().where(ALL, jobs.c.watch != watch(name)))]
    if any(plan["definition"]["trigger"]["secret_setting"] == setting for plan in plans):
        lines.append(f"⚠️ {setting} is the secret of another hook too")
    elif "HOOK" not in setting:
        lines.append(
            f"⚠️ Check that {setting} is meant for this hook, and is no other service's key"
        )
    try:
        secret(settings, trigger)
    except Blocked as error:
        lines.append(f"⚠️ It refuses every request. {error}")
    return lines + ([f"Passes on only: {', '.join(trigger.show)}"] if trigger.show else [])
