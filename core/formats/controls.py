"""What a page's buttons and menus of options show."""

from collections.abc import Mapping

from core.text import one_line

_CHOSEN = ("aria-pressed", "aria-selected", "aria-checked", "aria-current")


def state(attributes: Mapping[str, str]) -> str:
    chosen = any(attributes.get(name, "false") not in ("false", "", "mixed") for name in _CHOSEN)
    is_off = "disabled" in attributes or attributes.get("aria-disabled") == "true"
    return ", ".join(["selected"] * chosen + ["disabled"] * is_off)


def choice(options: list[tuple[str, bool]], several: bool) -> str:
    chosen = [text for text, selected in options if selected]
    chosen = chosen or [text for text, _ in options[: not several]]
    others = [text for text, _ in options if text and text not in chosen[:100]]
    more = f"; other choices: {one_line(', '.join(others), 200)}" * bool(others)
    return f" [chosen: {', '.join(chosen) or 'none'}{more}] " * bool(options)
