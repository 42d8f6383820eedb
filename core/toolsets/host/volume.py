"""The volume of the default speakers."""

import re
from dataclasses import dataclass

from pydantic import Field

from core.tools.context import Context
from core.tools.tool import tool
from core.toolsets.host.programs import ON_HOST, installed, output
from core.types.input import Input
from core.types.policy import Assessment
from core.types.results import Result, ToolError


@dataclass(frozen=True)
class Mixer:
    """The arguments that make one mixer program read, set, mute and unmute the volume."""

    read: tuple[str, ...]
    level: str
    mute: str
    unmute: str


MIXERS = {
    "pactl": Mixer(
        ("get-sink-volume @DEFAULT_SINK@", "get-sink-mute @DEFAULT_SINK@"),
        "set-sink-volume @DEFAULT_SINK@",
        "set-sink-mute @DEFAULT_SINK@ 1",
        "set-sink-mute @DEFAULT_SINK@ 0",
    ),
    "wpctl": Mixer(
        ("get-volume @DEFAULT_AUDIO_SINK@",),
        "set-volume @DEFAULT_AUDIO_SINK@",
        "set-mute @DEFAULT_AUDIO_SINK@ 1",
        "set-mute @DEFAULT_AUDIO_SINK@ 0",
    ),
    "amixer": Mixer(("sget Master",), "sset Master", "sset Master mute", "sset Master unmute"),
}


class Volume(Input):
    level: int | None = Field(None, ge=0, le=100, description="In percent")
    mute: bool | None = None


async def _assess(args: Volume, ctx: Context) -> Assessment:
    changes = args.level is not None or args.mute is not None
    return Assessment(policy=volume_control.policy.but(writes=changes))


@tool(ON_HOST.but(asks=False, needs=(*ON_HOST.needs, "sound")), assess=_assess)
async def volume_control(args: Volume, ctx: Context) -> Result:
    """Set, mute or unmute the host's volume. With no arguments, read it."""
    program = installed(MIXERS) or "pactl"
    mixer = MIXERS[program]
    if args.level is not None:
        await output(program, *mixer.level.split(), f"{args.level}%", changes=True)
    if args.mute is not None:
        await output(program, *(mixer.mute if args.mute else mixer.unmute).split(), changes=True)
    shown = "\n".join([await output(program, *read.split()) for read in mixer.read])
    found = re.search(r"(\d+)%|Volume: (\d+\.\d+)", shown)
    if not found:
        raise ToolError("bad_answer", f"{program} did not tell the volume.")
    level = found[1] or round(float(found[2]) * 100)
    muted = ", muted" if re.search(r"Mute: yes|\[MUTED\]|\[off\]", shown) else ""
    content = f"The volume is {level}%{muted}."
    return Result(content=content, summary=content)
