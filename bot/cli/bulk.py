"""Showing how work on many files goes, and how it went."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from core.memory.folders import FAILED, Report
from core.text import visible

MAX_NOTES = 100


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a progress bar, if stderr is a terminal. Yields the function that advances it."""
    hidden = not sys.stderr.isatty()
    with typer.progressbar(
        length=total, label=label, show_pos=True, file=sys.stderr, hidden=hidden
    ) as bar:
        yield bar.update


def finish(report: Report, heading: str, *foot: str) -> None:
    """Print the outcome. The exit status is 1 if any file failed."""
    for note in report.notes[:MAX_NOTES]:
        print(visible(note), file=sys.stderr)
    if len(report.notes) > MAX_NOTES:
        print(f"And {len(report.notes) - MAX_NOTES:,} more.", file=sys.stderr)
    counts = ", ".join(f"{number:,} {what}" for what, number in sorted(report.counts.items()))
    print(f"{heading}: {counts or 'nothing'}.", *foot, sep="\n")
    if report.counts[FAILED]:
        raise typer.Exit(1)
