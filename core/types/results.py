"""What a call gives back."""

import hashlib
from dataclasses import dataclass

from core.errors import ToolError as ToolError
from core.records import Record
from core.types.messages import Image

MAX_WHOLE = 2**21
CUT = "cut_off"  # The code for a call that the model could not write to its end.
# What a model is told after a failure that brings no advice of its own, so that it does not retry.
_ADVICE = {
    "The same call would fail again. Do not try another way around this. Tell the person.": (
        "denied forbidden not_permitted protected read_only secret private_chat is_archived"
    ),
    "The same call would fail again. Use less at a time if you can, or tell the person.": (
        "too_large out_of_memory"
    ),
    "The same call would fail again. Go on without it, or tell the person.": (
        "unsupported damaged unreadable empty no_text not_text not_installed unavailable "
        "disk_full too_late no_link not_a_chat bad_redirect too_many_redirects download"
    ),
    "It may have happened. Check before you try it again.": "uncertain interrupted crash",
    "Try once more, with less at a time if you can. If it fails again, tell the person.": "timeout",
    "Do not call it again unless the person asks for it.": "stopped limit expired cancelled",
    "Try again later.": "busy unreachable",
    "Nothing is left to do, so do not call it again.": "no_change unchanged skipped moved",
}
_USUAL_ADVICE = "If this names a fault in the arguments, correct it. Otherwise tell the person."
_ADVICE_BY_CODE = {code: advice for advice, codes in _ADVICE.items() for code in codes.split()}


class Result(Record):
    """`content` is for the model, and `summary` is one line for people.

    `refs` are stable names of what was read or changed, such as `file:notes.md`. They also carry
    the mark of outside content: what a marked run changes is marked, and marks whoever reads it.
    A ref that ends in `*` stands for every ref that starts that way.
    """

    content: str
    summary: str = ""
    refs: tuple[str, ...] = ()
    images: tuple[Image, ...] = ()
    outside: str | None = None  # A source of others' text, if the policy does not already say so.
    ours: str = ""  # The parts of `content` that Sayso itself once sent or posted.
    whole: str = ""  # All that `content` is one page of. It is given only to a run that asks.
    diff: str = ""  # What it changed in files, if no card has shown that. The model is not told.
    effect: str | None = None  # What it changed, if `summary` does not say. Empty for nothing.
    loads: tuple[str, ...] = ()
    ends_run: bool = False  # The run is done, with `content` as its answer.
    code: str = ""  # Set for a failure.
    recovery_action: str = ""

    @property
    def for_model(self) -> str:
        if not self.code:
            return self.content or "(no output)"
        advice = self.recovery_action or _ADVICE_BY_CODE.get(self.code, _USUAL_ADVICE)
        return f"Error {self.code}: {self.content}\nNext: {advice}"


def compact(text: str) -> str:
    """Bound a text that is kept for comparison. A digest stands in for what does not fit."""
    if len(text) <= MAX_WHOLE:
        return text
    digest = hashlib.sha256(text[MAX_WHOLE:].encode(errors="replace")).hexdigest()[:12]
    return f"{text[:MAX_WHOLE]}\n[The rest is not kept. Its digest is {digest}.]"


def failure(code: str, message: str, recovery_action: str = "") -> Result:
    return Result(content=message, code=code, recovery_action=recovery_action)


@dataclass(frozen=True)
class Waiting:
    """What a tool returns when its result will come from a wait.

    With `meanwhile`, the run goes on with that text, and the result arrives as a later message.
    """

    wait_id: int
    meanwhile: str = ""
