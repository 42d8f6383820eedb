"""What a shape or a form field of an OpenDocument file is, where that needs no styles."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from core.files.office import arrangement, marks
from core.files.office.opendocument_styles import points
from core.files.office.package import child, is_on, whole

SHAPES = {"frame", "custom-shape", "g", "rect", "ellipse", "circle", "line", "connector", "path"}
SHAPES |= {"polygon", "polyline", "regular-polygon", "caption", "measure", "control", "scene"}


def is_box(shape: Element) -> bool:
    return any(shape.find(path) is not None for path in ("text-box", "p"))


def ungrouped(shapes: Iterable[Element]) -> Iterator[Element]:
    for shape in shapes:
        yield from ungrouped(shape) if shape.tag in ("g", "a") else [shape]


def area(shape: Element) -> arrangement.Area | None:
    """Tell where a shape stands on its page. One that is turned has its corner in `transform`."""
    if shape.tag not in SHAPES or shape.get("class") in ("footer", "date-time"):
        return None
    moved = shape.get("transform", "").partition("translate")[2]
    least = child(shape, "text-box").attrib  # One that grows with its text has no fixed size.
    given = [shape.get(n) or least.get(f"min-{n}", "") for n in ("width", "height", "x", "y")]
    if len(found := points(" ".join([*given, moved]))) < 4:
        return None
    width, height, x, y = found[:4]
    return (x, width), (y, height)


def form_field(control: Element) -> str:
    if control.tag in ("checkbox", "radio"):
        state = control.get("current-state", control.get("state"))
        ticked = state == "checked" or is_on(control.get("current-selected"))
        return f"{marks.box(ticked)} {control.get('label', '')}".strip()
    chosen = (
        option.get("label", "") for option in control if is_on(option.get("current-selected"))
    )
    text = control.get("current-value") or control.get("label") or ", ".join(chosen)
    return marks.aside("form field", [text or control.get("value", "")]) or "[empty form field]"


def word_field(field: Element) -> str:
    """Write a check box or a list of choices in a document that came from Word."""
    settings = [(setting.get("name"), setting.get("value", "")) for setting in field]
    if field.get("type", "").endswith("CHECKBOX"):
        return marks.box(("Checkbox_Checked", "true") in settings)
    choices = [text for name, text in settings if name == "Dropdown_ListEntry"]
    return "".join(choices[whole(dict(settings).get("Dropdown_Selected")) :][:1])


def is_hidden(element: Element) -> bool:
    return element.get("display") == "none" or is_on(element.get("is-hidden"))
