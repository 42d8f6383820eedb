"""Requests to one Sheet."""

from dataclasses import dataclass
from typing import Self

from core.accounts.google import SHEETS, segment
from core.records import Json
from core.text import one_line
from core.tools import idempotency
from core.toolsets.drive.cells import Area, Value
from core.toolsets.drive.files import File

MARK = "sayso"
MARKS_KEPT = 50  # A Sheet has room for 30,000 characters of them, from all apps together.


@dataclass(frozen=True)
class Spreadsheet:
    file: File
    title: str
    tabs: dict[str, Json]  # Their properties, by title.
    marks: list[Json]  # Of Sayso's changes, oldest first.

    @classmethod
    async def open(cls, file: File) -> Self:
        params = {"fields": "properties.title,sheets.properties,developerMetadata"}
        answer = await file.google.call("GET", f"{SHEETS}/spreadsheets/{file.id}", params=params)
        tabs = [sheet["properties"] for sheet in answer["sheets"]]
        marks = [m for m in answer.get("developerMetadata", []) if m["metadataKey"] == MARK]
        return cls(
            file,
            one_line(answer["properties"]["title"], 80),
            {tab["title"]: tab for tab in tabs if "gridProperties" in tab},
            sorted(marks, key=lambda mark: mark["metadataValue"]),
        )

    def area(self, text: str) -> Area:
        return Area.parse(text, list(self.tabs))

    def size(self, tab: str) -> tuple[int, int]:
        """Rows and columns, empty ones included."""
        grid = self.tabs[tab]["gridProperties"]
        return grid["rowCount"], grid["columnCount"]

    def tab_id(self, tab: str) -> int:
        return int(self.tabs[tab].get("sheetId", 0))

    def has(self, attempt: idempotency.Attempt) -> bool:
        return any(mark["metadataValue"].endswith(attempt.token) for mark in self.marks)

    async def values(self, area: Area, formulas: bool) -> list[list[Value]]:
        """Without the empty cells at the end of each row, and the empty rows at the end."""
        rows, columns = self.size(area.tab)
        if area.row > rows or area.column > columns:
            return []
        url = f"{SHEETS}/spreadsheets/{self.file.id}/values/{segment(str(area))}"
        params = {"valueRenderOption": "FORMULA", "dateTimeRenderOption": "FORMATTED_STRING"}
        answer = await self.file.google.call("GET", url, params=params if formulas else {})
        found: list[list[Value]] = answer.get("values", [])
        return found

    async def change(self, attempt: idempotency.Attempt, requests: list[Json]) -> None:
        """All or nothing, with a hidden mark that proves later that it arrived."""
        lookups = [{"metadataId": old["metadataId"]} for old in self.marks[: 1 - MARKS_KEPT]]
        requests = [
            *requests,
            {"createDeveloperMetadata": {"developerMetadata": mark(attempt)}},
            *(
                {"deleteDeveloperMetadata": {"dataFilter": {"developerMetadataLookup": lookup}}}
                for lookup in lookups
            ),
        ]
        url = f"{SHEETS}/spreadsheets/{self.file.id}:batchUpdate"
        await self.file.google.call("POST", url, json={"requests": requests})


def mark(attempt: idempotency.Attempt) -> Json:
    return {
        "metadataKey": MARK,
        "metadataValue": f"{attempt.started_at:.3f} {attempt.token}",
        "location": {"spreadsheet": True},
        "visibility": "PROJECT",
    }
