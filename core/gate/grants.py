"""Grants: the rules saved by "Allow for this task" and "Always allow"."""

from core.chat.people import Person
from core.runs.runs import Run
from core.store.db import Tx
from core.store.tables.gate import grants
from core.types.rules import Rule

OWNERS = "owners"


def holder(run: Run, asker: Person) -> tuple[str, str]:
    """Say whose grants a run uses, as a key and a name.

    The owners share theirs. Each automation and each member has their own.
    """
    if run.spec.unattended:
        return run.family, run.spec.label
    return (OWNERS, "") if asker.is_owner else (asker.id, asker.name)


def add(tx: Tx, rule: Rule, holder: tuple[str, str], by: str, task_id: int | None = None) -> None:
    """Save a rule for good, or only for the task `task_id`, unless it is already held."""
    if rule not in held(tx, rule.tool, holder[0], task_id):
        tx.insert(
            grants,
            tool=rule.tool,
            rule=rule,
            run_id=task_id,
            holder=holder[0],
            holder_name=holder[1],
            granted_by=by,
            created_at=tx.now,
        )


def held(tx: Tx, tool: str, holder: str, task_id: int | None) -> list[Rule]:
    """List a holder's rules for a tool: the lasting ones, and those of this task."""
    c = grants.c
    lasting_or_task = c.run_id.is_(None) | (c.run_id == task_id)
    rows = tx.all(grants.select().where(c.tool == tool, c.holder == holder, lasting_or_task))
    return [Rule.model_validate(row.rule) for row in rows]
