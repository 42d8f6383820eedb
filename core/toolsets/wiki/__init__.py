"""The `wiki` group. The wiki belongs to the owners together, so all of its tools are private."""

from core.runtime import Runtime
from core.tools.registry import Registry
from core.toolsets.wiki import reading, writing


def install(rt: Runtime) -> None:
    rt.shared(Registry).add(
        "wiki", "the owners' notes, as linked pages", [*reading.TOOLS, *writing.TOOLS]
    )
