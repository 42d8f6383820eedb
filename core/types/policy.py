"""What a tool tells the gate about a call, and what it shows on the card."""

from typing import Literal

from core.records import Json, Record


class Policy(Record):
    """What a tool does, as the gate needs to know it. The defaults are the careful ones."""

    writes: bool = True  # It changes something.
    asks: bool = True  # It needs approval by default.
    private: bool = True  # It reaches what is the owners' own, so members and groups lack it.
    personal: bool = False  # It changes only what is the asker's own, so members need no owner.
    outward: bool = False  # It could carry data out.
    lasting: bool = False  # It plants instructions that later runs will follow.
    widens: bool = False  # It adds authority, so it asks whatever was allowed before.
    outside: bool = False  # Its result holds text that others wrote.
    plumbing: bool = False  # It acts only on the run itself, so no scope needs to name it.
    unordered: bool = False  # Its calls stand alone, so none waits for a decision on another.
    facet: str = ""  # A part of its group that a pattern can name, as in `@wiki:organize`.
    needs: tuple[str, ...] = ()  # Services, as named in `Registry.need`.


READ = Policy(writes=False, asks=False)
PUBLIC_READ = Policy(writes=False, asks=False, private=False)
CHANGE = Policy()
PLUMBING = Policy(writes=False, asks=False, private=False, plumbing=True)


class Target(Record):
    """One thing that a call acts on, in the terms in which it can be granted.

    A `path` is resolved, and relative if it is in the workspace; a grant covers a folder of them.
    Other kinds match by equality, so normalise them. `recipient` and `host` pin where data goes.
    """

    kind: Literal["path", "command", "network command", "recipient", "host"]
    value: str


class Assessment(Record):
    """A tool's policy for one call's arguments.

    `grantable` says which rule can cover the call: one for each of its `targets` (or for the whole
    tool, if it has none), one for these exact arguments, or none at all.
    """

    policy: Policy
    reason: str = ""  # Why it asks, as the end of "This asks because ...".
    targets: tuple[Target, ...] = ()
    grantable: Literal["targets", "exact", "never"] = "targets"


class Preview(Record):
    """What a card shows: one line on what will happen, then everything that will run."""

    title: str
    body: str = ""
    language: str = ""
    pin: Json = {}  # noqa: RUF012  What was shown, such as a revision. Returns as `ctx.pin`.
    buttons: dict[str, str] = {}  # noqa: RUF012  Label to command; `{id}` is the approval's id.
