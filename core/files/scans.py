"""Showing the model the pages of a PDF whose text is not enough, such as scans, as pictures.

These functions block. A page's heading in the text says whether it must be looked at. An office
file has no fixed pages, so its own pictures take their place.
"""

import re
from typing import BinaryIO

from core.files import filetypes, scans_child
from core.files.pdf import LOOK
from core.processes.isolated import run_isolated
from core.store.artifacts import Artifacts
from core.types.messages import Image
from core.types.results import ToolError

AT_ONCE = 8  # As many as a request keeps.
_TO_LOOK_AT = re.compile(rf"^\[Page ([1-9]\d{{0,5}}) {LOOK}", re.MULTILINE)


def pages(
    artifacts: Artifacts, file: BinaryIO, name: str, numbers: list[int], password: str = ""
) -> tuple[Image, ...]:
    """Store a picture of each of these pages."""
    descriptor = file.fileno()
    if filetypes.is_zip(file):
        drawn = run_isolated(scans_child.take_out, descriptor, name, numbers, fds=(descriptor,))
    else:
        drawn = run_isolated(
            scans_child.draw, descriptor, name, numbers, password, fds=(descriptor,)
        )
    return stored(artifacts, drawn)


def stored(artifacts: Artifacts, drawn: list[tuple[str, str]]) -> tuple[Image, ...]:
    """Store pictures in Base64, so that no request has to encode them again."""
    return tuple(
        Image(path=str(artifacts.save(data.encode())), media_type=media_type, encoded=True)
        for data, media_type in drawn
    )


def needed(
    artifacts: Artifacts,
    file: BinaryIO,
    name: str,
    text: str,
    most: int = AT_ONCE,
    password: str = "",
) -> tuple[str, tuple[Image, ...]]:
    """Give pictures of the first pages that `text` says must be looked at, and a line on them."""
    numbers = list(dict.fromkeys(map(int, _TO_LOOK_AT.findall(text))))
    if filetypes.is_zip(file):
        from core.files.office import pictures as pasted

        numbers = pasted.needed(text)
    if not numbers:
        return "", ()
    try:
        images = pages(artifacts, file, name, numbers[:most], password)
    except ToolError as error:
        if error.code == "stopped":
            raise
        return f"[No page could be shown as a picture. {error.message}]\n", ()
    note = f"Pages that come as pictures, in this order: {', '.join(map(str, numbers[:most]))}."
    if rest := numbers[most:]:
        note += f" You have not seen {len(rest)} more that must be looked at."
        note += f" read_file with page={rest[0]} shows the next."
    return f"[{note}]\n", images
