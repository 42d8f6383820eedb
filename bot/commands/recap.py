"""`/recap`: what happened since someone last looked."""

import re
from collections.abc import Sequence

from bot import usage
from bot.commands import Command, Commands, Reply, Request
from bot.commands.audit import asker, in_words, name
from core.chat.posts import Block, note, say, text, title
from core.errors import UserError
from core.operations.audit import Entry
from core.runtime import Runtime
from core.text import count, one_line, visible
from core.times import show_time
from jobs.operations import recap
from jobs.operations.recap import MAX_LISTED, Recap, Trouble

_DAYS = {"": 0, "today": 1, "yesterday": 2, "week": 7}


def show_recap(request: Request) -> Reply:
    found = request.do(recap.look, _parse_days(request.args))
    since = show_time(found.since, request.zone)
    waiting = [one_line(visible(line), 120) for line in found.waiting[:MAX_LISTED]]
    failed = [_trouble(request, trouble) for trouble in found.troubles[:MAX_LISTED]]
    failed += [_call(request, entry) for entry in reversed(found.failed)]
    changed = [_call(request, entry) for entry in reversed(found.changed[:MAX_LISTED])]
    blocks = [
        *_section("Waiting", waiting, len(found.waiting)),
        *_section("Failed or not run", failed, len(found.troubles) + found.failures),
        *_ran(request, found),
        *_section("Changed", changed, found.changes),
    ]
    if found.spent.tokens is not None:
        blocks += [title("Spent"), text(usage.describe(found.spent))]
    if found.partial:
        blocks.append(note("There was too much to read, so only the latest work is counted."))
    elif not blocks:
        return f"Nothing has run since {since}, and nothing waits for you."
    hints = ["/inbox shows what waits."] * bool(found.waiting)
    hints += ["/audit lists every call."] * (request.person.is_owner and bool(failed or changed))
    return say(f"Since {since}", *blocks, *[note(" ".join(hints))] * bool(hints))


def _parse_days(args: str) -> int:
    words = " ".join(args.lower().split())
    if words in _DAYS:
        return _DAYS[words]
    if found := re.fullmatch(r"([1-9][0-9]{0,8})(?: ?d| days?)?", words):
        return int(found[1])
    raise UserError("Use /recap for what is new, /recap today, or a number of days: /recap 7.")


def _section(heading: str, lines: Sequence[str], total: int) -> list[Block]:
    more = [f"…and {total - len(lines):,} more"] * (total > len(lines))
    return [title(heading), text("\n".join([*lines, *more]))] if lines else []


def _ran(request: Request, found: Recap) -> list[Block]:
    lines = [
        f"{asker(request, spec)}: {count(times, 'run' if spec.label else 'request')}"
        for spec, times in found.ran[:MAX_LISTED]
    ]
    if rest := sum(times for _, times in found.ran[MAX_LISTED:]):
        lines.append(f"Others: {count(rest, 'run')}")
    if found.running:
        lines.append(f"Not finished yet: {found.running:,}")
    return _section("Ran", lines, 0)


def _call(request: Request, entry: Entry) -> str:
    """Word a call. No arguments or heading go with it, so it says on what, and for whom."""
    spec = entry.task.spec
    who = one_line(visible(spec.label), 80) or name(request, spec.person)
    return f"{in_words(request, entry, entry.subject)} Asked by {who}."


def _trouble(request: Request, trouble: Trouble) -> str:
    if trouble.spec.label:
        what = trouble.status + f" {trouble.times:,} times" * (trouble.times > 1)
    else:
        what = f"{count(trouble.times, 'request')} failed"
    cause = one_line(visible(trouble.cause), 160)
    return f"⚠️ {asker(request, trouble.spec)}: {what}. {cause}".strip()


def install(rt: Runtime) -> None:
    about = "Sum up what happened since you last looked"
    rt.shared(Commands).add(Command("recap", about, show_recap, "[DAYS]", private=True))
