"""Storing what was read from the old bot, and saying what that is.

The plan is the same work in a transaction that is undone, so it cannot differ from the import.
Each thing that was carried is remembered by a digest. A second import therefore adds only what is
new, says what has changed, and does not bring back what was deleted, forgotten or renamed since.
"""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from bot.importing import automations, earlier, prose, scripts, servers
from bot.importing.old_bot import OldJob
from bot.importing.settings import NewSettings
from core.chat import people
from core.errors import UserError
from core.extensions.names import digest
from core.formats import masking
from core.memory import imported
from core.memory.facts import Fact
from core.memory.privacy import SHARED
from core.memory.wiki import pages
from core.records import Json, Record
from core.runtime import Runtime
from core.secrets import MASK
from core.store import state
from core.store.db import Tx
from core.store.tables.memory import directives
from core.text import count, one_line
from core.toolsets.directives import MAX_TEXT
from core.toolsets.mcp import document, entries
from core.types.results import ToolError
from jobs import stored

MAX_FACTS = MAX_PAGES = 2000
PEOPLE, SERVERS, SKILLS = "Members", "MCP servers, disabled until you turn them on", "Skills"
PERSONA, MEMORY = "Directives, which every chat will follow", "Memory, marked until you accept it"
JOBS = "Jobs, all paused"
NO_OWNER = "Nobody is the owner yet. Import again with --owner and your id."


@dataclass
class Carried:
    """What an import brings."""

    lines: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # By heading.
    servers: dict[str, Json] = field(default_factory=dict)
    earlier: int = 0  # How many things an earlier import has carried.


class Given(Record):
    """What became of a job or a fact."""

    owner: str = ""
    job: int = 0
    enabled: bool = True  # In the old bot, at that time.
    facts: tuple[int, ...] = ()


class Carrier:
    """One pass over an old bot, inside a transaction."""

    def __init__(
        self, tx: Tx, rt: Runtime, new: NewSettings, owner: str | None, dry_run: bool
    ) -> None:
        self.tx, self.rt, self.new, self.old, self.owner = tx, rt, new, new.old, owner
        self.dry_run = dry_run
        self.carried = Carried()
        self._seen: dict[str, str] = {}  # The digest of each thing's content, by its key.
        self._list = self._key("list", str(self.old.folder.resolve()))
        self._brought: dict[str, str] = dict(state.get(tx, self._list, {}))  # Names, by key.
        self._gifts = self._key("given", str(self.old.folder.resolve()))
        given = state.get(tx, self._gifts, {})
        self._given = {key: Given.model_validate(one) for key, one in given.items()}
        self._masked: set[str] = set()

    def carry(self, turned_on: Collection[str]) -> Carried:
        self._people()
        with self.old.part("The MCP servers"):
            self._servers(turned_on)
        self._memory(self._persona())
        self._jobs()
        with self.old.part("The scripts"):
            scripts.note_changes(self.rt, self.old)
        gone = [name for key, name in self._brought.items() if key not in self._seen]
        ids = [n for key, one in self._given.items() if key not in self._seen for n in one.facts]
        gone += [f"{f.name} “{one_line(f.text, 60)}”" for f in imported.unchanged(self.tx, ids)]
        if gone:
            how = "An import removes nothing. If Sayso still has one, remove it there."
            self.old.differs(f"No longer found ({', '.join(gone)})", how)
        state.put(self.tx, self._list, self._brought)
        state.put(self.tx, self._gifts, {key: one.model_dump() for key, one in self._given.items()})
        earlier.remember(self.tx, self.old, "settings", self.new.added)
        return self.carried

    def _key(self, *identity: str) -> str:
        parts = (part.encode(errors="replace") for part in (self.old.title, *identity))
        return f"imported {digest(*parts)}"

    def _is_new(self, *identity: str, name: str = "", content: str = "", first: str = "") -> bool:
        """Tell whether to carry a thing. If it has changed, say what to do `first` to take it."""
        if (key := self._key(*identity)) in self._seen:
            return False
        self._seen[key] = digest(content.encode(errors="replace"))
        if self.old.is_again(name) or not (known := state.get(self.tx, key)):
            return True
        if any(self._stranded(*identity)):
            return True
        if known != self._seen[key]:
            how = f"To take it, {first}, and import with --again {shlex.quote(name)}"
            self.old.differs(f"The {identity[0]} “{name}”", how)
        self.carried.earlier += 1
        return False

    def _earlier(self, *identity: str) -> Given:
        return self._given.get(self._key(*identity)) or Given()

    def _stranded(self, *identity: str) -> tuple[stored.Job | None, list[Fact]]:
        """Find the job or the facts to take over from an earlier owner who has no access."""
        was = self._earlier(*identity)
        if not was.owner or people.find(self.tx, self.rt.settings, was.owner).role:
            return None, []
        job = stored.get(self.tx, was.job)
        job = job if job and job.state != "done" and job.plan.spec.person == was.owner else None
        facts = [f for f in imported.unchanged(self.tx, was.facts) if f.audience == was.owner]
        if (job or facts) and not self.old.takes_over:
            why = "They have no access. To take that over, import again with --owner and your id."
            self.old.leave(f"What an earlier import gave to {was.owner}", why)
            return None, []
        return job, facts

    def _name(self, name: str, *identity: str) -> None:
        """Keep a thing's name, to say so when the old bot no longer has it."""
        self._brought[self._key(*identity)] = name

    @contextmanager
    def _one(self, what: str, *identity: str) -> Iterator[None]:
        """Carry one thing, and remember that. If it fails, only it is undone."""
        with self.old.part(what), self.tx.attempt():
            try:
                yield
            except ToolError as error:
                raise UserError(error.message) from None
            self._remember(*identity)

    def _remember(self, *identity: str) -> None:
        state.put(self.tx, key := self._key(*identity), self._seen.get(key, True))

    def _people(self) -> None:
        for identity in dict.fromkeys([*self.old.owners, *self.old.members]):
            role = people.find(self.tx, self.rt.settings, identity).role
            if role != "owner" and identity in self.old.owners:
                why = "Sayso has its own owners, who can add one with /people owner."
                self.old.leave(f"{identity} as an owner", why)
            if self._is_new("person", identity):
                with self._one(identity, "person", identity):
                    if not role:
                        people.change(self.tx, identity, role="member")
                        self.carried.lines[PEOPLE].append(identity)
                        self._name(f"member {identity}", "person", identity)

    def _servers(self, turned_on: Collection[str]) -> None:
        """Add each server to mcp.json before it is remembered, so a failed write is tried again."""
        written = document.servers_in(document.read(path := self.rt.home / document.NAME))
        present = set(map(entries.comparable, written))
        for name, server in self.old.servers.items():
            is_taken = entries.comparable(name) in present
            content, first = (
                repr((server.entry, server.only, server.never)),
                f"remove it from {path}",
            )
            if not self._is_new("server", name, name=name, content=content, first=first):
                if not is_taken:
                    self.old.leave(f"The MCP server {name}", f"It {earlier.REMOVED}")
                continue
            with self._one(f"The MCP server {name}", "server", name):
                if is_taken:
                    raise UserError("Sayso already has a server of that name, and keeps it.")
                if len(present) >= entries.MAX_SERVERS:
                    raise UserError(f"Sayso takes at most {entries.MAX_SERVERS} servers.")
                entry = servers.entry_for(name, server, self.new)
                if name in turned_on:
                    del entry["disabled"]
                if not self.dry_run:
                    document.add(path, {name: entry})
                self.carried.servers[name] = entry
                self._name(f"server {name}", "server", name)
                present.add(entries.comparable(name))
                self.carried.lines[SERVERS].append(f"{name} {servers.launch(entry)}")

    def _persona(self) -> dict[str, str]:
        """Make directives of the files that fit, and give the others as pages for the wiki."""
        taken: list[str] = []
        others = {}
        has_own = bool(self.tx.find(directives, audience=SHARED))
        for name, written in self.old.persona.items():
            first = f"erase any wiki page {self._page(name.removesuffix('.md'))}"
            if not self._is_new("persona", name, name=name, content=written, first=first):
                continue
            self._remember("persona", name)
            text = self._without_secrets(name, written)
            if has_own or len("\n\n".join([*taken, text])) > MAX_TEXT:
                others[page := name.removesuffix(".md")] = text
                why = "Sayso has its own" if has_own else f"They hold {MAX_TEXT:,} characters"
                where = f"Its text goes to the wiki, as {self._page(page)}."
                where += " Ask Sayso to put what you want of it into its directives."
                self.old.leave(f"{name} as directives", f"{why}. {where}")
            else:
                taken.append(text)
        if taken:
            self.tx.insert(directives, audience=SHARED, text=(whole := "\n\n".join(taken)))
            self.carried.lines[PERSONA] = [f"| {line}".rstrip() for line in whole.split("\n")]
        return others

    def _without_secrets(self, where: str, text: str) -> str:
        """Take the secrets out of a text that models will read, and say so once for each place."""
        masked = masking.prose_without_secrets(self.old.secrets.mask(text))
        if masked != text and where not in self._masked:
            self._masked.add(where)
            self.old.leave(f"Secrets in {where}", f"Models read this text, so it has {MASK} there.")
        return masked

    def _page(self, name: str) -> str:
        return f"{self.old.title}/{name}"

    def _memory(self, persona: dict[str, str]) -> None:
        facts = [text for text in self.old.facts if self._is_new("fact", text)]
        notes = [
            (n, text)
            for n, text in self.old.pages.items()
            if self._is_new("page", n, name=n, content=text, first=f"/wiki erase {self._page(n)}")
        ]
        if facts and not self.owner:
            self.old.leave(count(len(facts), "fact"), NO_OWNER)
        elif facts and self.owner:
            for text in facts[:MAX_FACTS]:
                with self._one("A fact", "fact", text):
                    self._fact(text, self.owner)
            saved = count(len(facts[:MAX_FACTS]), "fact")
            self.carried.lines[MEMORY].append(f"{saved}, known in the direct chat of {self.owner}")
        made = 0
        for name, text in [*persona.items(), *notes[:MAX_PAGES]]:
            with self._one(f"The note {name}", "page", name):
                if pages.find(self.tx, self._page(name)):
                    raise UserError(f"The wiki already has {self._page(name)}, and keeps it.")
                imported.add_page(self.tx, self._page(name), self._without_secrets(name, text))
                made += 1
        if made:
            self.carried.lines[MEMORY].append(f"{count(made, 'wiki page')}, under {self._page('')}")
        if len(facts) > MAX_FACTS or len(notes) > MAX_PAGES:
            self.old.leave(
                f"Facts or notes after the first {MAX_FACTS:,}", "Import again for more."
            )

    def _fact(self, text: str, owner: str) -> None:
        for fact in self._stranded("fact", text)[1]:
            imported.take_back(self.tx, fact, self.old.title)
        # A mask can be longer than its secret, and the fact then too long.
        parts = prose.cut(self._without_secrets("the facts", text))
        ids = [imported.add_fact(self.tx, part, owner, self.old.title).id for part in parts]
        self._given[self._key("fact", text)] = Given(owner=owner, facts=tuple(ids))

    def _jobs(self) -> None:
        copies = Counter[str]()  # A job that was copied by hand has the id of its original.
        for job in self.old.jobs:
            copies[job.key] += 1
            identity = ("job", job.key, str(copies[job.key]))
            if self._is_new(*identity, name=job.name, content=job.terms, first="delete Sayso's"):
                with self._one(f"The job “{job.name}”", *identity):
                    self._job(job, *identity)
            else:
                self._note_switch(job, self._earlier(*identity))

    def _job(self, job: OldJob, *identity: str) -> None:
        if not self.owner:
            raise UserError(NO_OWNER)
        if stranded := self._stranded(*identity)[0]:
            stored.delete(self.tx, self.rt, stranded, people.LOCAL)
        made, (first, *more) = automations.add(self.tx, self.rt, job, self.owner, self.new)
        if stranded:
            more.append(f"It replaces #{stranded.id} of {stranded.plan.spec.person}.")
        if job.script:
            scripts.copy(self.rt, self.old, self.dry_run)
        self.carried.lines[JOBS] += [first, *(f"  {line}" for line in more)]
        self._name(f"job “{job.name}”", *identity)
        self._given[self._key(*identity)] = Given(owner=self.owner, job=made, enabled=job.enabled)

    def _note_switch(self, job: OldJob, was: Given) -> None:
        ours = stored.get(self.tx, was.job) if job.enabled != was.enabled else None
        what = f"The job “{job.name}”"
        if ours and not job.enabled and ours.state != "done":
            how = f"/jobs pause #{ours.id}" if ours.state == "active" else "leave Sayso's paused"
            self.old.differs(what, f"It was switched off. Unless that was for the move, {how}")
        elif ours and ours.state == "paused":
            self.old.differs(what, f"It was switched on. To do the same: /jobs resume #{ours.id}")


def carry(
    tx: Tx,
    rt: Runtime,
    new: NewSettings,
    owner: str | None,
    turned_on: Collection[str],
    dry_run: bool,
) -> Carried:
    """Store the people, servers, persona, memory and jobs, with `owner` as their maker."""
    with tx.dry_run() if dry_run else nullcontext():
        return Carrier(tx, rt, new, owner, dry_run).carry(turned_on)
