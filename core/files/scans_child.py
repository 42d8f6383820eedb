"""What `scans` runs in a process of its own. It imports little, to start fast."""

import tempfile
from zipfile import ZipFile

from core.errors import ToolError
from core.files import archives, parsers, pictures

MAX_PICTURE = 50 * 2**20


def take_out(descriptor: int, name: str, numbers: list[int]) -> list[tuple[str, str]]:
    from core.files import office

    found = []
    with parsers.parsing(descriptor, name) as file:
        if not archives.is_document(ZipFile(file), name):
            raise ToolError("past_the_end", f"{name} is an archive, so it has no `page`.")
        for number, packed in zip(numbers, office.open_pictures(file, name, numbers), strict=True):
            label = f"Picture {number} of {name}"
            with packed, tempfile.TemporaryFile() as copy:
                if copy.write(packed.read(MAX_PICTURE + 1)) > MAX_PICTURE:
                    raise ToolError("too_large", f"{label} is larger than {MAX_PICTURE >> 20} MB.")
                copy.flush()
                found += pictures.fit_image(copy.fileno(), label, 1)
    return found


def draw(descriptor: int, name: str, numbers: list[int], password: str) -> list[tuple[str, str]]:
    from core.files.pdf.pages import drawn

    with parsers.parsing(descriptor, name) as file:
        found = drawn(file, name, numbers, password, pictures.MAX_SIDE)
        return [pictures.encoded(page, sharp=True) for page in found]
