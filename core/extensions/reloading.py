"""Reading the owner's own files again, and reporting what is wrong with them."""

import asyncio
import logging
from collections.abc import Sequence

from core.chat import people
from core.chat.posts import Post, note, say, title
from core.errors import Problem
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.store import state
from core.store.db import Tx
from core.text import clip, count

log = logging.getLogger(__name__)

MAX_SHOWN = 20
_TOLD = "problems told"


class Reloader:
    """Runs every reloader and keeps the latest `problems`. Get it with `rt.shared`."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._one_at_a_time = asyncio.Lock()
        self.problems: list[Problem] = []

    async def reload(self) -> list[Problem]:
        async with self._one_at_a_time:
            problems: list[Problem] = []
            for reload in self._rt.shared(Hooks).reloaders:
                try:
                    problems += await reload()
                except Exception as error:
                    log.exception("Reloading failed")
                    why = f"A fault in Sayso ({type(error).__name__}). The log has the details."
                    problems.append(Problem("Reloading", why))
            self.problems = problems
            return problems

    async def tell_owners(self) -> None:
        """Log the problems, and send the owners those not yet reported, even before a restart."""
        for problem in self.problems:
            log.warning("%s", problem)
        await self._rt.store.run(self._tell)

    def mark_told(self, tx: Tx) -> None:
        """Record the present problems as reported, so that `tell_owners` does not repeat them."""
        state.put(tx, _TOLD, [self._masked(problem) for problem in self.problems] or None)

    def _tell(self, tx: Tx) -> None:
        told = state.get(tx, _TOLD, [])
        if new := [problem for problem in self.problems if self._masked(problem) not in told]:
            heading = f"I found {count(len(new), 'problem')} in your files"
            people.tell_owners(tx, self._rt.settings, report(heading, new))
        self.mark_told(tx)

    def _masked(self, problem: Problem) -> str:
        return self._rt.settings.secrets.mask(str(problem))


def report(heading: str, problems: Sequence[Problem], *details: str) -> Post:
    lines = [f"• {clip(str(problem), 500)}" for problem in problems[:MAX_SHOWN]]
    if len(problems) > MAX_SHOWN:
        lines.append(f"…and {len(problems) - MAX_SHOWN:,} more.")
    advice = note("The rest works as usual. Fix these, then send /reload.")
    return say(title(heading), *details, "\n".join(lines), advice)


def install(rt: Runtime) -> None:
    rt.shared(Hooks).workers.append(rt.shared(Reloader).tell_owners)
