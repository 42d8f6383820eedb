"""Which figure a lone sign belongs to. Accountants set it at the far edge of the figure's cell."""

import re

from core.files.pdf.geometry import Word

SIGN = re.compile(r"[-\u2212(]?(?:[A-Z]{0,2}[$£€¥₹]|CHF|kr\.?)[-\u2212(]?")
_KINDS = {
    "$": SIGN,
    "9": re.compile(r"[-\u2212(]?\d[\d.,']*\)?"),
    "-": re.compile("[-\u2013\u2212]"),
}


def _kind(word: Word) -> str:
    return next((k for k in _KINDS if _KINDS[k].fullmatch(word.text) and not word.struck), " ")


def tie(line: list[Word], reach: float) -> None:
    """Set `joins` on a line's signs and figures. A gap of `reach` times their size parts words."""
    kinds = "".join(map(_kind, line))

    def gap(at: int) -> float:
        return (line[at].left - line[at - 1].right) / line[at].size

    def is_drawn_with_next(at: int) -> bool:
        return line[at].layer == line[at + 1].layer != (line[at - 1].layer if at else None)

    for run in re.finditer(r"\S{2,}", kinds):
        signs = [at for at in range(*run.span()) if kinds[at] == "$"]
        if max(map(gap, range(run.start() + 1, run.end()))) < (0.5 if signs[1:] else reach):
            continue  # It may be prose.
        lead, follow = (not re.search(bare, run[0]) for bare in (r"\$(\$|$)", r"(^|\$)\$"))
        if lead and follow:  # There is a figure on both sides of each.
            close = all(gap(at) < min(reach, gap(at + 1)) for at in signs)
            lead = not close or any(map(is_drawn_with_next, signs))
        for at in signs:
            if lead:
                line[at + 1].joins = True
                if at > run.start() or gap(at + 1) > reach:
                    line[at].joins = False
            elif follow:
                line[at].joins = kinds[at - 1] == "-" or None
                if at + 1 < run.end():
                    line[at + 1].joins = False
        # Where the currency follows, it is the minus that stands apart. Any other dash means nil.
        for minus in re.finditer(r"-9+\$", run[0]) if follow and not lead else ():
            at = run.start() + minus.start()
            if is_drawn_with_next(at) or (at - 1 in signs and gap(at) < reach < gap(at + 1)):
                line[at].joins, line[at + 1].joins = False, True
