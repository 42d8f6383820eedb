"""Putting the owner's own files into a World."""

import textwrap


def write(home, files):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(textwrap.dedent(text).lstrip("\n"))


async def reload(world, files):
    """Write these files, and return what /reload says."""
    write(world.home, files)
    return await world.ask("/reload")
