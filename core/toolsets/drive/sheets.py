"""The tools that read, create and change Sheets."""

import hashlib
import json
from dataclasses import replace

from pydantic import Field

from core.accounts.google import SHEETS
from core.errors import Blocked, UserError
from core.records import Json
from core.text import clip, count, one_line
from core.tools import idempotency
from core.tools.context import Context
from core.tools.tool import tool
from core.toolsets.drive import cells, files, spreadsheet
from core.toolsets.drive.cells import Area, Value
from core.toolsets.drive.files import File
from core.toolsets.drive.spreadsheet import Spreadsheet
from core.types.input import Input
from core.types.policy import ALL_LINES, Assessment, Preview
from core.types.results import Result

UNSHOWN = (
    "[Values only. For struck-out text, colours, comments, and merged or hidden cells, give the ref"
    " to read_google_doc.]"
)
MAX_COLUMNS = 100  # In one read.
_CONTENT = "userEnteredValue"
_FORMULAS = Assessment(
    policy=files.CHANGE.but(widens=True),
    reason="it writes formulas, which go on running and can send data to other sites",
    grantable="never",
)


class Read(Input):
    ref: files.Ref
    range: files.Name = Field("", description="A1, such as Tab!A1:D50. Default: the first tab")
    formulas: bool = Field(False, description="Show formulas, not their results")


class Values(idempotency.Keyed):
    rows: cells.Rows = Field(description="Strings stay text, so give numbers as numbers")
    formulas: bool = Field(False, description="Strings that start with = are formulas")

    @property
    def has_formulas(self) -> bool:
        return any(cells.is_formula(value, self.formulas) for row in self.rows for value in row)

    @property
    def data(self) -> list[Json]:
        return cells.row_data(self.rows, self.formulas)

    @property
    def lines(self) -> list[str]:
        shown = (", ".join(cells.shown(value, self.formulas) for value in row) for row in self.rows)
        return [f"+ {line}" for line in shown]


class Create(Values):
    title: files.Name = Field(min_length=1)
    account: files.Name = ""


class Update(Values):
    ref: files.Ref
    range: files.Name = Field(min_length=1, description="A1 range, or its top left cell")


class Append(Values):
    ref: files.Ref
    tab: files.Name = ""


@tool(files.READ)
async def read_google_sheet(args: Read, ctx: Context) -> Result:
    """Read a range of a Google Sheet, and the names of its tabs."""
    sheet = await Spreadsheet.open(files.named(ctx, args.ref, "sheet"))
    asked = sheet.area(args.range)
    rows, columns = sheet.size(asked.tab)
    bottom = max(min(asked.last_row or rows, rows), asked.row)
    right = max(min(asked.last_column or columns, columns), asked.column)
    width = min(right - asked.column + 1, MAX_COLUMNS)
    last = min(bottom, asked.row + cells.MAX_CELLS // width - 1)
    area = replace(asked, last_row=last, last_column=asked.column + width - 1)
    values = await sheet.values(area, args.formulas)
    lines = [
        f"{cells.cell_name(number, area.column)}: {json.dumps(row, ensure_ascii=False)}"
        for number, row in enumerate(values, area.row)
        if row
    ]
    more = []
    if last < bottom:
        rest = replace(area, row=last + 1, last_row=bottom)
        more.append(f"Not read{'' if values[last - area.row :] else ', perhaps empty'}: {rest}")
    if asked.column + width <= right:
        more.append(f"Not read: {replace(area, column=asked.column + width, last_column=right)}")
    tabs = ", ".join(one_line(tab, 100) for tab in sheet.tabs)
    head = [f"“{sheet.title}”, ref {sheet.file.ref}", f"Tabs: {tabs}", f"Range: {area}", UNSHOWN]
    return Result(
        content="\n".join([*head, *(lines or ["(empty)"]), *more]),
        summary=f"{count(len(lines), 'row')} of “{sheet.title}”",
        refs=(sheet.file.ref,),
    )


async def _assess_create(args: Create, ctx: Context) -> Assessment:
    plain = Assessment(policy=files.CREATE, reason=files.WHY_CREATE_ASKS)
    return _FORMULAS if args.has_formulas else plain


async def _show_create(args: Create, ctx: Context) -> Preview:
    account = files.client(ctx, args.account, to_change=True).account
    return Preview(
        title=f"Create the Google Sheet “{args.title}”",
        body="\n".join([f"In {account.label}; only you can see it", "", *args.lines]),
        language="diff",
        unfolded=ALL_LINES * args.has_formulas,
    )


async def _was_created(args: Create, ctx: Context, attempt: idempotency.Attempt) -> Result | None:
    google = files.client(ctx, args.account)
    same = f"name = {files.quoted(args.title)}", f"mimeType = '{files.TYPES['sheet']}'"
    page = await files.matching(google, *same, orderBy="createdTime desc", pageSize=10)
    for found in page.get("files", []):
        if (await Spreadsheet.open(file := File(google, found["id"], "sheet"))).has(attempt):
            return _created(file, args)
    return None


def _created(file: File, args: Create) -> Result:
    return file.receipt(f"Created the Sheet “{args.title}” with {count(len(args.rows), 'row')}")


@idempotency.tool(files.CREATE, assess=_assess_create, preview=_show_create, check=_was_created)
async def create_google_sheet(args: Create, ctx: Context, attempt: idempotency.Attempt) -> Result:
    """Create a Google Sheet."""
    google = files.client(ctx, args.account, to_change=True)
    grid = {"rowCount": max(1000, len(args.rows)), "columnCount": max([26, *map(len, args.rows)])}
    body = {
        "properties": {"title": args.title},
        "sheets": [{"properties": {"gridProperties": grid}, "data": [{"rowData": args.data}]}],
        "developerMetadata": [spreadsheet.marker(attempt)],
    }
    params = {"fields": "spreadsheetId"}
    made = await google.call("POST", f"{SHEETS}/spreadsheets", json=body, params=params)
    return _created(File(google, made["spreadsheetId"], "sheet"), args)


async def _assess_change(args: Update | Append, ctx: Context) -> Assessment:
    if not any(args.rows):
        raise UserError(
            "`rows` has no cells. Give a list of rows, each a list of values."
        ).for_example(rows=[["Rent", 900]])
    file = files.named(ctx, args.ref, "sheet", to_change=True)
    return _FORMULAS if args.has_formulas else file.assessment


async def _was_changed(
    args: Update | Append, ctx: Context, attempt: idempotency.Attempt
) -> Result | None:
    sheet = await _open(args, ctx)
    done = f"Wrote {count(len(args.rows), 'row')} to the Sheet"
    return sheet.file.receipt(done) if sheet.has(attempt) else None


async def _open(args: Update | Append, ctx: Context) -> Spreadsheet:
    return await Spreadsheet.open(files.named(ctx, args.ref, "sheet", to_change=True))


async def _target(args: Update, ctx: Context) -> tuple[Spreadsheet, Area, list[list[Value]]]:
    """Open the Sheet, and return it with the range to write and what that range holds now."""
    sheet = await _open(args, ctx)
    area = sheet.area(args.range).filled_with(args.rows)
    rows, columns = sheet.size(area.tab)
    if (area.last_row or 0) > rows or (area.last_column or 0) > columns:
        end = cells.cell_name(rows, columns)
        error = UserError(f"The tab ends at {end}. Rows can be added after its last filled one.")
        if (area.last_column or 0) > columns:
            raise Blocked(f"The tab ends at {end}, and only the person can add columns to it.")
        raise error.suggesting(
            "append_google_sheet_rows", ref=..., tab=area.tab, rows=..., formulas=...
        )
    return sheet, area, await sheet.values(area, formulas=True)


def _pin(sheet: Spreadsheet, area: Area, old: list[list[Value]]) -> str:
    return hashlib.sha256(json.dumps([sheet.tab_id(area.tab), old]).encode()).hexdigest()


async def _show_update(args: Update, ctx: Context) -> Preview:
    sheet, area, old = await _target(args, ctx)
    before = {(y, x): value for y, row in enumerate(old) for x, value in enumerate(row)}
    lines = [
        f"{cells.cell_name(area.row + y, area.column + x)}: "
        f"{clip(cells.shown(before.get((y, x)), True), 200)} → {cells.shown(value, args.formulas)}"
        for y, row in enumerate(args.rows)
        for x, value in enumerate(row)
    ]
    return Preview(
        title=f"Change {count(len(lines), 'cell')} in the Sheet “{sheet.title}”",
        body="\n".join([await sheet.file.sharing_line(), f"Tab: {one_line(area.tab)}", "", *lines]),
        unfolded=ALL_LINES * args.has_formulas,
        pin={"cells": _pin(sheet, area, old)},
    )


@idempotency.tool(files.CHANGE, assess=_assess_change, preview=_show_update, check=_was_changed)
async def update_google_sheet(args: Update, ctx: Context, attempt: idempotency.Attempt) -> Result:
    """Overwrite cells of a Google Sheet. An empty string clears a cell."""
    sheet, area, old = await _target(args, ctx)
    if ctx.pin.get("cells") not in (None, _pin(sheet, area, old)):
        raise files.changed_meanwhile("sheet", range=...)
    start = {"rowIndex": area.row - 1, "columnIndex": area.column - 1}
    start["sheetId"] = sheet.tab_id(area.tab)
    update = {"start": start, "rows": args.data, "fields": _CONTENT}
    await sheet.change(attempt, [{"updateCells": update}])
    return sheet.file.receipt(f"Changed {area.corners} in the Sheet")


async def _tab(args: Append, ctx: Context) -> tuple[Spreadsheet, str]:
    sheet = await _open(args, ctx)
    return sheet, sheet.area(f"{args.tab}!A1").tab


async def _show_append(args: Append, ctx: Context) -> Preview:
    sheet, tab = await _tab(args, ctx)
    return Preview(
        title=f"Append {count(len(args.rows), 'row')} to the Sheet “{sheet.title}”",
        body="\n".join([await sheet.file.sharing_line(), f"Tab: {one_line(tab)}", "", *args.lines]),
        language="diff",
        unfolded=ALL_LINES * args.has_formulas,
        pin={"tab": sheet.tab_id(tab)},
    )


@idempotency.tool(files.CHANGE, assess=_assess_change, preview=_show_append, check=_was_changed)
async def append_google_sheet_rows(
    args: Append, ctx: Context, attempt: idempotency.Attempt
) -> Result:
    """Add rows below the last one of a Google Sheet."""
    sheet, tab = await _tab(args, ctx)
    tab_id = sheet.tab_id(tab)
    if ctx.pin.get("tab", tab_id) != tab_id:
        raise files.changed_meanwhile("sheet", range=...)
    requests: list[Json] = []
    if (lacking := max(map(len, args.rows)) - sheet.size(tab)[1]) > 0:
        wider = {"sheetId": tab_id, "dimension": "COLUMNS", "length": lacking}
        requests.append({"appendDimension": wider})
    requests.append({"appendCells": {"sheetId": tab_id, "rows": args.data, "fields": _CONTENT}})
    await sheet.change(attempt, requests)
    return sheet.file.receipt(f"Appended {count(len(args.rows), 'row')} to the Sheet")


TOOLS = [read_google_sheet, create_google_sheet, update_google_sheet, append_google_sheet_rows]
