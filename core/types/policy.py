"""What a tool tells the gate about a call, and what it shows on the card."""

from typing import Literal

from pydantic import field_validator

from core.records import Json, Record


class Policy(Record):
    """What a tool does, as the gate needs to know it.

    `outward` and `outside` have no default, because a wrong one would either let data out with no
    card or put a card on every call. The other defaults are the careful ones.
    """

    outward: bool  # Its arguments could carry data out.
    outside: bool  # Its result holds text that others wrote.
    writes: bool = True  # It changes something.
    asks: bool = True  # It needs approval by default.
    private: bool = True  # It reaches what is the owners' own, so members and groups lack it.
    personal: bool = False  # It changes only what is the asker's own, so members need no owner.
    lasting: bool = False  # It plants instructions that later runs will follow.
    destroys: bool = False  # It deletes something for good.
    widens: bool = False  # It adds authority, so it asks whatever was allowed before.
    network: bool = False  # The sandbox gives its command the network.
    searches: bool = False  # Its result lists hits, which do not count as sources that it read.
    plumbing: bool = False  # It acts only on the run itself, so no scope needs to name it.
    unordered: bool = False  # Its calls stand alone, so none waits for a decision on another.
    facet: str = ""  # A part of its group that a pattern can name, as in `@wiki:organize`.
    needs: tuple[str, ...] = ()  # Services, as named in `Registry.need`.


# A local tool sends nothing off this machine, and returns no text that others wrote, except
# through its result's `refs` or `outside`.
LOCAL_READ = Policy(writes=False, asks=False, outward=False, outside=False)
LOCAL_CHANGE = Policy(outward=False, outside=False)
PUBLIC_LOCAL_READ = LOCAL_READ.but(private=False)
PLUMBING = PUBLIC_LOCAL_READ.but(plumbing=True)
# It asks a public service whose address the model did not compose.
WEB_READ = Policy(writes=False, asks=False, private=False, outward=False, outside=True)


class Target(Record):
    """One thing that a call acts on, in the terms in which it can be granted.

    A `path` is resolved, and relative if it is in the workspace; a grant covers a folder of them.
    Other kinds match by equality, so normalise them. `recipient` and `host` pin where data goes.
    Only a grant has a `sandbox` target. It covers the calls that are assessed as `sandboxed`.
    Only a grant has a `file` target too, which covers that one path.
    """

    kind: Literal["path", "command", "network command", "recipient", "host", "sandbox", "file"]
    value: str


class Assessment(Record):
    """A tool's policy for one call's arguments.

    `grantable` says which rule can cover the call: one for each of its `targets` (or for the whole
    tool, if it has none), one for these exact arguments, or none at all. `named` is like
    `targets`, but nothing that is allowed for the whole tool covers the call.
    """

    policy: Policy
    reason: str = ""  # Why it asks, as the end of "This asks because ...".
    service: str = ""  # The group of a tool that is not built in, such as an MCP server's.
    targets: tuple[Target, ...] = ()
    risk: str = ""  # The end of "outside content could have tricked it into ...", if not the usual.
    grantable: Literal["targets", "named", "exact", "never"] = "targets"
    args: Json | None = None  # Their canonical form, if the tool's `check` changed them.
    pin: Json = {}  # noqa: RUF012  What it was decided on, such as the job that a name fits.
    sandboxed: bool = False  # It can run with all that "Allow sandboxed commands" promises.
    edits_workspace: bool = False  # It does only what a sandboxed command could do too.
    sets_off: bool = False  # It starts a job that changes or sends things without asking.
    gist: str = ""  # Calls that share this count as one when rejected, though details differ.

    @field_validator("policy", mode="before")
    @classmethod
    def _fill_in_network(cls, policy: object) -> object:
        """Read a policy stored without `network`: its card promised the network if `outward`."""
        return {"network": policy["outward"], **policy} if isinstance(policy, dict) else policy


ALL_LINES = 10**6  # As `unfolded`, for a body that must stay in one piece.


class Preview(Record):
    """What a card shows: one line on what will happen, then everything that will run.

    The end of a long body is folded away, unless its `language` makes it a command.
    """

    title: str
    body: str = ""
    language: str = ""
    unfolded: int = 0  # This many lines at the start of the body are never folded.
    details: str = ""  # Defaults and other background, which follow the body and are folded.
    subject: str = ""  # What it acts on, if the title does not say. For lines about the card.
    pin: Json = {}  # noqa: RUF012  What was shown, such as a revision. Returns as `ctx.pin`.
    buttons: dict[str, str] = {}  # noqa: RUF012  Label to command; `{id}` is the approval's id.
