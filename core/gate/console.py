"""Which calls the console can neither approve nor set off, since its session could be stolen."""

from pathlib import PurePosixPath

from core.chat import ids
from core.runs import runs
from core.runs.calls import Call
from core.runs.runs import Run
from core.store import state
from core.store.db import Tx
from core.types.policy import Assessment

CARRIES_OUT = "it could carry data out"
_OUTWARD = "console outward"
_ON_HOST = {"host", "screen capture"}


def danger(tool: str, assessment: Assessment) -> str | None:
    """Say how a call could hand someone the machine, as the end of "because", or give None."""
    policy = assessment.policy
    paths = [PurePosixPath(target.value) for target in assessment.targets if target.kind == "path"]
    if policy.widens or assessment.sets_off:
        return "it lets Sayso do more without asking"
    if _ON_HOST.intersection(policy.needs):
        return "it acts on Sayso's machine"
    if policy.lasting and not policy.personal:
        return "it adds code or instructions for later runs"
    if policy.writes and any(path.is_absolute() for path in paths):
        return "it changes files outside the workspace"
    if tool == "bash" and policy.writes and not assessment.sandboxed:
        return "its command runs without the sandbox's full protection"  # It could plant a hook.
    return None


def objection(tx: Tx, call: Call) -> str | None:
    """Say why the console cannot approve a call, or give None."""
    if not call.assessment:
        return "it has not been checked"
    held_in = call.assessment.policy.outward and not allows_outward(tx)
    return danger(call.tool, call.assessment) or (CARRIES_OUT if held_in else None)


def has_shaped(tx: Tx, run: Run) -> bool:
    """Tell whether the console had a hand in a run, or in the conversation that it reads."""
    in_its_chat = run.spec.address.channel == ids.CONSOLE and not run.spec.unattended
    return in_its_chat or any(map(ids.is_console, runs.askers(tx, run)))


def allows_outward(tx: Tx) -> bool:
    return bool(state.get(tx, _OUTWARD, False))


def allow_outward(tx: Tx, on: bool) -> None:
    state.put(tx, _OUTWARD, on or None)
