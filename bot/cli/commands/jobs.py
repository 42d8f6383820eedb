"""`sayso jobs`. It changes rows; the running bot notices within a second."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from bot.cli.shared import Json, print_listing, with_app
from core.chat import outbox, people
from core.chat.people import Person
from core.formats import yamlfile
from core.runtime import Runtime
from core.store.db import Tx
from core.text import visible
from jobs import rehearsal, runner, stored, views, yaml_format
from jobs.stored import Job

T = TypeVar("T")
Name = Annotated[list[str], typer.Argument(metavar="NAME", help="The job's name or number.")]

command = typer.Typer(help="See and manage automations and reminders.")


def _transact(work: Callable[[Tx, Runtime, Person], T]) -> T:
    def as_owner(tx: Tx, rt: Runtime) -> T:
        return work(tx, rt, people.find(tx, rt.settings, people.LOCAL))

    return with_app(lambda app: app.rt.store.run(as_owner, app.rt))


def _on_job(name: list[str], work: Callable[[Tx, Runtime, Job], str]) -> None:
    def found(tx: Tx, rt: Runtime, owner: Person) -> str:
        return work(tx, rt, stored.find(tx, " ".join(name), stored.seen_by(owner)))

    print(visible(_transact(found)))


@command.callback(invoke_without_command=True)
def _bare(context: typer.Context, as_json: Json = False) -> None:
    if not context.invoked_subcommand:
        list_(as_json)


@command.command("list")
def list_(as_json: Json = False) -> None:
    """List what is scheduled, the next one due first."""

    def rows(tx: Tx, rt: Runtime, owner: Person) -> list[dict[str, object]]:
        return [
            views.data(tx, job) for job in stored.where(tx, stored.listed(stored.seen_by(owner)))
        ]

    columns = ("id", "name", "kind", "state", "next_run", "last_status", "schedule")
    print_listing(_transact(rows), as_json, "Nothing is scheduled.", columns)


@command.command()
def show(name: Name) -> None:
    """Show a job's terms."""
    _on_job(name, lambda tx, rt, job: f"{views.heading(job)}\n{views.details(tx, rt, job)}")


@command.command()
def history(name: Name, as_json: Json = False) -> None:
    """List a job's runs, the newest first."""

    def rows(tx: Tx, rt: Runtime, owner: Person) -> list[dict[str, object]]:
        job = stored.find(tx, " ".join(name), stored.seen_by(owner))
        return [views.run_data(job, occurrence) for occurrence in views.past(tx, job)]

    columns = ("due", "status", "times", "late", "delivery", "detail")
    print_listing(_transact(rows), as_json, "It has not run yet.", columns)


@command.command()
def run(name: Name) -> None:
    """Run a job now. Its schedule stays as it is."""

    def start(tx: Tx, rt: Runtime, job: Job) -> str:
        started = runner.start_by_hand(tx, rt, job, str(job.plan.spec.address))
        return f"{started} The running bot does it, and answers in the job's chat."

    _on_job(name, start)


@command.command()
def rehearse(name: Name) -> None:
    """Run a job with real reads and no changes."""

    def start(tx: Tx, rt: Runtime, job: Job) -> str:
        spec = job.plan.spec
        show_in = people.find(tx, rt.settings, spec.person, spec.address).privately(spec.address)
        started = rehearsal.start(tx, rt, job.plan, show_in, job.family, job.last_report)
        return f"{started} The running bot does it, and answers in its maker's direct chat."

    _on_job(name, start)


@command.command()
def pause(name: Name) -> None:
    """Keep a job from running until it is resumed."""

    def hold(tx: Tx, rt: Runtime, job: Job) -> str:
        return f"Paused “{stored.pause(tx, job, 'from the command line', people.LOCAL).name}”."

    _on_job(name, hold)


@command.command()
def resume(name: Name) -> None:
    """Let a paused job run again."""

    def release(tx: Tx, rt: Runtime, job: Job) -> str:
        job = stored.resume(tx, job, people.find(tx, rt.settings, people.LOCAL))
        return f"Resumed “{job.name}”. {views.standing(tx, job)}."

    _on_job(name, release)


@command.command()
def delete(name: Name) -> None:
    """Delete a job and its history, and withdraw its cards."""

    def erase(tx: Tx, rt: Runtime, job: Job) -> str:
        stored.delete(tx, rt, job, people.LOCAL)
        return f"Deleted “{job.name}”."

    _on_job(name, erase)


@command.command()
def export(file: Annotated[Path | None, typer.Argument(help="Default: print it.")] = None) -> None:
    """Write the automations as YAML."""
    content = _transact(lambda tx, rt, owner: yaml_format.export(tx))
    if file:
        file.write_text(content, encoding="utf-8")
        print(f"Wrote {file}.")
    else:
        sys.stdout.buffer.write(content.encode())


@command.command("import")
def import_(
    file: Path,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would change.")
    ] = False,
) -> None:
    """Create automations from YAML, and replace those of the same name. All or nothing."""
    document = yamlfile.read(file, str(file))

    def load(tx: Tx, rt: Runtime, owner: Person) -> list[str]:
        if not dry_run:
            return yaml_format.load(tx, rt, document)
        with outbox.intercepted(tx):
            return [*yaml_format.load(tx, rt, document), "This was a dry run. Nothing was saved."]

    print(visible("\n".join(_transact(load))))
