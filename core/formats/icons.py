"""What a page's drawings, swatches and icon fonts show, as far as their markup tells."""

import re
from collections.abc import Mapping

from core.formats import choices
from core.formats.elements import LINES, PARAGRAPHS, TABLE, Element, said
from core.formats.numerals import numeral
from core.formats.styles import colour_of, frame_of, values_in

Clues = dict[str, str]
_SHAPE = ("d", "points", "href", "xlink:href", "transform", "x1", "y1", "x2", "y2", "r")
_NAME = re.compile(
    r"(?:\b(?:fa|bi|mdi|icon|glyphicon|lucide)[-_]|#)"
    r"((?:circle-)?(?:check|tick|ok|yes|no|cross|times|xmark|x|close|minus|ban|star)\b[\w-]{0,20})"
)
_SMALL = re.compile(r"(?:[4-9]|1\d|2[0-4])(?:\.\d+)?p[xt]|(?:0?\.[3-9]\d*|1(?:\.\d+)?)r?em")
_THIN = re.compile(r"(?<![\d.])(?:[1-3](?:\.\d+)?px|0?\.[01]\d*r?em)")
_EDGE = re.compile(r"0(?:px|%)?|-\d(?:px|%)|-0?\.\d+r?em")


def clues(tag: str, attributes: Mapping[str, str], outer: Clues | None) -> Clues | None:
    """Gather the name and the colour of the icon that an element is, or is a part of, if any."""
    is_part = outer is not None and "svg" in outer
    if not (is_part or tag == "svg" or (tag in ("i", "span") and "class" in attributes)):
        return None
    names = (attributes.get(name, "")[:200] for name in ("class", "href", "xlink:href"))
    if not ((named := _NAME.search(" ".join(names))) or is_part or tag == "svg"):
        return None
    paints = (colour_of(attributes.get(name, "")) for name in ("stroke", "fill"))
    label = said(attributes, "aria-label", 100) or said(attributes, "title", 100)
    found = {
        "svg": tag * (tag == "svg"),
        "name": label or (named[1] if named else ""),
        "colour": next(filter(None, map(choices.colour_name, paints)), ""),
    }
    known = outer if outer and is_part else {}
    known |= {kind: clue for kind, clue in found.items() if clue and kind not in known}
    shape = [known.get("shape"), tag, *map(attributes.get, _SHAPE)]
    known["shape"] = str(hash(tuple(shape)))
    return known


def drawn(element: Element, in_button: bool, in_item: bool, letters: dict[str, str]) -> str | None:
    """Write an icon where it may be an answer, or give None if it counts as a picture.

    One with no name gets a letter, which `letters` keeps for the same drawing elsewhere.
    """
    known = element.icon or {}
    colour = f"in {known['colour']}" if "colour" in known else choices.name_of(element.look or "")
    if "name" in known:
        return "" if in_button else f" [{f'icon {colour}'.strip()}: {known['name']}] "
    if in_button or not in_item:
        return None
    letter = letters.setdefault(known["shape"], numeral(len(letters) + 1, "A"))
    return f" [{f'icon {letter} {colour}'.strip()}, not shown] "


def is_swatch(element: Element, parent: Element, has_space: bool) -> bool:
    """Tell whether an empty, shaded element stands beside text, and is no rule, bar or backdrop."""
    display = element.layout.get("display", "")
    around = " ".join(parent.layout.values())
    is_beside = "inline-" in display or "float" in element.layout or has_space
    is_beside |= bool(re.search("flex|grid", around)) and "column" not in around
    is_bar = re.search(
        r"(?<![\w-])(?:width\s*:\s*[\d.]+%|(?:width|height)\s*:\s*[0-3]px)", element.declared
    )
    return is_beside and not (is_bar or element.tag in TABLE or element.icon or element.boxes)


def swatch_added(declared: str) -> str:
    """Give the fill of the dot or small square that a `::before` or `::after` rule draws."""
    own, fill = _shape(declared), frame_of(declared)
    is_small = all(_SMALL.fullmatch(own.get(side, "")) for side in ("width", "height"))
    is_box = own.get("position") == "absolute" or own.get("display", "inline") != "inline"
    return fill * (is_small and is_box and fill.startswith("shaded") and "url(" not in declared)


def strikes(declared: str, tag: str, layout: Mapping[str, str]) -> bool:
    """Tell whether such a rule draws a line through words. One across a block may be a divider."""
    own = _shape(declared)
    display = layout.get("display", "block" if tag in LINES or tag in PARAGRAPHS else "inline")
    line = [own.get(name, "") for name in ("border-top", "border-bottom")]
    line += [own.get("height", "")] * any(name.startswith("background") for name in own)
    return bool(
        (layout.get("position"), own.get("position")) == ("relative", "absolute")
        and display.startswith("inline")
        and re.fullmatch(r"[45]\d%", own.get("top", ""))
        and _EDGE.fullmatch(own.get("left", ""))
        and (own["width"] == "100%" if "width" in own else _EDGE.fullmatch(own.get("right", "")))
        and any(_THIN.search(each) and "transparent" not in each for each in line)
    )


def _shape(declared: str) -> Mapping[str, str]:
    """Give the properties of what a rule adds, if that has no text and nothing may hide it."""
    own = values_in(declared)
    shows = own.get("content") in ('""', "''", '" "', "' '") and own.get("opacity", "1") == "1"
    return own if shows and not re.search(r"scale|z-index\s*:\s*-", declared) else {}
