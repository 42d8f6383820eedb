"""The geometry of the charts, which `templates/charts.html` draws as SVG.

Lengths are percentages, so a chart fills any width while its text keeps its size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from core.models.spend import show
from core.operations.spend import Part

MAX_LABELS = 7
CAP_IN_VIEW = 4  # A cap that is more times the highest day would flatten the chart.


@dataclass(frozen=True)
class Column:
    day: str
    words: str
    label: str  # Empty for most days of a long period.
    height: float


@dataclass(frozen=True)
class Days:
    columns: list[Column]
    grid: dict[str, float]  # The height of each line, by its label.
    cap: float | None  # Its height, if it is in view.


def amount(part: Part, unit: str) -> float:
    return max(getattr(part.total, unit) or 0, 0)


def of_days(parts: Sequence[Part], unit: str, cap: float) -> Days:
    highest = max(amount(part, unit) for part in parts)
    in_view = cap <= CAP_IN_VIEW * highest
    step = _round_up(max(highest, cap * in_view, 0.04 if unit == "usd" else 4) / 4)
    lines = max(math.ceil(max(highest, cap * in_view) / step), 1)
    top, every = step * lines, math.ceil(len(parts) / (MAX_LABELS if len(parts) <= 7 else 5))
    columns = []
    for back, part in enumerate(reversed(parts)):
        day, value = date.fromisoformat(part.key), amount(part, unit)
        label = f"{day:%a}" if len(parts) <= MAX_LABELS else f"{day.day} {day:%b}"
        labelled = back % every == every // 2
        words = "price unknown" if part.total.tokens and part.total.usd is None else ""
        words = words if words and unit == "usd" else show(unit, value)
        height = max(100 * value / top, 1) if value else 0
        columns.append(Column(show_day(part.key), words, label * labelled, height))
    grid = {_short(unit, step * n): 100 * n / lines for n in range(lines + 1)}
    return Days(columns[::-1], grid, 100 * cap / top if in_view else None)


def show_day(text: str) -> str:
    day = date.fromisoformat(text)
    return f"{day:%a} {day.day} {day:%b %Y}"


def _round_up(value: float) -> float:
    """Give the next 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(n * power for n in (1, 2, 5, 10) if n * power >= value)


def _short(unit: str, value: float) -> str:
    if unit == "usd":
        return f"${value:,.2f}".removesuffix(".00")
    size, suffix = next((one for one in ((1e6, "M"), (1e3, "k")) if value >= one[0]), (1, ""))
    return f"{value / size:g}{suffix}"
