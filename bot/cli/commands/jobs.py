"""`sayso jobs`. It changes rows; the running bot notices within a second."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from bot.app import App
from bot.cli.shared import Json, as_local, print_listing, with_app
from core.chat.people import Person
from core.formats import yamlfile
from core.runtime import Runtime
from core.store.db import Tx
from core.text import visible
from jobs import views, yaml_format
from jobs.events import intake
from jobs.operations import events, scheduled
from jobs.stored import Job

Name = Annotated[list[str], typer.Argument(metavar="NAME", help="The job's name or number.")]

command = typer.Typer(help="See and manage automations and reminders.")


@command.callback(invoke_without_command=True)
def _bare(context: typer.Context, as_json: Json = False) -> None:
    if not context.invoked_subcommand:
        list_(as_json)


def _readable(tx: Tx, job: Job, as_json: bool, **times: float | None) -> dict[str, object]:
    """Write times as a person reads them. JSON keeps the ISO form."""
    show = job.plan.schedule.show
    return {} if as_json else {key: show(at, tx.now) for key, at in times.items() if at}


@command.command("list")
def list_(as_json: Json = False) -> None:
    """List what is scheduled, the next one due first."""

    def rows(tx: Tx, rt: Runtime, owner: Person) -> list[dict[str, object]]:
        found = scheduled.list_jobs(tx, rt, owner)
        return [views.data(tx, j) | _readable(tx, j, as_json, next_run=j.next_at) for j in found]

    columns = ("id", "name", "kind", "state", "next_run", "timezone", "last_status", "schedule")
    print_listing(with_app(as_local(rows)), as_json, "Nothing is scheduled.", columns)


@command.command()
def show(name: Name) -> None:
    """Show a job's terms."""

    def terms(tx: Tx, rt: Runtime, owner: Person) -> str:
        job = scheduled.find(tx, rt, owner, " ".join(name))
        return f"{views.heading(job)}\n{views.details(tx, rt, job)}"

    print(visible(with_app(as_local(terms))))


@command.command()
def history(name: Name, as_json: Json = False) -> None:
    """List a job's runs, the newest first."""

    def rows(tx: Tx, rt: Runtime, owner: Person) -> list[dict[str, object]]:
        job, past = scheduled.past_runs(tx, rt, owner, " ".join(name))
        return [views.run_data(job, o) | _readable(tx, job, as_json, due=o.due_at) for o in past]

    columns = ("due", "status", "times", "late", "delivery", "detail", "report")
    print_listing(with_app(as_local(rows)), as_json, "It has not run yet.", columns)


@command.command()
def run(name: Name) -> None:
    """Run a job now. Its schedule stays as it is."""
    job, _ = with_app(as_local(scheduled.run_now, None, " ".join(name)))
    print(visible(f"Started “{job.name}”. The running bot does it, and answers in the job's chat."))


@command.command()
def fire(
    name: Name,
    event: Annotated[str, typer.Option(help="The event's kind, for the `events` filter.")] = "",
    id_: Annotated[str, typer.Option("--id", help="A second event with this id is ignored.")] = "",
) -> None:
    """Hand a job an event from standard input, as a webhook would. It needs no open port."""
    if sys.stdin.isatty():
        print("Type the event, and end it with Ctrl-D.", file=sys.stderr)
    body = sys.stdin.buffer.read(intake.MAX_BODY + 1)
    print(visible(with_app(as_local(events.fire, " ".join(name), body, event, id_))))


@command.command()
def rehearse(name: Name) -> None:
    """Run a job with real reads and no changes."""
    plan = with_app(as_local(scheduled.rehearse, None, " ".join(name)))
    started = visible(f"Rehearsing “{plan.name}”. Nothing will be changed.")
    print(f"{started} The running bot does it, and answers in its maker's direct chat.")


@command.command()
def pause(
    name: Name,
    until: Annotated[str, typer.Option(help="When it resumes, such as friday or 2w.")] = "",
) -> None:
    """Keep a job from running until it is resumed, or until a time."""

    def hold(tx: Tx, rt: Runtime, owner: Person) -> str:
        job = scheduled.pause(tx, rt, owner, " ".join(name), "from the command line", until)
        return f"Paused “{job.name}”{views.pause_end(tx, job.plan, job.resume_at)}."

    print(visible(with_app(as_local(hold))))


@command.command()
def resume(name: Name) -> None:
    """Let a paused job run again."""

    def release(tx: Tx, rt: Runtime, owner: Person) -> str:
        return views.resumed(tx, scheduled.resume(tx, rt, owner, " ".join(name)))

    print(visible(with_app(as_local(release))))


@command.command()
def delete(name: Name) -> None:
    """Delete a job and its history, and withdraw its cards."""
    job = with_app(as_local(scheduled.delete, " ".join(name)))
    print(visible(f"Deleted “{job.name}”."))


@command.command()
def export(file: Annotated[Path | None, typer.Argument(help="Default: print it.")] = None) -> None:
    """Write the automations as YAML."""
    content = with_app(as_local(scheduled.export_yaml))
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

    async def load(app: App) -> list[str]:
        await yaml_format.look_up(app.rt, document)
        return await as_local(scheduled.import_yaml, document, dry_run)(app)

    lines = with_app(load)
    print(visible("\n".join(lines + ["This was a dry run. Nothing was saved."] * dry_run)))
