"""Drive, Docs and Sheets, as their references describe them."""

import email
import json
import re
import secrets

from aiohttp import web
from openpyxl.utils.cell import range_boundaries

from tests.standins.google import ADDRESS, Google
from tests.standins.server import ApiError

DOC, SHEET = (f"application/vnd.google-apps.{kind}" for kind in ("document", "spreadsheet"))
_STRING = r"'((?:[^'\\]|\\.)*)'"


class Drive(Google):
    def __init__(self):
        super().__init__()
        self.files = {}

    def add_doc(self, name, text, **more):
        return self._add(name, DOC, text=f"{text}\n", revision=1, ranges={}, **more)

    def add_sheet(self, name, tab="Sheet1", size=(1000, 26), **more):
        """Its `cells` are ExtendedValues by row and column, from 0."""
        return self._add(name, SHEET, tab=tab, size=size, cells={}, marks=[], **more)

    def add_file(self, name, media_type, data=b"", **more):
        return self._add(name, media_type, data=data, **more)

    def drive_files_list(self, call):
        query = call.query["q"]
        if "fullText" in query and "orderBy" in call.query:
            raise ApiError("Sorting is not supported for queries with fullText terms.", 403)
        found = [file for file in self.files.values() if _matches(file, query)]
        first = int(call.query.get("pageToken", 0))
        last = first + int(call.query.get("pageSize", 100))
        page = [_about(file) for file in found[first:last]]
        return {"files": page} | ({"nextPageToken": str(last)} if found[last:] else {})

    def drive_files_get(self, call):
        file = self._file(call)
        return web.Response(body=file["data"]) if call.query.get("alt") == "media" else _about(file)

    def drive_files_export(self, call):
        kind = "spreadsheetml.sheet" if "cells" in self._file(call) else "ml.presentation"
        assert call.query["mimeType"].endswith(kind)
        return web.Response(body=self._file(call)["data"])

    def drive_files_create(self, call):
        head = f"Content-Type: {call.headers['Content-Type']}\r\n\r\n".encode()
        about, text = (
            part.get_payload(decode=True).decode()
            for part in email.message_from_bytes(head + call.body).get_payload()
        )
        about = json.loads(about)
        assert about.pop("mimeType") == DOC
        return _about(self.add_doc(text=text, **about))

    def docs_documents_get(self, call):
        file, content, index = self._file(call), [{"endIndex": 1, "sectionBreak": {}}], 1
        for line in file["text"].splitlines(keepends=True):
            start, elements = index, []
            for word in re.findall(r"[^ ]+ *| +", line):  # Google splits wherever styles change.
                span = {"startIndex": index, "endIndex": (index := index + len(_units(word)) // 2)}
                elements.append(span | {"textRun": {"content": word}})
            content.append(
                {"startIndex": start, "endIndex": index, "paragraph": {"elements": elements}}
            )
        inside = {"body": {"content": content}, "namedRanges": file["ranges"]} | file.get("tab", {})
        tab = {"tabProperties": {"tabId": "t.0", "title": "Tab 1"}, "documentTab": inside}
        return {"title": file["name"], "revisionId": str(file["revision"]), "tabs": [tab]}

    def docs_documents_batchUpdate(self, call):
        file = self._file(call)
        if call.body["writeControl"]["requiredRevisionId"] != str(file["revision"]):
            raise ApiError("The required revision ID does not match the latest revision.")
        units, ranges = _units(f"\0{file['text']}"), dict(file["ranges"])
        for [(kind, request)] in (entry.items() for entry in call.body["requests"]):
            span = request.get("range") or request["location"]
            start, end = (2 * span.get(n, span.get("index")) for n in ("startIndex", "endIndex"))
            if not 2 <= start <= end < len(units) or (start == end) != (kind == "insertText"):
                raise ApiError(f"Invalid {kind}: the range is empty or outside the segment.")
            if kind == "createNamedRange":
                ranges[request["name"]] = {}
            else:
                units = units[:start] + _units(request.get("text", "")) + units[end:]
        file.update(
            text=units.decode("utf-16-le")[1:], ranges=ranges, revision=file["revision"] + 1
        )
        return {}

    def sheets_spreadsheets_create(self, call):
        file = self.add_sheet(call.body["properties"]["title"])
        _write(file, 0, 0, call.body["sheets"][0]["data"][0]["rowData"])
        file["marks"] = [mark | {"metadataId": 1} for mark in call.body["developerMetadata"]]
        return {"spreadsheetId": file["id"]}

    def sheets_spreadsheets_get(self, call):
        file = self._file(call)
        grid = dict(zip(("rowCount", "columnCount"), file["size"], strict=True))
        return {
            "properties": {"title": file["name"]},
            "sheets": [
                {"properties": {"sheetId": 7, "title": file["tab"], "gridProperties": grid}}
            ],
            "developerMetadata": file["marks"],
        }

    def sheets_spreadsheets_values_get(self, call):
        file, (tab, _, corners) = self._file(call), call.path["range"].rpartition("!")
        if tab != "'" + file["tab"].replace("'", "''") + "'":
            raise ApiError(f"Unable to parse range: {call.path['range']}")
        left, top, right, bottom = range_boundaries(corners)
        rows = []
        for (y, x), cell in sorted(file["cells"].items()):
            if top <= y + 1 <= bottom and left <= x + 1 <= right:
                [value] = cell.values()
                rows += [[] for _ in range(y + 2 - top - len(rows))]
                rows[-1] += [""] * (x + 1 - left - len(rows[-1]))
                rows[-1].append(value if "valueRenderOption" in call.query else str(value))
        return {"values": rows} if rows else {}

    def sheets_spreadsheets_batchUpdate(self, call):
        file = self._file(call)
        for request in call.body["requests"]:
            match request:
                case {"updateCells": {"start": {"sheetId": 7} as start, "rows": rows}}:
                    _write(file, start["rowIndex"], start["columnIndex"], rows)
                case {"appendCells": {"sheetId": 7, "rows": rows}}:
                    _write(file, max((y + 1 for y, _ in file["cells"]), default=0), 0, rows)
                case {"appendDimension": {"dimension": "COLUMNS", "length": more}}:
                    file["size"] = file["size"][0], file["size"][1] + more
                case {"createDeveloperMetadata": {"developerMetadata": mark}}:
                    file["marks"].append(mark | {"metadataId": len(self.calls)})
                case {
                    "deleteDeveloperMetadata": {"dataFilter": {"developerMetadataLookup": which}}
                }:
                    file["marks"] = [m for m in file["marks"] if not which.items() <= m.items()]
                case _:
                    raise ApiError(f"Invalid request: {request}")
        return {}

    def _add(self, name, kind, **more):
        file = {"id": f"1{secrets.token_urlsafe(12)}", "name": name, "mimeType": kind} | more
        self.files[file["id"]] = file
        return file

    def _file(self, call):
        [(name, value), *_] = call.path.items()
        if file := self.files.get(value):
            wanted = {"documentId": DOC, "spreadsheetId": SHEET}.get(name, file["mimeType"])
            if file["mimeType"] != wanted:
                raise ApiError("This operation is not supported for this document")
            return file
        raise ApiError("Requested entity was not found.", 404)


def _about(file):
    mine = {"ownedByMe": True, "owners": [{"emailAddress": ADDRESS}], "shared": "shared" in file}
    modified = {"modifiedTime": "2030-03-01T10:00:00.000Z"}
    size = {"size": str(file.get("bytes", len(file["data"])))} if "data" in file else {}
    return {name: file[name] for name in ("id", "name", "mimeType")} | mine | modified | size


def _matches(file, query):
    def values(before):
        return [re.sub(r"\\(.)", r"\1", text) for text in re.findall(before + _STRING, query)]

    if "'" in re.sub(_STRING, "", query):
        raise ApiError("Invalid Value")
    text = f"{file['name']} {file.get('text', '')}".lower()
    return (
        file["mimeType"] in (values("mimeType = ") or [file["mimeType"]])
        and file["mimeType"] not in values("mimeType != ")
        and all(word.lower() in text for word in values("fullText contains "))
        and all(name == file["name"] for name in values("name = "))
        and all(value in file.get("appProperties", {}).values() for value in values("value="))
    )


def _units(text):
    return text.encode("utf-16-le")


def _write(file, top, left, rows):
    for y, row in enumerate(rows, top):
        for x, cell in enumerate(row["values"], left):
            if x >= file["size"][1]:
                raise ApiError("Attempting to write a column beyond the last one.")
            file["cells"].pop((y, x), None)
            file["cells"] |= {(y, x): cell["userEnteredValue"]} if cell else {}
