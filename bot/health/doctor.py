"""Running the checks, for `sayso doctor`, for `/doctor` and for the console."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial

from bot.health import checks
from bot.health.checks import Check
from bot.platforms import PLATFORMS
from core.chat.people import Person
from core.errors import UserError, unwrap_group
from core.health import Finding
from core.operations import rights
from core.runtime import Runtime
from core.text import count

PATIENCE_SECONDS = 300
SIGNS = {"ok": "✓", "warning": "!", "failed": "✗", "skipped": "-"}
CHECKS: dict[str, Check] = {
    **{p.title: partial(checks.platform, p) for p in PLATFORMS.values()},
    "Model": checks.models,
    "Other models": checks.other_models,
    "Clock": checks.clock,
    "Disk": checks.disk,
}
CHECKS_IN_THE_HOME: dict[str, Check] = {
    "Owners": checks.owners,
    "Chats for cards": checks.card_chats,
    "Sandbox": checks.sandbox,
    "Your files": checks.own_files,
    "MCP servers": checks.mcp_servers,
}

Report = Callable[[Finding], None]


class Doctor:
    """The latest check of a Sayso that is running. Get it with `rt.shared`."""

    def __init__(self, rt: Runtime) -> None:
        self.findings: list[Finding] = []
        self.ended_at = 0.0
        self._rt = rt
        self._task: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._task and not self._task.done())

    def begin(self, person: Person) -> asyncio.Task[None]:
        """Start a check, or give the one that is under way."""
        rights.require_owner(person)
        if not self._task or self._task.done():
            self.findings = []
            self._task = self._rt.spawn(self._examine(), "Doctor")
        return self._task

    async def _examine(self) -> None:
        for name, check in {"Settings": checks.settings, **CHECKS, **CHECKS_IN_THE_HOME}.items():
            await run(self._rt, name, check, self.findings.append)
        self.ended_at = time.time()


def summary(findings: Sequence[Finding]) -> str:
    failed, warnings = ([f.state for f in findings].count(s) for s in ("failed", "warning"))
    problems = count(failed, "problem") if failed else "No problems"
    return f"{problems}{', ' + count(warnings, 'warning') if warnings else ''}."


async def run(
    rt: Runtime, name: str, check: Check, report: Report, seconds: int = PATIENCE_SECONDS
) -> None:
    try:
        async with asyncio.timeout(seconds):
            async for finding in check(rt):
                report(finding)
    except UserError as error:
        report(Finding("failed", name, str(error)))
    except TimeoutError:
        report(Finding("failed", name, f"No answer in {seconds // 60} minutes. Check the network."))
    except Exception as error:  # noqa: BLE001  One broken check must not hide the others.
        report(Finding("failed", name, f"It could not be checked: {unwrap_group(error)!r}"))
