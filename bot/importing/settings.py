"""Turning the old bot's tokens, keys, models and time zone into Sayso's settings."""

import re
from collections.abc import Mapping

from bot.importing import earlier, unread
from bot.importing.old_bot import Differs, OldBot, OldProvider
from bot.platforms import PLATFORMS
from core.errors import UserError
from core.models import providers
from core.models.providers import FALLBACK_MODELS, MODEL, PROVIDERS
from core.settings import TIMEZONE, Settings
from core.times import parse_zone, system_zone
from core.toolsets.web.providers import BRAVE_KEY, EXA_KEY, SEARXNG_URL

# The other bots' names for providers, where they differ from Sayso's.
_NAMES = {
    "google": "gemini",
    "openai-api": "openai",
    "zhipu": "zai",
    "dashscope": "qwen",
    "lm-studio": "lmstudio",
    "azure-openai": "azure",
    "openai-compatible": "custom",
}
_OTHER_VARIABLES = {"gemini": "GOOGLE_API_KEY", "zai": "GLM_API_KEY", "qwen": "DASHSCOPE_API_KEY"}


class NewSettings:
    """The settings that an import adds. One that Sayso has is changed only with --again."""

    def __init__(self, old: OldBot, present: Mapping[str, str], brought: set[str]) -> None:
        self.old, self.present = old, present
        self.added: dict[str, str] = {}
        # Since an import brought them.
        self.removed = {name for name in brought - present.keys() if not old.is_again(name)}
        self._offered: set[str] = set()
        self._kinds: dict[str, str] = {}  # Sayso's name for each provider that was carried.

    @property
    def all(self) -> Settings:
        return Settings({**self.present, **self.added})

    def add(self, values: Mapping[str, str]) -> None:
        """Add settings that belong together, or raise UserError if one has another value."""
        given = {name: value for name, value in values.items() if value}
        known = self.all.values
        self._offered |= given.keys()
        again = set(filter(self.old.is_again, given))
        if removed := [name for name in given if name in self.removed]:
            raise UserError(f"{removed[0]} {earlier.REMOVED}")
        other = [name for name, value in given.items() if known.get(name, value) != value]
        if not again.issuperset(other):
            raise _differs(*other)
        self.added |= {name: value for name, value in given.items() if known.get(name) != value}

    def take_all(self) -> None:
        old = self.old
        if old.timezone is not None:
            with old.part("The time zone"):
                self.add({TIMEZONE.name: parse_zone(old.timezone or system_zone()).key})
        self._tokens()
        for setting in (BRAVE_KEY, EXA_KEY, SEARXNG_URL):
            with old.part(setting.name):
                value = old.settings.get(setting.name) or old.variables.get(setting.name, "")
                Settings({setting.name: value})[setting]
                self.add({setting.name: value})
        self._providers()
        models = []
        for provider, name in old.models:
            with old.part(f"The model {name}"):
                models.append(self.model(provider, name))
        if models := list(dict.fromkeys(models)):
            with old.part(f"The model {models[0]}"):
                self.add({MODEL.name: models[0], FALLBACK_MODELS.name: ",".join(models[1:])})
        unread.leave_variables(old, self._offered)

    def model(self, provider: str, name: str) -> str:
        """Name a model as Sayso does. Raises UserError if it would not work."""
        if not provider:
            raise UserError("Nothing says which provider serves it. Choose it in `sayso setup`.")
        kind = self._kinds.get(provider.lower()) or _kind(provider)
        if provider.lower() not in self._kinds and self.old.provider(provider).url:
            raise UserError(f"Its server, {provider}, was not carried.")
        if kind not in PROVIDERS and provider.lower() not in self._kinds:
            raise UserError(f"Sayso does not know {provider}. Choose a model in `sayso setup`.")
        return str(providers.resolve(self.all, f"{kind}:{name}"))

    def _tokens(self) -> None:
        for platform in PLATFORMS.values():
            prefix = f"{platform.name.upper()}_"
            tokens = {n: v for n, v in self.old.settings.items() if v and n.startswith(prefix)}
            with self.old.part(f"The {platform.title} bot"):
                missing = [token.name for token in platform.tokens if token.name not in tokens]
                if tokens and missing:
                    raise UserError(f"Sayso also needs {missing[0]}. `sayso setup` explains it.")
                for token in platform.tokens:
                    Settings(tokens)[token]
                self.add(tokens)

    def _providers(self) -> None:
        old = self.old
        by_kind = {_kind(name): name for name in old.providers}
        for kind, row in PROVIDERS.items():
            names = (row.key.name, _OTHER_VARIABLES.get(kind, ""))
            key = next(filter(None, map(old.variables.get, names)), "")
            url = old.variables.get(row.url.name, "")
            if (key or url) and kind != providers.COMPATIBLE.name:
                found = old.provider(by_kind.get(kind, kind))
                found.key, found.url = found.key or key, found.url or url
        for name, found in old.providers.items():
            if found.key or found.url:
                with old.part(f"The provider {name}"):
                    self._kinds[name] = self._provider(name, found)

    def _provider(self, name: str, found: OldProvider) -> str:
        """Add a provider's key and address, so that no key is ever sent to another address."""
        kind, url = _kind(name), found.url.rstrip("/")
        if kind == "openai" and url == providers.OPENAI_URL:
            url = ""
        elif kind == "openai" and url:
            kind = "openai-server"  # Few servers speak the newer API that `openai:` uses.
        if not providers.NAME.fullmatch(kind):
            raise UserError("Its name cannot name a provider. Add it in `sayso setup`.")
        row = PROVIDERS.get(kind) or providers.custom(kind)
        if kind not in PROVIDERS and not url:
            raise UserError("Sayso does not know its address. Add it in `sayso setup`, as `other`.")
        if kind not in PROVIDERS and re.search("anthropic|google|bedrock", found.api):
            raise UserError(
                f"It speaks {found.api}, and a server of your own must speak OpenAI's API."
            )
        if found.key.startswith("sk-ant-oat"):
            raise UserError("Its key is a subscription's login. Give `sayso setup` an API key.")
        values = {row.key.name: found.key, row.url.name: "" if url == row.url.default else url}
        theirs, ours = Settings(values), self.all
        has_own = ours[row.key] or row.url.name in ours.values
        if has_own and theirs[row.url] != ours[row.url]:
            how = f"To take this one, correct {row.url.name} and {row.key.name} in Sayso's .env."
            raise Differs(f"Sayso already reaches {row.title} at another address. {how}")
        is_other = ours[row.key] not in ("", theirs[row.key])
        if theirs[row.key] and is_other and not self.old.is_again(row.key.name):
            self.old.differs(f"The key for {name}", str(_differs(row.key.name)))
        else:
            self.add(values)
        return kind


def _differs(*names: str) -> Differs:
    how = f"To replace it in Sayso's .env, import with --again {' --again '.join(names)}"
    return Differs(f"Sayso already has another {names[0]}. {how}")


def _kind(name: str) -> str:
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
    return _NAMES.get(plain, plain)
