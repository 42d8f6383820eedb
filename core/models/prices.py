"""What a model costs and how much it can read, from the settings or from genai-prices."""

import asyncio
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from core.errors import UserError
from core.models.wire import Usage
from core.runtime import Runtime
from core.settings import Setting, parse_amount, parse_list

_CATALOGUE_IDS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "gemini": "google",
    "openrouter": "openrouter",
}
_LOCAL_HOST = re.compile(r"[^.]*|[\d.]+|.*\.(local|lan|internal|test)")


def _parse_prices(text: str) -> dict[str, tuple[float, float]]:
    prices = {}
    for entry in parse_list(re.sub(" ?([=/]) ?", r"\1", " ".join(text.split()))):
        if not (found := re.fullmatch(r"(.+)=\$?([^/]+)/\$?([^/]+)", entry)):
            raise UserError(f"{entry[:80]!r} is not written as model=input/output")
        prices[found[1].lower()] = (parse_amount(found[2]), parse_amount(found[3]))
    return prices


MODEL_PRICES = Setting(
    "SAYSO_MODEL_PRICES",
    _parse_prices,
    "",
    "openai-compatible:my-model=0.20/0.80",
    "Dollars for a million tokens in and out, for models whose price Sayso doesn't know",
)


@dataclass(frozen=True)
class Listing:
    """What is known of one model's price and context window."""

    own_price: tuple[float, float] | None = None
    entry: Any = None  # The provider and the model in genai-prices.

    @property
    def window(self) -> int | None:
        return self.entry[1].context_window if self.entry else None

    def usd(self, usage: Usage) -> float | None:
        """Price this usage in dollars. None if the price is unknown."""
        if usage.usd is not None:
            return usage.usd
        if self.own_price:
            return (usage.input * self.own_price[0] + usage.output * self.own_price[1]) / 1e6
        if not self.entry:
            return None
        import genai_prices

        provider, model = self.entry
        counted = genai_prices.Usage(
            input_tokens=max(usage.input, usage.cache_read + usage.cache_write),
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            audio_seconds=usage.seconds,
            input_audio_seconds=usage.seconds,
        )
        return float(model.calc_price(counted, provider).total_price)


async def listing(rt: Runtime, model: str, url: str) -> Listing:
    """Look up a model, named as `provider:name` and served at `url`. The answer is cached."""
    known = rt.shared(_listings)
    if (model, url) not in known:
        provider, _, name = model.lower().partition(":")
        prices = rt.settings[MODEL_PRICES]
        # The catalogue takes 14 MB, and says nothing about a server of one's own.
        listed = provider in _CATALOGUE_IDS or not _LOCAL_HOST.fullmatch(
            urlsplit(url).hostname or ""
        )
        entry = await asyncio.to_thread(_find, provider, name, url) if listed else None
        known[model, url] = Listing(prices.get(model.lower()) or prices.get(name), entry)
    return known[model, url]


def _listings(rt: Runtime) -> dict[tuple[str, str], Listing]:
    return {}


def _find(provider: str, name: str, url: str) -> Any:
    from genai_prices.data_snapshot import get_snapshot

    known = _CATALOGUE_IDS.get(provider)
    try:
        return get_snapshot().find_provider_model(name, None, known, None if known else url)
    except LookupError:
        return None
