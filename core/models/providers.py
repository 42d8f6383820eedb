"""The providers, and what `provider:model` means under the present settings."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from core.errors import UserError
from core.settings import Setting, Settings, parse_list, parse_url
from core.text import did_you_mean


@dataclass(frozen=True)
class Provider:
    """A provider's settings, and how its API differs from the usual one of its wire."""

    name: str
    title: str
    wire: str  # The module of this package that speaks its format.
    key: Setting[str]
    url: Setting[str]
    example: str
    needs_key: bool = True
    path: str = ""  # How its address ends, which people often leave out.
    own_path: str = ""  # A pattern for what its wire adds itself, which people often paste too.
    key_header: str = ""  # The header for the key, if that is not a bearer token.
    openai_path: str = ""  # Where it has OpenAI's API, if its wire is another.
    models_path: str = "/models"
    other_urls: tuple[str, ...] = ()  # Its other regions, in which a key from this one is refused.
    length_field: str = "max_tokens"
    stream_options: bool = True  # False if it refuses them, and reports usage unasked.
    tool_choices: tuple[str, ...] = ("none", "required", "named")  # What it takes besides `auto`.
    no_reasoning: str | None = None  # The `reasoning_content` that it wants on a turn with none.
    user_after_tool: bool = True  # False if a user's message may not follow a tool's result.
    id_length: int = 0  # If a call's id must be just so many letters and digits.
    max_tokens: int = 0  # The limit on output, if it needs one when none is set.
    output_limit: int = 0  # The highest that the model takes, once it has refused a higher one.
    reasoning: str = "effort"  # How it is told the level. `reasoning.fields` has the styles.
    refused_levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Model:
    provider: Provider
    name: str
    url: str
    key: str = field(repr=False)

    def __str__(self) -> str:
        return f"{self.provider.name}:{self.name}"


def _parse_key(text: str) -> str:
    if not re.fullmatch(r"[!-~]*", text):
        raise UserError("a key has no spaces or special characters, so copy it again")
    return text


def _parse_address(text: str) -> str:
    url = parse_url(text)
    urlsplit(url)  # Raises ValueError for a broken host.
    return url.removesuffix("/chat/completions").removesuffix("/responses")


def _row(
    name: str,
    title: str,
    url: str,
    model: str,
    *,
    wire: str = "completions",
    key_example: str = "...",
    url_example: str = "",
    **quirks: Any,
) -> Provider:
    """Make a provider whose settings are NAME_API_KEY and NAME_BASE_URL."""
    stem = re.sub(r"\W", "_", name).upper()
    key = Setting(f"{stem}_API_KEY", _parse_key, "", key_example, f"The key for {title}")
    about = f"Where {title} is reached"
    address = Setting(f"{stem}_BASE_URL", _parse_address, url, url_example or url, about)
    return Provider(name, title, wire, key, address, f"{name}:{model}", **quirks)


@lru_cache(200)
def custom(name: str) -> Provider:
    """Make the provider of a name that is not in the table."""
    return _row(name, name, "", "my-model", url_example="http://localhost:8080/v1", needs_key=False)


OPENAI_URL = "https://api.openai.com/v1"
OPENAI_API_KEY = Setting(
    "OPENAI_API_KEY", _parse_key, "", "sk-...", "The key for OpenAI or a compatible server"
)
OPENAI_BASE_URL = Setting(
    "OPENAI_BASE_URL",
    _parse_address,
    "",
    "http://localhost:8080/v1",
    "The server for openai-compatible models",
)
_QWEN = "https://dashscope{}.aliyuncs.com/compatible-mode/v1"
_NEW_LENGTH = "max_completion_tokens"
OPENAI = Provider(
    "openai",
    "OpenAI",
    "responses",
    OPENAI_API_KEY,
    OPENAI_BASE_URL,
    "openai:gpt-5.4-mini",
    length_field=_NEW_LENGTH,
)
# This name borrows OpenAI's two settings, unless it is given its own.
COMPATIBLE = replace(custom("openai-compatible"), title="The model server")
_BORROWING = replace(COMPATIBLE, key=OPENAI_API_KEY, url=OPENAI_BASE_URL)
# docs/models.md gives the source of each address and quirk.
# fmt: off
_ROWS = (
    _row("anthropic", "Anthropic", "https://api.anthropic.com", "claude-sonnet-5-5",
         wire="anthropic", key_example="sk-ant-...", max_tokens=16_000,
         models_path="/v1/models?limit=1000", own_path="/v1(/messages)?"),
    OPENAI,
    _row("gemini", "Gemini", "https://generativelanguage.googleapis.com", "gemini-3.8-flash",
         wire="gemini", key_example="AIza...", openai_path="/v1beta/openai",
         models_path="/v1beta/models?pageSize=1000", own_path="/v1(beta)?(/models|/openai)?"),
    _row("openrouter", "OpenRouter", "https://openrouter.ai/api/v1", "anthropic/claude-sonnet-5.5",
         key_example="sk-or-...", max_tokens=16_000, reasoning="object"),
    _row("ollama", "Ollama", "http://localhost:11434", "qwen3:8b", needs_key=False, path="/v1"),
    _BORROWING,
    _row("deepseek", "DeepSeek", "https://api.deepseek.com", "deepseek-flash",
         tool_choices=("none",), no_reasoning="", reasoning="switch"),
    _row("groq", "Groq", "https://api.groq.com/openai/v1", "openai/gpt-oss-120b",
         length_field=_NEW_LENGTH),
    _row("xai", "xAI", "https://api.x.ai/v1", "grok-4.7"),
    _row("mistral", "Mistral", "https://api.mistral.ai/v1", "mistral-small-latest",
         stream_options=False, user_after_tool=False, id_length=9, reasoning="high or none"),
    _row("together", "Together", "https://api.together.ai/v1", "openai/gpt-oss-120b"),
    _row("fireworks", "Fireworks", "https://api.fireworks.ai/inference/v1",
         "accounts/fireworks/models/gpt-oss-120b"),
    _row("cerebras", "Cerebras", "https://api.cerebras.ai/v1", "gpt-oss-120b",
         length_field=_NEW_LENGTH),
    _row("moonshot", "Moonshot", "https://api.moonshot.ai/v1", "kimi-k3",
         other_urls=("https://api.moonshot.cn/v1",),
         tool_choices=("none",), no_reasoning=" ", reasoning="switch"),
    _row("zai", "Z.ai", "https://api.z.ai/api/paas/v4", "glm-5.3",
         other_urls=("https://open.bigmodel.cn/api/paas/v4", "https://api.z.ai/api/coding/paas/v4"),
         tool_choices=(), reasoning="switch"),
    _row("qwen", "Qwen", _QWEN.format("-intl"), "qwen3.7-plus",
         other_urls=(_QWEN.format("-us"), _QWEN.format("")),
         tool_choices=("none",), reasoning="budget"),
    _row("lmstudio", "LM Studio", "http://localhost:1234", "qwen/qwen3-8b",
         needs_key=False, path="/v1", tool_choices=("none", "required")),
    _row("vllm", "vLLM", "http://localhost:8000", "Qwen/Qwen3-8B", needs_key=False, path="/v1"),
    _row("azure", "Azure OpenAI", "", "my-deployment", url_example="https://NAME.openai.azure.com",
         models_path="/../deployments?api-version=2022-12-01",  # /models has the undeployed too.
         path="/openai/v1", key_header="api-key", length_field=_NEW_LENGTH),
)
# fmt: on
PROVIDERS = {provider.name: provider for provider in _ROWS}
SETTINGS = tuple(dict.fromkeys(s for p in (*_ROWS, COMPATIBLE) for s in (p.key, p.url)))
NAME, MODEL_NAME = re.compile(r"[a-z][a-z0-9._-]{0,39}"), re.compile(r"[!-~]{1,200}")


def parse_model(text: str) -> str:
    """Check the form of `provider:model`, and put the provider in lower case. Empty stays empty."""
    if not text:
        return ""
    provider, _, name = (part.strip() for part in text.partition(":"))
    if not MODEL_NAME.fullmatch(name) or not NAME.fullmatch(provider.lower()):
        raise UserError(f"{text[:60]!r} is not written as provider:model")
    return f"{provider.lower()}:{name}"


MODEL = Setting(
    "SAYSO_MODEL", parse_model, "", PROVIDERS["anthropic"].example, "The model, as provider:model"
)
FALLBACK_MODELS = Setting(
    "SAYSO_FALLBACK_MODELS",
    lambda text: tuple(map(parse_model, parse_list(text))),
    "",
    f"{PROVIDERS['openai'].example},{PROVIDERS['ollama'].example}",
    "Models to try, in order, when the first one fails",
)
SMALL_MODEL = Setting(
    "SAYSO_SMALL_MODEL",
    parse_model,
    "",
    "anthropic:claude-haiku-5-5",
    "A cheaper model for summaries and other chores",
)


def configured(settings: Settings) -> list[str]:
    """List the default model, then its fallbacks, then the small model."""
    names = (settings[MODEL], *settings[FALLBACK_MODELS], settings[SMALL_MODEL])
    return list(dict.fromkeys(filter(None, names)))


def provider_of(settings: Settings, text: str) -> Provider:
    """Find the provider of `provider:model`, with the settings that hold its address and key.

    Raises UserError if there is no such provider.
    """
    kind = parse_model(text).partition(":")[0]
    if kind == COMPATIBLE.name:
        if settings[COMPATIBLE.url]:
            return COMPATIBLE
        lent = openai_key_url(settings) == (settings[OPENAI_BASE_URL] or OPENAI_URL)
        if settings[COMPATIBLE.key] or not lent:
            return replace(_BORROWING, key=COMPATIBLE.key)
    if kind in PROVIDERS:
        return PROVIDERS[kind]
    if settings[(provider := custom(kind)).url]:
        return provider
    hint = did_you_mean(kind, PROVIDERS) or f" Use one of {', '.join(PROVIDERS)}."
    raise UserError(
        f"{kind!r} is not a provider.{hint} For a server of that name, set {provider.url.name}."
    )


def resolve(settings: Settings, text: str) -> Model:
    """Turn `provider:model` into a Model.

    Raises UserError if the name is wrong, or its key or address is missing.
    """
    provider, name = provider_of(settings, text), parse_model(text).partition(":")[2]
    url, key = _address(settings, provider), settings[provider.key]
    if not url or (provider.needs_key and not key):
        missing = provider.key if url else provider.url
        raise UserError(
            f"{provider.name}:{name} needs {missing.name}. "
            f"Example: {missing.name}={missing.example}"
        )
    if provider is OPENAI and url != openai_key_url(settings):
        raise UserError(
            f"openai:{name} has no key, because the openai-compatible server is sent "
            f"{OPENAI_API_KEY.name}. To use both, set {COMPATIBLE.key.name} to that server's key, "
            f"or to `none`, and {OPENAI_API_KEY.name} to OpenAI's. Then restart Sayso."
        )
    return Model(_with_quirks_of_host(provider, url), name, url, key)


def endpoint(
    settings: Settings, title: str, url: Setting[str], key: Setting[str], name: str
) -> Model | None:
    """Resolve a model for speech or pictures, which has its own settings for an address and a key.

    With no address, `name` may be `provider:model`, and is otherwise OpenAI's if an `openai:` model
    is in use. With no key, it gets that of the provider at the very same address. `title` names
    the server in errors. Returns None if it is not set up, and raises UserError as `resolve` does.
    """
    address = re.sub(r"/(audio|images)/\w+$", "", settings[url])
    if not address and ":" in name:
        model = resolve(settings, name)
        return replace(model, url=model.url + model.provider.openai_path)
    if not address and not any(model.startswith("openai:") for model in configured(settings)):
        return None
    address = address or _address(settings, OPENAI)
    server = replace(COMPATIBLE, title=title, url=url, key=key)
    for other in usable(settings):
        if other.key and other.url + other.provider.openai_path == address:
            lent = key if settings[key] else other.provider.key
            server = replace(server, key=lent, key_header=other.provider.key_header)
    return Model(server, name, address, settings[server.key])


def usable(settings: Settings) -> list[Model]:
    """Give the address and key of each provider that is in use, or has a key or an address set."""
    given = settings.values.keys()
    kinds = [name.partition(":")[0] for name in configured(settings)]
    kinds += [p.name for p in (*_ROWS, COMPATIBLE) if {p.key.name, p.url.name} & given]
    return [resolve(settings, f"{k}:MODEL") for k in dict.fromkeys(kinds) if is_usable(settings, k)]


def is_usable(settings: Settings, kind: str) -> bool:
    """Tell whether this is the name of a provider that has the settings which it needs."""
    try:
        return resolve(settings, f"{kind}:MODEL").provider.name == kind
    except UserError:
        return False


def keeping_keys_apart(settings: Settings, chosen: Provider) -> tuple[Provider, dict[str, str]]:
    """Prepare a change of provider, so that a saved OPENAI_API_KEY keeps its address.

    Returns the provider with the settings to fill in, and the values that have to move first.
    """
    saved = settings.values
    url, key = saved.get(OPENAI_BASE_URL.name, ""), saved.get(OPENAI_API_KEY.name, "")
    has_own = COMPATIBLE.url.name in saved or COMPATIBLE.key.name in saved
    is_openais = _is_named(settings, OPENAI) or (key and not url)
    if chosen is _BORROWING and (has_own or is_openais):
        return COMPATIBLE, {}
    if chosen is not OPENAI or not _is_named(settings, COMPATIBLE) or COMPATIBLE.url.name in saved:
        return chosen, {}
    moved = {COMPATIBLE.url.name: url, OPENAI_BASE_URL.name: ""}
    if not (has_own or is_openais):
        moved |= {COMPATIBLE.key.name: key, OPENAI_API_KEY.name: ""}
    return chosen, moved


def install(settings: Settings) -> None:
    """Declare the providers' settings. Raises UserError if a configured model cannot work."""
    settings.declare(*SETTINGS)
    for name in configured(settings):
        try:
            resolve(settings, name)
        except UserError as error:
            named = (s for s in (MODEL, SMALL_MODEL) if settings[s] == name)
            raise UserError(f"{next(named, FALLBACK_MODELS).name}: {error}") from None
    has_own = settings[COMPATIBLE.url] or settings[COMPATIBLE.key]
    if (
        _is_named(settings, COMPATIBLE)
        and not has_own
        and provider_of(settings, COMPATIBLE.example) is not _BORROWING
    ):
        settings.advice.append(
            f"The openai-compatible server is sent no key, because {OPENAI_API_KEY.name} goes only "
            f"to OpenAI while an openai: model is in use. Set {COMPATIBLE.key.name} to that "
            "server's key, or to `none` if it needs none."
        )


def _is_named(settings: Settings, provider: Provider, uses: str = "MODELS?|EMBEDDINGS") -> bool:
    """Tell whether a setting, of whichever feature, names a model of this provider."""
    return any(
        re.search(rf"(^|[\s,;]){provider.name}\s*:", value.lower())
        for name, value in settings.values.items()
        if re.fullmatch(rf"SAYSO_\w*({uses})", name)
    )


def _address(settings: Settings, provider: Provider) -> str:
    url = settings[provider.url]
    if provider is OPENAI:
        wanted = settings[COMPATIBLE.key] or _is_named(settings, COMPATIBLE, "MODELS?")
        return OPENAI_URL if not url or (wanted and not settings[COMPATIBLE.url]) else url
    if url and provider.path:
        # Azure's portal shows whole addresses of its older API, which begin like its path.
        begins = provider.path.removesuffix("/v1")
        end = rf"(?<!/){begins}(/.*)?$" if begins else "/v1$"
        return re.sub(end, "", url) + provider.path
    return re.sub(f"{provider.own_path}$", "", url)


def openai_key_url(settings: Settings) -> str:
    """Find the one address that OPENAI_API_KEY belongs to.

    Only the settings decide, so no chat, agent or job can send it elsewhere by naming a model.
    """
    borrows = not (settings[COMPATIBLE.url] or settings[COMPATIBLE.key])
    if borrows and _is_named(settings, COMPATIBLE) and not _is_named(settings, OPENAI):
        return settings[OPENAI_BASE_URL] or OPENAI_URL
    return _address(settings, OPENAI)


def _with_quirks_of_host(provider: Provider, url: str) -> Provider:
    """Give a server that goes by another name the quirks of the provider at its host."""
    if provider.url.default or provider.needs_key:
        return provider
    for row in _ROWS:
        known = [OPENAI_URL] if row is OPENAI else [row.url.default, *row.other_urls]
        hosted = row is OPENAI or (row.needs_key and row.wire == provider.wire)
        if hosted and urlsplit(url).hostname in {urlsplit(other).hostname for other in known}:
            own = ("name", "title", "wire", "key", "url", "example", "needs_key")
            return replace(row, **{name: getattr(provider, name) for name in own})
    return provider
