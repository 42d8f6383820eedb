"""The `sayso` command."""

import atexit
import gc
import importlib
import io
import keyword
import os
import pkgutil
import sys
from types import ModuleType
from typing import Annotated

import typer

from bot.cli import commands
from bot.health import version
from core.errors import UserError
from core.modules import without


def main() -> None:
    os.umask(0o077)
    gc.set_threshold(10_000)  # By default a tenth of the start goes to looking for garbage.
    atexit.register(gc.freeze)  # Or Python looks through every module for it once more at the end.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every locale has every character.
    try:
        with without("httpx._main"):  # httpx's own command line would load 4 MB.
            build(sys.argv[1:])(prog_name="sayso")
    except UserError as error:
        print(error, file=sys.stderr)
        sys.exit(1)
    except OSError as error:
        if not error.filename:
            raise
        sys.exit(f"{error.filename}: {error.strerror}. Check the path, its owner and the disk.")


def build(arguments: list[str]) -> typer.Typer:
    """Build the parser. If `arguments` name a subcommand, only that one is imported."""
    cli = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    cli.callback(invoke_without_command=True)(_bare)
    names = [module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__)]
    if not arguments or arguments[0] in [*names, "--version"]:
        names = [name for name in names if name in arguments[:1]]
    for name in names:
        command = _command(name).command
        if isinstance(command, typer.Typer):
            cli.add_typer(command, name=name)
        else:
            cli.command(name)(command)
    return cli


def _bare(
    context: typer.Context,
    wants_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """An AI agent for Telegram and Slack that does nothing risky without your say-so.

    With no command: guided set-up if nothing is configured, then the bot, or the terminal chat
    if there is no bot token.
    """
    if wants_version:
        print(f"sayso {version.number()}")
        raise typer.Exit
    if not context.invoked_subcommand:
        _start()


def _start() -> None:
    from bot.cli.shared import load_app
    from core.models.providers import MODEL

    app = load_app()
    unconfigured = not app.has_bot_token and not app.rt.settings[MODEL]
    question = "Nothing is set up yet. Connect a model and a bot now?"
    if unconfigured and sys.stdin.isatty() and typer.confirm(question, default=True):
        _command("setup").command()
        app = load_app()
    if app.has_bot_token:
        _command("run").serve(app)
    else:
        _command("chat").talk(app, welcome=True)


def _command(name: str) -> ModuleType:
    return importlib.import_module(f"{commands.__name__}.{name}{'_' * keyword.iskeyword(name)}")
