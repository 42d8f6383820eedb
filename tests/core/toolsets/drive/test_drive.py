import io

import openpyxl
import pytest

from tests.accounts import peek
from tests.core.agent.test_corrections import check, step, suggested
from tests.core.files.test_pdf import SCAN, at, pdf
from tests.standins import ToolCall
from tests.world import CHANGE

APPEND, UPDATE = "append_google_sheet_rows", "update_google_sheet"


@pytest.fixture
async def world(connected, drive):
    return await connected(drive, "google")


async def approve(world, card):
    await world.press(card, "Approve")
    return (await world.calls())[-1].result


async def test_files_are_found_and_read_in_pages(world, drive):
    doc = drive.add_doc("Ada's plan", "a" * 12_000 + "the end")
    sheet = drive.add_sheet("Ada's budget", tab="Q1 '30")
    sheet["cells"] = {(1, 1): {"stringValue": "Rent"}, (499, 0): {"numberValue": 5}}
    first = await peek(world, "search_google_drive", query="Ada's", limit=1)
    assert (
        "“Ada's plan” · Doc · changed 2030-03-01" in first.content and "cursor 1" in first.content
    )
    [ref] = (await peek(world, "search_google_drive", kind="sheet")).refs
    assert (await peek(world, "search_google_drive", query="Ada's", cursor="1")).refs == (ref,)
    nothing = (await peek(world, "search_google_drive", query="\\' or")).content
    assert nothing == "No files match."

    link = f"https://docs.google.com/document/u/0/d/{doc['id']}/edit?tab=t.0#heading=h.1"
    assert "repeat with offset 12000" in (await peek(world, "read_google_doc", ref=link)).content
    rest = await peek(world, "read_google_doc", ref=first.refs[0], offset=12_000)
    assert rest.content.endswith("\n\nthe end")
    assert (await peek(world, "read_google_doc", ref="../about")).code == "bad_ref"

    top = (await peek(world, "read_google_sheet", ref=ref)).content
    assert top.endswith("""A2: ["", "Rent"]\nNot read, perhaps empty: 'Q1 ''30'!A193:Z1000""")
    rest = await peek(world, "read_google_sheet", ref=ref, range="'Q1 ''30'!A:B")
    assert rest.content.endswith('A500: ["5"]')


def paragraph(*elements, **more):
    runs = [{"textRun": {"content": e}} if isinstance(e, str) else e for e in (*elements, "\n")]
    return {"paragraph": {"elements": runs} | more}


async def test_a_doc_is_read_as_it_looks(world, drive):
    struck = {"textRun": {"content": "not ", "textStyle": {"strikethrough": True}}}
    raised = {"textRun": {"content": "6", "textStyle": {"baselineOffset": "SUPERSCRIPT"}}}
    offered = {"textRun": {"content": "Never", "suggestedInsertionIds": ["s"]}}
    chosen = {"textRun": {"content": "no", "textStyle": {"underline": True}}}
    note = {"footnoteReference": {"footnoteId": "f", "footnoteNumber": "1"}}
    levels = [{"glyphType": "DECIMAL"}, {"glyphType": "ALPHA", "glyphFormat": "%0(%1)"}]
    merged = {"content": [paragraph("Paid")], "tableCellStyle": {"columnSpan": 2}}
    red = {"color": {"rgbColor": {"red": 1}}}
    inked, lit = (
        {"textRun": {"content": "Al", "textStyle": {f"{layer}groundColor": red}}}
        for layer in ("fore", "back")
    )
    filled = {"content": [paragraph()], "tableCellStyle": {"backgroundColor": red}}
    content = [
        paragraph("Do ", struck, "pay 10", raised, note, bullet={"listId": "l"}),
        paragraph(offered, " yes/", chosen, bullet={"listId": "l", "nestingLevel": 1}),
        {"table": {"tableRows": [{"tableCells": [merged, filled]}]}},
        paragraph(inked, " and ", lit),
        paragraph("Red = late"),
    ]
    tab = {"body": {"content": content}, "footnotes": {"f": {"content": [paragraph("Net")]}}}
    tab["lists"] = {"l": {"listProperties": {"nestingLevels": levels}}}
    doc = drive.add_doc("Lease", "", tab=tab)
    assert (await peek(world, "read_google_doc", ref=doc["id"])).content.splitlines()[1:] == [
        "[Not shown in this text: any comments, and styling that has no mark]",
        "",
        "1. Do [struck out: not] pay 10⁶[footnote 1]",
        "  1(a) [suggested insertion: Never] yes/[underlined: no]",
        "| Paid [spans 2 columns] | [shaded red] |",
        "[in red: Al] and [highlighted red: Al]",
        "Red = late",
        "[Footnote 1: Net]",
    ]
    assert "is a Google Doc" in (await peek(world, "read_google_sheet", ref=doc["id"])).content
    ruled = {"tabStops": [{"offset": {"magnitude": at}} for at in (90, 200)]}
    for item in ("Keys", "Deposit paid in May for the flat"):
        lines = [paragraph(t, paragraphStyle=ruled) for t in ("Item\tIn\tOut", f"{item}\t25")]
        doc = drive.add_doc(item, "", tab={"body": {"content": lines}})
        text = (await peek(world, "read_google_doc", ref=doc["id"])).content
        assert ("typed tabs" in text) == (item != "Keys")


async def test_a_pdf_in_drive_is_found_and_read_like_an_attachment(world, drive):
    native = "application/vnd.google-apps"
    folder = drive.add_file("Leases", f"{native}.folder")
    lease = drive.add_file("Lease.pdf", "application/pdf", pdf(at(50, 700, "Rent is 900"), SCAN))
    found = await peek(world, "search_google_drive", query="Lease")
    (ref,) = found.refs
    assert "“Lease.pdf” · a PDF" in found.content
    call = suggested((await peek(world, "read_google_sheet", ref=ref)).recovery_action)
    read = await peek(world, call.name, **call.args)
    assert "Rent is 900" in read.content and len(read.images) == 1 and read.outside
    assert "a folder" in (await peek(world, "read_google_doc", ref=folder["id"])).content
    lease["data"] = lease["data"][:60]
    damaged = await peek(world, "read_google_doc", ref=ref)
    assert damaged.code == "damaged" and damaged.outside
    lease["bytes"] = 10**9
    assert (await peek(world, "read_google_doc", ref=ref)).code == "too_large"
    slides = drive.add_file("Plans", f"{native}.presentation", b"Exported")
    assert "Exported" in (await peek(world, "read_google_doc", ref=slides["id"])).content


async def test_a_sheet_says_that_it_gives_only_values_and_can_be_read_as_it_looks(world, drive):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = "Rent"
    book.active["A1"].font = openpyxl.styles.Font(strike=True)
    book.save(saved)
    ref = drive.add_sheet("Budget", data=saved.getvalue())["id"]
    assert "to read_google_doc" in (await peek(world, "read_google_sheet", ref=ref)).content
    assert "[struck out: Rent]" in (await peek(world, "read_google_doc", ref=ref)).content


async def test_exact_text_is_replaced_and_only_as_the_card_showed(world, drive):
    doc = drive.add_doc("Plan", "🎉 Launch on May 5\nMay 5 is firm", shared=True)
    args = {"ref": doc["id"], "find": "May 5", "text": "June 𝟙"}
    assert "occurs 2 times" in (await world.call("edit_google_doc", **args)).content
    assert (await world.call("edit_google_doc", **args | {"find": "may 5"})).code == "no_match"
    card = await world.card("edit_google_doc", replace_all=True, **args)
    assert "- 🎉 Launch on May 5\n+ 🎉 Launch on June 𝟙" in card.text
    assert "it is shared with others" in card.text
    doc["revision"] += 1
    conflict = await approve(world, card)
    assert conflict.code == "conflict"
    read = suggested(conflict.recovery_action)
    assert "May 5 is firm" in (await peek(world, read.name, **read.args)).content
    await world.press(await world.card("edit_google_doc", replace_all=True, **args), "Always allow")
    await world.call("edit_google_doc", ref=doc["id"], find="𝟙\nJune 𝟙 is", text="1,")
    await world.call("edit_google_doc", ref=doc["id"], text="One\r\nTwo\x00")
    assert doc["text"] == "🎉 Launch on June 1, firm\nOne\nTwo\n"
    await world.card("edit_google_doc", ref=drive.add_doc("Other", "")["id"], text="Not granted")


async def test_values_stay_text_unless_formulas_are_on_the_card(world, drive):
    sheet = drive.add_sheet("Budget", size=(10, 3))
    rows = [["=1+1", "007", 7, True]]
    await world.press(await world.card(APPEND, ref=sheet["id"], rows=rows), "Always allow")
    assert list(sheet["cells"].values()) == [
        {"stringValue": "=1+1"}, {"stringValue": "007"}, {"numberValue": 7}, {"boolValue": True}
    ]  # fmt: skip
    await world.card(APPEND, ref=sheet["id"], rows=rows, formulas=True)

    await world.say(f"/tools {UPDATE} approve")
    assert not (await world.call(UPDATE, ref=sheet["id"], range="D1", rows=[[""]])).code
    args = {"ref": sheet["id"], "range": "b1", "rows": [["=A1*2", "+49 30"]], "formulas": True}
    card = await world.card(UPDATE, **args)
    assert 'B1: "007" → formula "=A1*2"\nC1: 7 → "+49 30"' in card.text
    assert [button.label for button in card.buttons] == ["Approve", "Reject", *CHANGE]
    sheet["cells"][0, 2] = {"numberValue": 8}
    conflict = await approve(world, card)
    assert conflict.code == "conflict"
    read = suggested(conflict.recovery_action)
    assert '["007"]' in (await peek(world, read.name, **read.args)).content
    await world.call(UPDATE, approve=True, **args)
    assert [cell for _, cell in sorted(sheet["cells"].items())] == [
        {"stringValue": "=1+1"}, {"formulaValue": "=A1*2"}, {"stringValue": "+49 30"}
    ]  # fmt: skip
    for wrong, message in [
        ({"range": "A1:A2"}, "reach B1, outside the range"),
        ({"range": "A11"}, "The tab ends at D10"),
        ({"rows": [[4111111111111111]]}, "give it as a string"),
        ({"rows": [[]]}, "has no cells"),
    ]:
        assert message in (await world.call(UPDATE, **args | wrong)).content


async def test_an_edit_that_does_not_fit_shows_one_that_does(world, drive):
    sheet, doc = drive.add_sheet("Costs", size=(10, 4)), drive.add_doc("Plan", "x " * 101 + "y y")
    ref, rows, edit = {"ref": sheet["id"]}, {"rows": [[1, 2]]}, {"ref": doc["id"], "text": "z"}
    await check(
        world,
        [
            (
                UPDATE,
                ref | rows | {"range": "A11"},
                ToolCall(APPEND, ref | rows | {"tab": "Sheet1"}),
            ),
            (UPDATE, ref | rows | {"range": "C5:C6"}, {"range": "'Sheet1'!C5:D5"}),
            ("read_google_sheet", ref | {"range": "B3:A1"}, {"range": "'Sheet1'!A1:B3"}),
            (
                "edit_google_doc",
                edit | {"find": "x"},
                ToolCall("read_google_doc", {"ref": doc["id"]}),
            ),
            ("edit_google_doc", edit | {"find": "y"}, {"replace_all": True}),
        ],
    )
    [wide] = await step(world, [ToolCall(UPDATE, ref | rows | {"range": "D1"})])
    assert "only the person can add columns" in wide.content and wide.code == "unavailable"


async def test_no_change_is_made_twice_wherever_the_line_is_cut(world, drive, monkeypatch):
    monkeypatch.setattr("core.toolsets.drive.spreadsheet.MARKERS_KEPT", 2)

    async def cut(tool, method, **args):
        before, args = len(drive.called(method)), args | {"idempotency_key": str(len(drive.calls))}
        drive.cut_before.add(method)
        assert (await world.call(tool, approve=True, **args)).code == "uncertain"
        drive.cut_after.add(method)
        result = await world.call(tool, approve=True, **args)
        assert not result.code and not drive.cut_after
        assert (await peek(world, tool, **args)).content.startswith("Already done")
        assert len(drive.called(method)) == before + 1
        return result.refs[0]

    ref = await cut("create_google_doc", "drive.files.create", title="Log", text="Süß, old")
    await cut("edit_google_doc", "docs.documents.batchUpdate", ref=ref, text="Süß")
    await cut("edit_google_doc", "docs.documents.batchUpdate", ref=ref, find=", old", text="")
    namesake = drive.add_sheet("Log")
    ref = await cut("create_google_sheet", "sheets.spreadsheets.create", title="Log", rows=[[1]])
    await cut(APPEND, "sheets.spreadsheets.batchUpdate", ref=ref, rows=[[1]])
    await cut(UPDATE, "sheets.spreadsheets.batchUpdate", ref=ref, range="A1", rows=[[2]])
    doc, _, sheet = drive.files.values()
    assert doc["text"] == "Süß\nSüß\n" and not namesake["cells"]
    assert sheet["cells"] == {(0, 0): {"numberValue": 2}, (1, 0): {"numberValue": 1}}
    assert len(sheet["marks"]) == 2


async def test_errors_show_the_call_that_works(world, drive):
    doc, sheet = drive.add_doc("Plan", "Text")["id"], drive.add_sheet("Budget")["id"]
    read_doc = ToolCall("read_google_doc", {"ref": doc})
    read_sheet = ToolCall("read_google_sheet", {"ref": sheet})
    search = ToolCall("search_google_drive", {"query": "Budget", "account": "google"})
    cases = [
        ("read_google_doc", {"ref": doc, "offset": 99}, read_doc),
        ("edit_google_doc", {"ref": doc, "tab": "Notes", "text": "x"}, read_doc),
        ("edit_google_doc", {"ref": doc, "find": "Other", "text": "x"}, read_doc),
        ("read_google_sheet", {"ref": sheet, "range": "Costs"}, read_sheet),
        (APPEND, {"ref": sheet, "tab": "Costs", "rows": [[1]]}, read_sheet),
        ("read_google_sheet", {"ref": "Budget"}, search),
        ("read_google_doc", {"ref": "Budget"}, search),
    ]
    await check(world, cases)
