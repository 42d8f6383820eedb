"""Colours as six hex digits, including those that Office stores as a place in its theme."""

import re
from colorsys import hls_to_rgb, rgb_to_hls
from xml.etree.ElementTree import Element

from core.files.office.package import Package, child, value, whole
from core.formats.fills import UNKNOWN

_ROLES = {"bg1": "lt1", "tx1": "dk1", "bg2": "lt2", "tx2": "dk2"}
_EXCEL = ["lt1", "dk1", "lt2", "dk2", *(f"accent{n}" for n in range(1, 7)), "hlink", "folHlink"]
_PENS = {"red": "ff0000", "yellow": "ffff00", "green": "00ff00", "cyan": "00ffff", "blue": "0000ff"}
_PENS |= {"magenta": "ff00ff"}
NAMED = _PENS | {f"dark{name.title()}": pen.replace("ff", "80") for name, pen in _PENS.items()}
NAMED |= {"black": "000000", "darkGray": "808080", "lightGray": "c0c0c0"}
_TINT = re.compile(r"-?\d?\.?\d+([eE]-\d+)?")


class Theme:
    def __init__(self, package: Package, part: str, roles: Element | None = None) -> None:
        """Read the theme of a part. A slide's master says which colour has which role."""
        scheme = child(package.linked_xml(part, "theme"), "themeElements/clrScheme")
        own = NAMED | {"lt1": "ffffff", "dk1": "000000"}
        own |= {c.tag: value(c, "srgbClr") or child(c, "*").get("lastClr", "") for c in scheme}
        named = _ROLES | child(roles, ".").attrib
        self._colours = own | {role: own.get(name, "") for role, name in named.items()}

    def drawn(self, holder: Element, kind: str = "solidFill") -> str:
        """Give the colour that fills a shape, a slide's cell or some letters."""
        colour = child(holder, f"{kind}/*")
        name = colour.get("lastClr") or colour.get("val", "")
        times, more = value(colour, "lumMod"), value(colour, "lumOff")
        base = self._colours.get(name, name)
        return _lit(base, whole(times, 100_000) / 100_000, whole(more) / 100_000)

    def in_word(self, setting: Element, stated: str, themed: str) -> str:
        """Give a colour in a text. Word stores the theme's beside its name, but others don't."""
        colour, name = setting.get(stated, "auto"), setting.get(themed, "")
        if not name or colour not in ("auto", "000000"):
            return colour
        for long, short in ("background", "bg"), ("text", "tx"), ("light", "lt"), ("dark", "dk"):
            name = name.replace(long, short)
        return self._colours.get(name, colour)

    def in_excel(self, colour: Element, palette: list[str]) -> str:
        base = colour.get("rgb", "")[-6:]
        if (place := whole(colour.get("theme"), -1)) in range(len(_EXCEL)):
            base = self._colours.get(_EXCEL[place], UNKNOWN)
        elif (place := whole(colour.get("indexed"), -1)) in range(64):
            if not palette:
                from openpyxl.styles.colors import COLOR_INDEX

                palette = list(COLOR_INDEX)
            base = "".join(palette[place : place + 1])[-6:]
        tint = float(found[0]) if (found := _TINT.fullmatch(colour.get("tint", ""))) else 0
        return _lit(base, 1 - abs(tint), max(tint, 0))


def _lit(colour: str, times: float, more: float) -> str:
    """Make a colour lighter or darker, as the rows of Office's colour picker do."""
    if (times, more) == (1, 0) or not re.fullmatch(r"[\da-fA-F]{6}", colour):
        return colour
    hue, light, strength = rgb_to_hls(*(part / 255 for part in bytes.fromhex(colour)))
    parts = hls_to_rgb(hue, min(max(light * times + more, 0), 1), strength)
    return bytes(round(part * 255) for part in parts).hex()
