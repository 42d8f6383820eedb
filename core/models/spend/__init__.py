"""What the models cost, and the limits on it."""

from functools import partial

from core.models import prices
from core.models.spend import caps, clock, days, splits
from core.models.spend.booking import Meter, Payer, metered
from core.models.spend.caps import AUTOMATION_SHARE, CAPS, parse_tokens, parse_usd, show
from core.models.spend.days import AUTOMATION, KEEP_DAYS, day_of, today
from core.runs.hooks import Hooks
from core.runtime import Runtime

__all__ = [
    "AUTOMATION",
    "AUTOMATION_SHARE",
    "CAPS",
    "KEEP_DAYS",
    "Meter",
    "Payer",
    "caps",
    "day_of",
    "metered",
    "parse_tokens",
    "parse_usd",
    "show",
    "today",
]


def install(rt: Runtime) -> None:
    rt.settings.declare(*caps.LASTING.values(), AUTOMATION_SHARE, prices.MODEL_PRICES)
    rt.shared(Hooks).sweepers.append(partial(days.sweep, rt.settings))
    rt.shared(Hooks).sweepers.append(partial(splits.sweep, rt.settings))
    rt.shared(Hooks).clock_steps.append(partial(clock.follow, rt))
    rt.shared(Hooks).workers.append(lambda: rt.store.run(partial(caps.sweep, rt.settings)))
