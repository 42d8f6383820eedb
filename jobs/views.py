"""Jobs and their history as lines of text, for chats, models and the command line."""

from datetime import datetime

from core.records import Json
from core.runtime import Runtime
from core.store.db import Tx
from core.text import one_line
from jobs import contract, history, status
from jobs.book import Job
from jobs.history import Occurrence


def standing(tx: Tx, job: Job) -> str:
    if job.state != "active":
        return ("Paused" if job.state == "paused" else "Finished") + (job.why and f": {job.why}")
    return f"Next {job.plan.schedule.show(job.next_at, tx.now)}" if job.next_at else "Listening"


def past(tx: Tx, job: Job, limit: int) -> list[Occurrence]:
    return [status.refreshed(tx, occurrence) for occurrence in history.recent(tx, job.id, limit)]


def summary(tx: Tx, job: Job) -> str:
    last = [f"last run {o.status}" for o in past(tx, job, 1) if job.plan.kind != "reminder"]
    return " · ".join([one_line(contract.when(job.plan), 100), standing(tx, job), *last])


def heading(job: Job) -> str:
    kind = "" if job.plan.kind == "automation" else f" ({job.plan.kind})"
    return f"#{job.id} {job.name}{kind}"


def details(tx: Tx, rt: Runtime, job: Job) -> str:
    state = [] if job.state == "active" else [standing(tx, job)]
    return "\n".join([*state, *contract.terms(tx, rt, job.plan, job.next_at)])


def line(tx: Tx, job: Job, occurrence: Occurrence) -> str:
    o = occurrence
    parts = [
        o.status + (f" {o.times:,} times" if o.times > 1 else ""),
        "late" if o.late else "",
        "by hand" if o.how == "hand" else "",
        o.delivery or ("nothing sent" if o.run_id and o.status != "running" else ""),
    ]
    when = job.plan.schedule.show(o.due_at, tx.now)
    detail = f". {one_line(o.detail, 200)}" if o.detail else ""
    return f"{when}: {', '.join(filter(None, parts))}{detail}"


def data(tx: Tx, job: Job) -> Json:
    zone, last = job.plan.schedule.zone, past(tx, job, 1)
    next_run = job.next_at and datetime.fromtimestamp(job.next_at, zone)
    return {
        "id": job.id,
        "name": job.name,
        "kind": job.plan.kind,
        "state": job.state,
        "schedule": contract.when(job.plan),
        "timezone": zone.key,
        "next_run": next_run.isoformat(timespec="seconds") if next_run else None,
        "last_status": last[0].status if last else None,
    }
