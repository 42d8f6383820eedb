"""The little of CSS that changes what a page says: what is struck out, raised or set apart.

Only a page's own rules are known, since a style sheet that it links to is never fetched.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

from core.formats import cascade, choices, fills
from core.formats.cascade import HIDES, MAX_RULES, MOVES, Names, Rules, in_order, is_hidden

WORD_SPACE = 6  # A gap of fewer pixels may only group the digits of one number.
ITALIC = "font-style:italic"
_DECLARATIONS = {
    "struck": re.compile(r"text-decoration(?:-line)?\s*:[^;]{0,60}line-through", re.I),
    "sup": re.compile(r"vertical-align\s*:\s*super", re.I),
    "sub": re.compile(r"vertical-align\s*:\s*sub", re.I),
}
_PLACINGS = {
    "row": re.compile(r"(?<![\w-])display\s*:\s*[\w-]{0,20}(?:flex|grid)", re.I),
    "apart": re.compile(
        r"(?<![\w-])(?:display\s*:\s*(?:block|flex|grid|table|list-item)"
        r"|float\s*:\s*(?:left|right|inline)|position\s*:\s*(?:absolute|fixed))",
        re.I,
    ),
    "box": re.compile(r"display\s*:\s*inline-", re.I),
    "wide": re.compile(r"(?<![\w-])(?:min-)?width\s*:\s*[0.]{0,3}[1-9]", re.I),
    "high": re.compile(
        r"vertical-align\s*:\s*(?:top|text-top|[0.]{0,3}[1-9])|(?<![\w-])top\s*:\s*-", re.I
    ),
    "sized": re.compile(r"font-size\s*:", re.I),
}
_MARGIN = re.compile(r"(?<![\w-])(?:margin|padding)(-left|-right|-inline[\w-]*)?\s*:([^;!]*)", re.I)
_LENGTH = re.compile(r"(\d{0,9}\.?\d{1,9})(px|pt|)\D*")
_FORMATTING = {"b", "strong", "i", "em", "u", "font", "mark", "ins", "wbr"}
_LETTERING = re.compile(r"\s*(?:$|color|background|font-(?!size)|text-decoration|mso-)", re.I)
_TAGS = {"s": "struck", "strike": "struck", "del": "struck", "sup": "sup", "sub": "sub"}
# What shops and CSS frameworks call the class of struck-out text.
_STRUCK_CLASS = re.compile(
    r"(?:[\w-]{0,60}[-_])?(?:line-?through|strike-?(?:through|thru|out)|text-strike|crossed-out"
    r"|(?:old|was)[-_]?price|price[-_]{0,2}(?:old|was))",
    re.I,
)
# What only sizes an element, or is followed by `cascade` or elsewhere. All else may have a meaning.
_HARMLESS = re.compile(
    r"-|mso-|margin|padding|(?:min-|max-|line-)?(?:width|height)|display|visibility|position|order|top"
    r"|left|right|bottom|float|clear|flex|grid|gap|align|justify|vertical|overflow|z-index|cursor"
    r"|content|box-sizing|white-space|word-|table-|transition|text-(?:align|indent)|font-(?:size|weight)"
    r"|border-(?:collapse|spacing|radius)|[*_]?zoom:1$|font:0/0|border:0(?:px)?solid"
    r"|[\w-]+:(?:0|none|normal|inherit|initial|transparent)$"
)
_UNSEEN_RULE = re.compile(r":(?:hover|focus|active|visited)|@(?:font-face|page|media\s+print)")
_LETTERS = re.compile(
    r"(?<![\w-])(text-decoration|font-weight|color|opacity|background|border(?!-)|outline(?!-))"
    r"(?:-line|-color)?\s*:\s*([^;!]*)"
)
_ADDED = re.compile(r"(?<![\w-])content\s*:((?:\s*(?:\"[^\"]*\"|'[^']*'|[\w-]+(?:\([^)]*\))?))*)")
_REDRAWS = re.compile(r"background|opacity|display|visibility|transform|content\s*:", re.I)
_ADDED_PART = re.compile(r"""url\([^)]*\)|"([^"]*)"|'([^']*)'|attr\(\s*([\w-]+)""")
_SIGN = re.compile(r"""url\(|["'][^"'\s]""")
_CLEARS = re.compile(r"clear\s*:|display\s*:\s*table")  # A clearfix, whose dot or space is unseen.
_LETTER_TAGS = {"u": "text-decoration:underline", "ins": "text-decoration:underline"}
_LETTER_TAGS |= {"b": "font-weight:bold", "strong": "font-weight:bold", "mark": "color:yellow"}
_LETTER_TAGS |= {"i": ITALIC, "em": ITALIC}
_LINKS = re.compile(r"<link\b(?=[^<>]{0,2000}stylesheet)[^<>]{0,2000}", re.I)
_FONTS = re.compile(  # A link to a service whose sheets hold only fonts, or an import from one.
    r"""(?:<link[^<>]*?\shref\s*=|@import\s*(?:url\()?)[\s"']*(?:https?:)?//"""
    r"(?:fonts\.(?:googleapis\.com|bunny\.net)|(?:use|p)\.typekit\.net|fast\.fonts\.net)/",
    re.I,
)
_SIMPLE = re.compile(r">|(?:[.#]?[\w-]+)(?:[.#][\w-]+)*")
_NAME = re.compile(r"[.#]?[\w-]+")


class Styles:
    def __init__(self) -> None:
        self._placings, self._letterings = Rules[frozenset[str]](), Rules[str]()
        self._added = defaultdict[str, Rules[str]](Rules)  # By side: before or after.
        self.redrawn = set[str]()  # The sides where a rule that is not followed may change a shape.
        self.adds_unknown = False  # A rule that is not followed here adds words or numbers.
        self.skipped = False  # A rule that is not followed here changes how something looks.
        self.linked = False  # The page has a style sheet at another address.
        self.incomplete = False  # Rules that are not known here may set elements apart.
        self.cascade = cascade.Cascade()

    def read(self, page: str) -> None:
        for sheet in re.finditer(r"(?is)<style\b([^<>]*)>(.*?)(?:</style|\Z)", page):
            media = re.search(r"""media\s*=\W*(?!(?:all|screen)\s*(?:['",]|$))(\w+)""", sheet[1])
            self._add(f"@media {media[1]}{{{sheet[2]}}}" if media else sheet[2])
        self.linked |= not all(map(_FONTS.match, _LINKS.findall(page)))

    def _add(self, sheet: str) -> None:
        """Take the rules whose selectors have only tags, classes and ids, and no condition."""
        opened: list[str] = []
        self.linked |= not all(map(_FONTS.match, re.findall("(?is)@import[^@]{0,99}", sheet)))
        for piece in re.finditer(r"([^{}]*)([{}]|\Z)", re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", sheet)):
            if piece[2] == "{":
                opened.append(piece[1].rpartition(";")[2].replace("<!--", ""))
            elif opened:
                selectors = opened.pop()
                for selector in selectors.split(","):
                    self._add_rule(selector.replace(":link", ""), piece[1][:2000], opened[-1:])

    def _add_rule(self, selector: str, declared: str, conditions: list[str]) -> None:
        side = re.search(r"::?(before|after)\s*$", selector)
        subject = re.sub(r"(?<![^\s>])$", "*", selector[: side.start()]) if side else selector
        if not (steps := re.findall(r">(?=\s*[^\s>])|[^\s>]+", subject)):
            return
        path = [frozenset(_NAME.findall(step)) for step in steps]
        placing, looks = _placing(declared), _looks(declared)
        applies = not _UNSEEN_RULE.search(" ".join([selector, *conditions]))
        shows = applies and bool(looks or visible(declared))
        is_known = not conditions and all(map(_SIMPLE.fullmatch, steps))
        if side:
            content = "" if HIDES.search(declared) else "".join(_ADDED.findall(declared))
            words, is_named = content and words_added(declared, {}), not steps[-1].isalnum()
            is_sign = not words and is_named and _SIGN.search(content) and "attr(" not in content
            self.skipped |= shows or bool(is_sign and not _CLEARS.search(declared))
            self.adds_unknown |= bool(re.search(r"counters?\(", content))
            if not (is_known and self._added[side[1]].add(path, declared)) and applies:
                self.adds_unknown |= bool(words)
                self.redrawn |= {side[1]} if _REDRAWS.search(declared) else set()
        elif applies and not self.cascade.add(path, declared, is_known):
            self.skipped |= bool(HIDES.search(declared) or MOVES.search(declared))
        is_known &= not side
        self.incomplete |= bool(placing) and not (is_known and self._placings.add(path, placing))
        if shows or (is_known and _LETTERS.search(declared)):
            room = MAX_RULES * (2 if looks else 1)  # A strike matters more than a colour.
            self.skipped |= not (is_known and self._letterings.add(path, declared, room))

    def added(self, path: Sequence[Names]) -> dict[str, str]:
        """Give the declarations of what rules put before and after a path's last element."""
        found = {side: in_order(";".join(rules.of(path))) for side, rules in self._added.items()}
        return {side: own for side, own in found.items() if own and not is_hidden(values_in(own))}

    def lettering(self, tag: str, attributes: Mapping[str, str], path: Sequence[Names]) -> str:
        """Give the declarations that may style the letters or frame of a path's last element."""
        found = [_LETTER_TAGS.get(tag, "")]
        for name in ("color", "bgcolor", "background") if attributes else ():
            if name in attributes:
                found.append(f"{name.replace('bgcolor', 'background')}:{attributes[name][:200]}")
        if tag == "font" and "face" in attributes:
            found.append(f"font-family:{attributes['face'][:200]}")
        found += [*self._letterings.of(path), attributes.get("style", "")[:2000]]
        return in_order(";".join(filter(None, found)))

    def placing(self, tag: str, style: str, path: Sequence[Names]) -> set[str]:
        """Tell how the last element of a path stands among its neighbours, for `seams`.

        It is `unsure` unless all that it can do is to change the lettering, as bold does.
        """
        found = set(_placing(style[:2000])).union(*self._placings.of(path))
        found |= {"apart"} if found >= {"box", "wide"} else set()
        found |= {"sized"} if tag == "small" else set()
        formats = tag in _FORMATTING or (tag == "span" and style)
        if (
            not formats
            or not all(map(_LETTERING.match, style.split(";")))
            or any(map(_is_named, path[-1 - (self.incomplete or self.linked) :]))
        ):
            found.add("unsure")
        return found


def looks_of(tag: str, attributes: Mapping[str, str], declared: str) -> frozenset[str]:
    """Tell how an element looks: any of struck, sup and sub."""
    found = _looks(declared + attributes.get("style", "")[2000:])
    named = "class" in attributes and any(map(_STRUCK_CLASS.fullmatch, attributes["class"].split()))
    if named or attributes.get("data-a-strike") == "true":
        found |= {"struck"}
    return found | {_TAGS[tag]} if tag in _TAGS else found


@lru_cache(maxsize=1024)
def _looks(declared: str) -> frozenset[str]:
    return frozenset(look for look, pattern in _DECLARATIONS.items() if pattern.search(declared))


@lru_cache(maxsize=1024)
def values_in(declared: str) -> Mapping[str, str]:
    parts = (part.partition(":") for part in declared.lower().replace("!important", "").split(";"))
    return {name.strip(): " ".join(value.split()) for name, _, value in parts if value.strip()}


@lru_cache(maxsize=1024)
def visible(declared: str) -> frozenset[str]:
    """Give the declarations that may show, whether or not they are understood."""
    last = (f"{name}:{value.replace(' ', '')}" for name, value in values_in(declared).items())
    followed = ("text-decoration:underline", "text-decoration:line-through")
    return frozenset(each for each in last if not (_HARMLESS.match(each) or each in followed))


@lru_cache(maxsize=1024)
def look_of(declared: str, outer: str) -> str:
    """Give the look, for `choices`, of text with these declarations inside text that has one."""
    said = {name: value.strip() for name, value in _LETTERS.findall(declared.lower())}
    underlined = choices.UNDERLINED in outer or "underline" in said.get("text-decoration", "")
    bold = re.match("bold|[6-9]00", said.get("font-weight", "bold" * (choices.BOLD in outer)))
    colour = colour_of(said.get("color", ""))
    is_pale = bool(colour) and 229 < max(bytes.fromhex(colour)) < 245
    if re.match(r"0?\.[1-6]", said.get("opacity", "")):
        colour = "grey"
    elif is_pale and not choices.colour_name(colour):
        colour = choices.shade(colour).partition(" ")[2] or "grey"
    elif said.get("color", "inherit") == "inherit":
        return choices.look(underlined, bold) + choices.colour_in(outer)
    return choices.look(underlined, bold, colour)


@lru_cache(maxsize=1024)
def frame_of(declared: str) -> str:
    """Give the mark for an element with these declarations, if it is shaded or has a box."""
    said = dict(_LETTERS.findall(declared.lower()))
    lines = (said.get(name, "") for name in ("border", "outline"))
    boxed = any(
        re.search("solid|double", n) and not re.search(r"transp|(?<!\S)0(?!\.)", n) for n in lines
    )
    fill = fills.mark(colour_of(said.get("background", "")))
    bar = "" if " " in fill or "border-left" not in declared else fills.mark(_bar(declared))
    return bar or fill or choices.BOXED * boxed


def _bar(declared: str) -> str:
    """Give the colour of a thick bar down the left side, which shows a state as a fill does."""
    values = re.findall(r"border(?:-left)?-color:([^;]*)|border-left:([^;]*)", declared.lower())
    words = re.findall(r"rgba?\([^)]*\)|\S+", " ".join(map("".join, values)))
    colour = next(filter(None, map(colour_of, reversed(words))), "")
    is_thick = any(re.fullmatch(r"(?:[3-9]|\d\d)p[xt]|0?\.[2-9]\d*r?em", word) for word in words)
    return colour * (is_thick and " " in choices.shade(colour))


@lru_cache(maxsize=1024)
def colour_of(value: str) -> str:
    """Give the colour that a value starts with as six hex digits, as it looks on white."""
    value = value.strip().lower()
    if found := re.match(r"#?((?:[\da-f]{2}){3,4}|[\da-f]{3,4})\b", value):
        digits = found[1] if len(found[1]) > 4 else re.sub(".", r"\g<0>\g<0>", found[1])
        *parts, share = (*bytes.fromhex(digits), 255)[:4]
    elif found := re.match(
        r"rgba?\((\d{1,3})\W+(\d{1,3})\W+(\d{1,3})(?:[ ,/]+(0?\.\d+|0))?", value
    ):
        parts = [min(int(part), 255) for part in found.groups()[:3]]
        share = round(255 * float(found[4] or 1))
    elif found := re.match(r"(?!none|inherit|transparent)[a-z]+(?![\w(-])", value):
        from PIL.ImageColor import colormap, getrgb

        return bytes(getrgb(found[0])).hex() if found[0] in colormap else ""
    else:
        return ""
    return bytes(255 - share * (255 - part) // 255 for part in parts).hex()


def words_added(declared: str, attributes: Mapping[str, str]) -> str:
    """Work out the last `content` value. Bullets, quotation marks and the like are left out."""

    def unescaped(found: re.Match[str]) -> str:
        code = int(found[1], 16) if found[1] else ord(found[2])
        return chr(code) if code < 0x110000 and chr(code).isprintable() else " "

    text = "".join(
        re.sub(r"\\(?:([\da-fA-F]{1,6}) ?|(.))", unescaped, one + other) + attributes.get(name, "")
        for one, other, name in _ADDED_PART.findall("".join(_ADDED.findall(declared)[-1:]))
    )
    return text if re.search(r"[^\W_]|[-\u2212]$|[$£€¥%★☆☐-☒✓-✘✅❌]", text) else ""


def _is_named(names: Names) -> bool:
    return len(names) > 2 or "#" not in names


@lru_cache(maxsize=1024)
def _placing(declared: str) -> frozenset[str]:
    found = {look for look, pattern in _PLACINGS.items() if pattern.search(declared)}
    for side, values in _MARGIN.findall(declared):
        lengths = values.lower().split()
        for length in lengths if side else lengths[1::2] or lengths:
            if length == "auto" or length.startswith(("calc", "var")):
                found.add("apart")
            elif (size := _LENGTH.fullmatch(length)) and float(size[1]):
                pixels = float(size[1]) * (1 if size[2] else 16)
                found.add("apart" if pixels >= WORD_SPACE else "spaced")
    return frozenset(found)
