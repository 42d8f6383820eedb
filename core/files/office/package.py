"""The XML parts of a zipped document, and the links between them.

Names lose their namespaces, which differ between versions of a format. An attribute that holds
the id of a link keeps the prefix `r:`.
"""

import posixpath
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from io import BytesIO
from typing import IO, NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from core.formats.choices import Legend
from core.formats.tabs import Tabs

Events = Iterator[tuple[str, Element]]
CHUNK = 2**20
_NOTHING = Element("")


class Link(NamedTuple):
    kind: str = ""
    target: str = ""  # A part, or an address outside the file.


class Package:
    def __init__(self, archive: ZipFile, enclosed: bool = False) -> None:
        self.archive = archive
        self.enclosed = enclosed  # In a message, where `read_file` cannot reach its pictures.
        self.unshown = set[str]()  # What a reader sees and the text lacks, for its last line.
        self.tabs, self.legend = Tabs(), Legend()
        self.frames = 0  # The sets of floating text boxes, whose order is known only within each.
        self.pictures: dict[str, int] = {}  # The parts that the text has numbered so far.
        self._parts = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        self._links: dict[str, dict[str, Link]] = {}

    def has(self, part: str) -> bool:
        return part.lower() in self._parts

    def open(self, part: str) -> IO[bytes]:
        return self.archive.open(self._parts.get(part.lower(), part))

    def xml(self, part: str) -> Element:
        """Parse a part whole. One that is absent is empty."""
        return self.stream(part, ()) if self.has(part) else Element("")

    def stream(self, part: str, containers: Collection[str]) -> Element:
        """Parse a part while it is read. A container's children can only be looped over, once.

        The whole tree of a long table would take a thousand times the size of its file.
        """
        return _root(self.open(part), containers)

    def around(self, part: str, tag: str) -> Element:
        """Parse a part without the content of one element, which is skipped at little cost."""
        start, end = (re.compile(rf"<{slash}(\w+:)?{tag}>".encode()) for slash in ("", "/"))
        with self.open(part) as file:
            data = file.read(CHUNK)
            if not (opening := start.search(data)):
                return self.xml(part)
            head = data[: opening.end()]
            while not (closing := end.search(data)) and (more := file.read(CHUNK)):
                data = data[-100:] + more
            tail = data[closing.start() :] + file.read() if closing else b""
        return _root(BytesIO(head + tail), ())

    def links(self, part: str) -> dict[str, Link]:
        if part not in self._links:
            folder, name = posixpath.split(part)
            index = self.xml(posixpath.join(folder, "_rels", f"{name}.rels"))
            self._links[part] = {link.get("Id", ""): self._link(folder, link) for link in index}
        return self._links[part]

    def _link(self, folder: str, link: Element) -> Link:
        target = link.get("Target", "")
        if link.get("TargetMode") != "External":
            path = posixpath.join("/", folder, target.replace("\\", "/"))
            target = posixpath.normpath(path).lstrip("/")
            target = target if self.has(target) else unquote(target)
        return Link(link.get("Type", "").rpartition("/")[2], target)

    def target(self, part: str, link: str | None) -> str:
        return self.links(part).get(link or "", Link()).target

    def linked(self, part: str, kind: str) -> list[str]:
        """List the parts of a kind that a part links to, or else the one with the usual name."""
        found = [link.target for link in self.links(part).values() if link.kind == kind]
        usual = posixpath.join(posixpath.dirname(part), f"{kind}.xml")
        return found or [usual] * self.has(usual)

    def linked_xml(self, part: str, kind: str) -> Element:
        return self.xml(next(iter(self.linked(part, kind)), ""))


def child(element: Element | None, path: str) -> Element:
    """Find an element, or give an empty one with no tag."""
    found = None if element is None else element.find(path)
    return _NOTHING if found is None else found


def value(element: Element | None, path: str, default: str = "") -> str:
    """Give the `val` of a child, which is how Office states most properties."""
    return child(element, path).get("val", default)


def whole(text: str | None, default: int = 0) -> int:
    return int(text) if text and re.fullmatch(r"-?\d{1,12}", text) else default


def is_on(text: str | None) -> bool:
    return text in ("1", "true", "on")


def switch(element: Element | None, path: str) -> bool:
    """Tell whether a child is there and on. One with no value is on."""
    return bool(child(element, path).tag) and is_on(value(element, path, "1"))


class _Container(Element):
    """An element whose children are parsed as they are asked for, and then let go."""

    children: Iterator[Element]

    def __iter__(self) -> Iterator[Element]:
        return self.children


def _root(file: IO[bytes], containers: Collection[str]) -> Element:
    events = iterparse(file, ("start", "end"))
    return _read(next(events)[1], events, containers)


def _read(element: Element, events: Events, containers: Collection[str]) -> Element:
    _rename(element)
    if element.tag in containers:
        container = _Container(element.tag, element.attrib)
        container.children = _children(element, events, containers)
        return container
    for event, inner in events:
        if inner is element:
            break
        if event == "start":
            _rename(inner)
    return element


def _children(parent: Element, events: Events, containers: Collection[str]) -> Iterator[Element]:
    for _, element in events:
        if element is parent:
            return
        yield (found := _read(element, events, containers))
        if isinstance(found, _Container):
            for _ in found:  # Whatever its reader did not want.
                pass
        parent.remove(element)


def _rename(element: Element) -> None:
    element.tag = _local(element.tag)
    if (items := element.items()) and "{" in "".join(element.keys()):
        element.attrib = {_attribute(key): text for key, text in items}


@lru_cache(maxsize=4096)
def _local(name: str) -> str:
    return name.rpartition("}")[2]


@lru_cache(maxsize=4096)
def _attribute(name: str) -> str:
    return "r:" * ("/relationships}" in name) + _local(name)
