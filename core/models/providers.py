"""The providers, and what `provider:model` means under the present settings."""

import re
from dataclasses import dataclass, field

from core.errors import UserError
from core.settings import Setting, Settings, parse_list, parse_url
from core.text import did_you_mean


@dataclass(frozen=True)
class Provider:
    name: str
    title: str
    wire: str  # The module of this package that speaks its format.
    key: Setting[str]
    url: Setting[str]
    example: str
    needs_key: bool = True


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


def _key(name: str, example: str, about: str) -> Setting[str]:
    return Setting(name, _parse_key, "", example, about)


def _url(name: str, default: str, title: str) -> Setting[str]:
    return Setting(name, parse_url, default, default, f"Where {title} is reached")


OPENAI_URL = "https://api.openai.com/v1"
OPENAI_API_KEY = _key("OPENAI_API_KEY", "sk-...", "The key for OpenAI or a compatible server")
OPENAI_BASE_URL = Setting(
    "OPENAI_BASE_URL",
    parse_url,
    "",
    "http://localhost:8080/v1",
    "The server for openai-compatible models",
)
PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(
            "anthropic",
            "Anthropic",
            "anthropic",
            _key("ANTHROPIC_API_KEY", "sk-ant-...", "The key for Anthropic"),
            _url("ANTHROPIC_BASE_URL", "https://api.anthropic.com", "Anthropic"),
            "anthropic:claude-sonnet-5-5",
        ),
        Provider(
            "openai", "OpenAI", "responses", OPENAI_API_KEY, OPENAI_BASE_URL, "openai:gpt-5.4-mini"
        ),
        Provider(
            "gemini",
            "Gemini",
            "gemini",
            _key("GEMINI_API_KEY", "AIza...", "The key for Google's Gemini API"),
            _url("GEMINI_BASE_URL", "https://generativelanguage.googleapis.com", "Gemini"),
            "gemini:gemini-3.8-flash",
        ),
        Provider(
            "openrouter",
            "OpenRouter",
            "completions",
            _key("OPENROUTER_API_KEY", "sk-or-...", "The key for OpenRouter"),
            _url("OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1", "OpenRouter"),
            "openrouter:anthropic/claude-sonnet-5.5",
        ),
        Provider(
            "ollama",
            "Ollama",
            "completions",
            _key("OLLAMA_API_KEY", "...", "The key for an Ollama server that asks for one"),
            _url("OLLAMA_BASE_URL", "http://localhost:11434", "Ollama"),
            "ollama:qwen3:8b",
            needs_key=False,
        ),
        Provider(
            "openai-compatible",
            "The model server",
            "completions",
            OPENAI_API_KEY,
            OPENAI_BASE_URL,
            "openai-compatible:my-model",
            needs_key=False,
        ),
    )
}


def parse_model(text: str) -> str:
    """Check a `provider:model` name, and put the provider in lower case. Empty stays empty."""
    if not text:
        return ""
    provider, _, name = (part.strip() for part in text.partition(":"))
    if not re.fullmatch(r"[!-~]{1,200}", name):
        raise UserError(f"{text[:60]!r} is not written as provider:model")
    if provider.lower() not in PROVIDERS:
        hint = did_you_mean(provider, PROVIDERS) or f" Use one of {', '.join(PROVIDERS)}."
        raise UserError(f"{provider[:60]!r} is not a provider.{hint}")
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


def configured(settings: Settings) -> list[str]:
    """List the default model, then its fallbacks."""
    return list(dict.fromkeys(filter(None, (settings[MODEL], *settings[FALLBACK_MODELS]))))


def resolve(settings: Settings, text: str) -> Model:
    """Turn `provider:model` into a Model.

    Raises UserError if the name is wrong, or its key or address is missing.
    """
    kind, _, name = parse_model(text).partition(":")
    provider = PROVIDERS[kind]
    url, key = settings[provider.url], settings[provider.key]
    if kind == "openai":
        taken = any(model.startswith("openai-compatible:") for model in configured(settings))
        url = OPENAI_URL if taken or not url else url
    if kind == "ollama":
        url = url.removesuffix("/v1") + "/v1"
    if not url or (provider.needs_key and not key):
        missing = provider.key if url else provider.url
        raise UserError(
            f"{kind}:{name} needs {missing.name}. Example: {missing.name}={missing.example}"
        )
    return Model(provider, name, url, key)
