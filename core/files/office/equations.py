"""Equations on one line, as people type them: (a+b)/2, x^2, √(y)."""

import re
from xml.etree.ElementTree import Element

from core.files.office.package import child, switch, value

# The parts of each of Office's structures, and how they are put together.
_FORMS = {
    "f": ("{}/{}", "num", "den"),
    "sSup": ("{}^{}", "e", "sup"),
    "sSub": ("{}_{}", "e", "sub"),
    "sSubSup": ("{}_{}^{}", "e", "sub", "sup"),
    "sPre": ("_{}^{} {}", "sub", "sup", "e"),
    "limLow": ("{}_{} ", "e", "lim"),
    "limUpp": ("{}^{} ", "e", "lim"),
}
_MATHML_FORMS = {
    "mfrac": "{}/{}",
    "msup": "{}^{}",
    "mover": "{}^{}",
    "msub": "{}_{}",
    "munder": "{}_{}",
    "msubsup": "{}_{}^{}",
    "munderover": "{}_{}^{}",
    "mroot": "{}^(1/{})",
}


def office(element: Element) -> str:
    """Write an equation of Word, PowerPoint or Excel."""
    tag = element.tag

    def part(name: str) -> str:
        return office(child(element, name))

    def each(name: str) -> list[str]:
        return [office(inner) for inner in element.findall(name)]

    if tag == "t":
        return element.text or ""
    if tag.endswith("Pr"):
        return ""
    if tag == "f" and value(element, "fPr/type") == "noBar":
        return f"{part('num')} above {part('den')}"
    if tag in _FORMS:
        form, *names = _FORMS[tag]
        return _filled(form, [part(name) for name in names])
    if tag == "rad":
        return f"({part('e')})^(1/{_unit(part('deg'))})" if part("deg") else f"√({part('e')})"
    if tag == "nary":
        limits = (("_", part("sub")), ("^", part("sup")))
        sign = value(element, "naryPr/chr", "∫") + "".join(s + _unit(t) for s, t in limits if t)
        return f"{sign} {_unit(part('e'))}"
    if tag == "d":
        inside = value(element, "dPr/sepChr", "|").join(each("e"))
        return value(element, "dPr/begChr", "(") + inside + value(element, "dPr/endChr", ")")
    if tag == "func":
        return f" {part('fName')}({part('e')})"
    if tag in ("acc", "bar"):
        return _unit(part("e")) + value(
            element, "accPr/chr", "\u0302" if tag == "acc" else "\u0305"
        )
    if tag in ("m", "eqArr", "oMathPara"):
        return "; ".join(filter(None, map(office, element)))
    if tag == "mr":
        return ", ".join(each("e"))
    text = "".join(map(office, element))
    struck = switch(element, "rPr/strike") or tag in ("del", "moveFrom")
    return f"[struck out: {text}]" if text and struck else text


def mathml(element: Element) -> str:
    """Write an equation of OpenDocument."""
    tag, parts = element.tag, [mathml(inner) for inner in element]
    if tag.startswith("annotation") or tag == "mphantom":
        return ""
    if (form := _MATHML_FORMS.get(tag)) and form.count("{}") == len(parts):
        return _filled(form, parts)
    if tag == "mfenced":
        return element.get("open", "(") + ", ".join(parts) + element.get("close", ")")
    text = (element.text or "").strip() + {"mtable": "; ", "mtr": ", "}.get(tag, "").join(parts)
    return f"√({text})" if tag == "msqrt" else text


def _filled(form: str, parts: list[str]) -> str:
    """Fill a form, and set it off so that 1½ does not read as 11/2, nor x²y as x^2y."""
    text = form.format(*map(_unit, parts))
    return f" ({text}) " if form == "{}/{}" else f"{text} "


def _unit(text: str) -> str:
    text = text.strip()
    return text if re.fullmatch(r"[\d.]+|[^\W\d]|.?|lim|\([^()]*\)", text) else f"({text})"
