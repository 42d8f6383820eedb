"""The log: one line for each event on stderr, with no secret in it."""

import logging
import sys
import traceback

from core import tracing
from core.runtime import Runtime
from core.secrets import Secrets
from core.settings import HOME, Setting, Settings

OURS = ("bot", "core", "jobs", "sayso")
FILE = "terminal.log"
MAX_FILE_BYTES = 1_000_000


def _parse_level(text: str) -> int:
    if text.lower() not in ("debug", "info", "warning", "error"):
        raise ValueError("it must be debug, info, warning or error")
    return logging.getLevelNamesMapping()[text.upper()]


LEVEL = Setting(
    "SAYSO_LOG_LEVEL", _parse_level, "info", "debug", "How much is logged: debug to error"
)


class MaskingFormatter(logging.Formatter):
    """Masks the finished text, so that tracebacks and the libraries' records are covered."""

    def __init__(self, secrets: Secrets) -> None:
        line = "%(asctime)s %(levelname)s %(tag)s%(name)s: %(message)s"
        super().__init__(line, "%Y-%m-%d %H:%M:%S")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        run = tracing.run_of(record)
        record.tag = tag = f"[run {run}] " if run else ""
        # Further lines are indented, so that no text from outside can pass for a record.
        return f"\n  {tag}".join(self._secrets.mask(super().format(record)).splitlines())


def start(secrets: Secrets, level: int, handler: logging.Handler | None = None) -> None:
    """Set up logging.

    Libraries log only from warnings up: below that, they print whole requests.
    """
    handler = handler or logging.StreamHandler()
    handler.setFormatter(MaskingFormatter(secrets))
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in OURS:
        logging.getLogger(name).setLevel(level)
    sys.excepthook = lambda *error: print(
        secrets.mask("".join(traceback.format_exception(*error))), end="", file=sys.stderr
    )


def to_file(settings: Settings) -> None:
    """Log to a file in the home, for commands that use the terminal themselves.

    The home must exist by the time that the first line is logged.
    """
    from logging.handlers import RotatingFileHandler

    file = RotatingFileHandler(
        settings[HOME] / FILE, maxBytes=MAX_FILE_BYTES, backupCount=1, encoding="utf-8", delay=True
    )
    start(settings.secrets, settings[LEVEL], file)


def install(rt: Runtime) -> None:
    rt.settings.declare(LEVEL)
