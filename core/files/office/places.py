"""Where the shapes of PowerPoint and Word stand."""

import re
from xml.etree.ElementTree import Element

from core.files.office.arrangement import Area, Place
from core.files.office.opendocument_styles import points
from core.files.office.package import child, whole

_AXES = (("x", "cx"), ("y", "cy"))


def area(shape: Element, corner: str = "off", size: str = "ext") -> Area | None:
    frame = child(shape, ".//xfrm")
    if (start := frame.find(corner)) is None:
        return None
    (x, width), (y, height) = (
        (whole(start.get(at)), whole(child(frame, size).get(length))) for at, length in _AXES
    )
    if shape.tag != "grpSp" and round(whole(frame.get("rot")) / 60_000 / 90) % 2:  # On its side.
        return (x + (width - height) / 2, height), (y + (height - width) / 2, width)
    return (x, width), (y, height)


def in_word(shape: Element, parent: Element) -> Place | None:
    """Tell where a shape floats, or where it stands in its group."""
    if shape.tag == "anchor":
        sides = child(shape, "positionH"), child(shape, "positionV")
        x, y = (side.findtext("posOffset") for side in sides)
        width, height = (whole(child(shape, "extent").get(length)) for length in ("cx", "cy"))
        own = (whole(x), width), (whole(y), height)
        return tuple(side.get("relativeFrom") for side in sides), own if x and y else None
    if parent.tag in ("wgp", "grpSp", "wpc"):
        return parent, area(shape)
    if "position:absolute" not in (style := shape.get("style", "").replace("margin-", "")):
        return None
    # Word 2007's shapes. Those in a group have no units, and 0 may be left out.
    said = dict(re.findall(r"([\w-]+):([^;]*)", style))
    left, top, wide, high = (
        sum(points(f"{said.get(key)}pt")) for key in ("left", "top", "width", "height")
    )
    ways = [f"mso-position-{way}" for way in ("horizontal", "vertical")]
    frame = (
        parent
        if parent.tag == "group"
        else tuple(said.get(f"{way}-relative", "text") for way in ways)
    )
    is_known = all(said.get(way, "absolute") == "absolute" for way in ways)
    return frame, ((left, wide), (top, high)) if is_known else None
