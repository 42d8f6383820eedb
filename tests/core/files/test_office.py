"""Office files are read as they look. Most files here are built from XML."""

# ruff: noqa: E501

import base64
import io
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.styles import Border, Font, PatternFill, Side
from openpyxl.styles.colors import Color
from PIL import Image

from core.files import documents, office
from core.files.office import arrangement, marks, number_formats, package, shading
from core.formats import cells, tabs
from tests.core.agent.test_attachments import widths
from tests.core.files.test_documents import zipped
from tests.standins.server import Upload

LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def part(root, inside):
    return f'<{root} xmlns="urn:office" xmlns:r="{LINKS}">{inside}</{root.split()[0]}>'


def links(**targets):
    """Write a part's links, each named by its kind and maybe a digit."""
    entries = (
        f'<Relationship Id="{name}" Type="{LINKS}/{name.rstrip("12")}" Target="{target}"'
        + ' TargetMode="External"' * target.startswith("http")
        + "/>"
        for name, target in targets.items()
    )
    return part("Relationships", "".join(entries))


def read(parts, exact=False):
    data = parts if isinstance(parts, bytes) else zipped(parts)
    return "\n".join(office.lines(io.BytesIO(data), "file", exact)).split("\n")


def run(text, look=""):
    return f"<r><rPr>{look}</rPr><t>{text}</t></r>"


def para(text, settings=""):
    return f"<p><pPr>{settings}</pPr>{text if text.startswith('<') else run(text)}</p>"


def item(text, series, depth=0):
    return para(text, f'<numPr><ilvl val="{depth}"/><numId val="{series}"/></numPr>')


def cell(text, settings=""):
    return f"<tc><tcPr>{settings}</tcPr>{''.join(map(para, text.split('|')))}</tc>"


def field(code, result="", data=""):
    edge = '<r><fldChar fldCharType="{}">{}</fldChar></r>'.format
    shown = edge("separate", "") + run(result) if result else ""
    return f"{edge('begin', data)}<r><instrText>{code}</instrText></r>{shown}{edge('end', '')}"


def level(depth, form, text):
    inside = f'<start val="1"/><numFmt val="{form}"/><lvlText val="{text}"/>'
    return f'<lvl ilvl="{depth}">{inside}</lvl>'


CHART = part(
    "chartSpace",
    """<chart><title><tx><rich><p><r><t>Rent</t></r></p></rich></tx></title><plotArea><barChart><ser>
    <tx><v>Flat</v></tx><cat><pt idx="0"><v>May</v></pt><pt idx="1"><v>June</v></pt></cat>
    <val><formatCode>0%</formatCode><pt idx="1"><v>0.25</v></pt></val></ser></barChart></plotArea>
    </chart>""",
)


async def test_a_lease_reaches_the_model_as_it_looks(world):
    box = f"<txbxContent>{para('Sign here')}</txbxContent>"
    body = [
        para("Rent", '<pStyle val="Clause"/>'),
        item(run("Pets are ") + run("no", "<strike/>") + run("t ", "<dstrike/>") + run("fine"), 1, 1),
        item(run("Up to 10") + run("6", '<vertAlign val="superscript"/>'), 1, 1),
        para(run("Gone", '<rStyle val="Cut"/>') + run(" kept", '<rStyle val="Cut"/><strike val="0"/>')),
        para("Notice", '<pStyle val="Subclause"/>'),
        item(
            '<commentRangeStart id="0"/><del author="Ann"><r><delText>30</delText></r></del>'
            f'<ins author="Ann">{run("60")}</ins><commentRangeEnd id="0"/>'
            '<r><commentReference id="0"/><t> days</t><footnoteReference id="7"/></r>',
            1,
            1,
        ),
        item("Annex", 2),
        para(f'<hyperlink r:id="hyperlink">{run("Rules")}</hyperlink>' + run(" x", "<vanish/>")),
        para(field('HYPERLINK "https://b.example"', "Pay") + run(" 5 ", "<b/>")
             + run("m", '<rFonts ascii="Symbol"/>') + run("g")),
        para(field("FORMCHECKBOX", data="<ffData><checkBox><checked/></checkBox></ffData>")
             + '<r><sym font="Wingdings" char="F0A8"/></r>'
             + f"<sdt><sdtPr><showingPlcHdr/></sdtPr><sdtContent>{run('Name')}</sdtContent></sdt>"),
        f"""<tbl><tr>{cell("Item")}{cell("Out")}{cell("In")}</tr>
        <tr>{cell("Fee", '<vMerge val="restart"/>')}{cell("100|200")}{cell("")}</tr>
        <tr>{cell("", "<vMerge/>")}{cell("")}{cell("5")}</tr>
        <tr>{cell("Total", '<gridSpan val="2"/>')}{cell("5")}</tr>
        <tr><trPr><gridBefore val="2"/><del author="Bo"/></trPr>{cell("9")}</tr></tbl>""",
        para(f"<oMath>{run('1')}<f><num>{run('a+b')}</num><den>{run('2')}</den></f></oMath>"),
        para(f"<r><AlternateContent><Choice>{box}</Choice><Fallback>{box}</Fallback></AlternateContent></r>"),
        para('<r><drawing><inline><docPr descr="Plan"/><graphicData><pic/></graphicData></inline></drawing></r>'),
        para('<r><drawing><graphicData><chart r:id="chart"/></graphicData></drawing></r>'),
        para('<r><object><OLEObject ProgID="Excel.Sheet.12"/></object></r>'),
        """<sectPr><headerReference type="default" r:id="header1"/>
        <headerReference type="first" r:id="header2"/></sectPr>""",
    ]  # fmt: skip
    parts = {
        "word/document.xml": part("document", f"<body>{''.join(body)}</body>"),
        "word/_rels/document.xml.rels": links(
            hyperlink="https://a.example", header1="h1.xml", header2="h2.xml", chart="chart.xml",
            styles="s.xml", numbering="n.xml", comments="c.xml", footnotes="f.xml",
        ),
        "word/s.xml": part("styles", """<style styleId="Cut"><rPr><strike/></rPr></style>
            <style styleId="Clause"><pPr><numPr><numId val="1"/></numPr><outlineLvl val="0"/></pPr></style>
            <style styleId="Subclause"><basedOn val="Clause"/></style>"""),
        "word/n.xml": part("numbering", f"""<abstractNum abstractNumId="0">
            {level(0, "upperRoman", "%1.")}{level(1, "lowerLetter", "%1(%2)")}</abstractNum>
            <num numId="1"><abstractNumId val="0"/></num><num numId="2"><abstractNumId val="0"/>
            <lvlOverride ilvl="0"><startOverride val="9"/></lvlOverride></num>"""),
        "word/c.xml": part("comments", f'<comment id="0" author="Bo">{para("Too long")}</comment>'),
        "word/f.xml": part("footnotes", f'<footnote id="7">{para("In writing")}</footnote>'),
        "word/h1.xml": part("hdr", para(run("Draft ") + field("PAGE", "2"))),
        "word/h2.xml": part("hdr", para("Never shown")),
        "word/chart.xml": CHART,
    }  # fmt: skip
    assert read(parts) == [
        "# I. Rent",
        "  I(a) Pets are [struck out: not] fine",
        "  I(b) Up to 10⁶",
        "[struck out: Gone] kept",
        "# II. Notice",
        '  II(a) [deleted by Ann: 30][inserted by Ann: 60][comment by Bo on "60": Too long]'
        " days[footnote 1: In writing]",
        "IX. Annex",
        "[Rules](https://a.example) [hidden: x]",
        "[Pay](https://b.example) 5 μg",
        "☒☐[not filled in: Name]",
        "Item\tOut\tIn",
        "Fee\t100 ¶ 200",
        "[merged with the cell above]\t\t5",
        "Total [spans 2 columns]\t\t5",
        "[row deleted by Bo] \t\t9",
        "[equation: 1 ((a+b)/2)]",
        "[text box: Sign here]",
        "[picture, not shown: Plan]",
        "[bar chart: Rent ¶ Flat: June = 25%]",
        "[embedded file, not shown: Excel.Sheet.12]",
        "[Page header: Draft [page number]]",
        "[Not shown in this text: bold]",
    ]
    (world.workspace / "lease.docx").write_bytes(zipped(parts))
    assert (
        "are [struck out: not] fine" in (await world.call("read_file", path="lease.docx")).content
    )


def budget():
    book, data = Workbook(), io.BytesIO()
    sheet = book.active
    sheet.title = "Budget"
    for row in (
        ["category", "zip", "amount", "rate"],
        ["rent", 501, 900.4, 0.075],
        [None, 502, 100.4, date(2026, 3, 4)],
        ["food", 503, -50, "=C2*2"],
        ["gym", 504, 30, CellRichText("m", TextBlock(InlineFont(vertAlign="superscript"), "2"))],
    ):
        sheet.append(row)
    for row in range(2, 6):
        sheet[f"B{row}"].number_format = "00000"
        sheet[f"C{row}"].number_format = '#,##0 "€";[Red]#,##0 "€"'
    sheet["D2"].number_format, sheet["D3"].number_format = "0.0%", "m/d/yy"
    sheet.merge_cells("A2:A3")
    sheet.row_dimensions[4].hidden = sheet.column_dimensions["B"].hidden = True
    sheet["A5"].font, sheet["A1"].fill = Font(strike=True), PatternFill("solid", "FF0000")
    sheet["D5"].fill = sheet["E5"].fill = PatternFill("solid", "FFFF00")
    sheet["C2"].comment, sheet["F9"].comment = Comment("Rises", "Ann"), Comment("Ask", " ")
    sheet["A4"].hyperlink = "https://a.example"
    sheet.oddFooter.center.text = "In euros, page &P"
    chart = BarChart()
    chart.add_data(Reference(sheet, 3, 2, 3, 5))
    sheet.add_chart(chart, "H2")
    old = book.create_sheet("Old")
    old.sheet_state, old["B3"] = "hidden", "Sum"
    old.merge_cells("B3:D3")
    book.save(data)
    return data.getvalue()


def test_a_workbook_is_read_as_it_looks(monkeypatch):
    monkeypatch.setattr(package, "CHUNK", 1000)  # What follows the rows is found in a later chunk.
    assert read(budget()) == [
        "[Sheet Budget]",
        "category\t[hidden column: zip]\tamount\trate",
        "rent\t[hidden column: 00501]\t900 € [comment by Ann: Rises]\t7.5%",
        "[merged with the cell above]\t[hidden column: 00502]\t100 €\t2026-03-04",
        "[hidden row] [food](https://a.example)\t[hidden column: 00503]\t-50 €"
        "\t=C2*2 [formula with no stored result]",
        "[struck out: gym]\t[hidden column: 00504]\t30 €\t[shaded yellow: m²]\t[shaded yellow]",
        "[Row 9]",
        "\t\t\t\t\t[comment: Ask]",
        "[At H2] [bar chart: Series: its figures are in 'Budget'!$C$2:$C$5]",
        "[Page footer: In euros, page [page number]]",
        "[Sheet Old]",
        "[Note: This sheet is hidden.]",
        "[Row 3]",
        "\tSum [spans 3 columns]",
        "[Not shown in this text: any unmarked colours]",
    ]


async def test_a_chart_adds_stored_values_and_says_which_rows_it_took(world):
    (world.workspace / "budget.xlsx").write_bytes(budget())
    said = (await world.call("send_chart", path="budget.xlsx", values=["amount"])).content
    assert "rent: 1,000.8\nfood: -50.0\ngym: 30.0\n" in said and "(€)" in said
    assert "has 1 hidden row, read like" in said and "has 1 struck-out row" in said
    assert not cells.numbers("10⁶") and not cells.numbers("1½")


@pytest.mark.parametrize("flag", ["0", "1"])
def test_a_zero_that_stands_in_for_a_result_is_not_taken_for_one(flag, tmp_path):
    rows = """<row><c r="A1"><f t="shared" si="0" ref="A1:B1">A2*2</f><v>0</v></c>
    <c r="B1"><f t="shared" si="0"/><v>0</v></c><c t="str"><f>""</f><v/></c><c t="b"><v>1</v></c></row>"""
    book = f'<sheets><sheet name="S" r:id="worksheet"/></sheets><calcPr fullCalcOnLoad="{flag}"/>'
    parts = {
        "xl\\workbook.xml": part("workbook", book),
        "xl/_rels/workbook.xml.rels": links(worksheet="/XL/s.xml"),
        "xl/s.xml": part("worksheet", f"<sheetData>{rows}</sheetData>"),
    }
    shown = [f"={c}2*2 [formula with no stored result]" if flag == "1" else "0" for c in "AB"]
    (file := tmp_path / "export").write_bytes(zipped(parts))
    assert documents.to_text(file).split("\n")[1].split("\t") == [*shown, "", "TRUE"]


def test_numbers_are_shown_as_their_formats_say():
    accounts = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'
    for value, code, text in (
        (1234.5, accounts, "$ 1,234.50"),
        (-1234.5, accounts, "$ (1,234.50)"),
        (0, accounts, "$ -"),
        (-5, "[$£-809]0.00", "-£5.00"),
        (-5, '0" DR";0" CR"', "5 CR"),
        (-5, "0;[Red]0", "-5"),
        (2.675, "0.00", "2.68"),
        (0.075, "0%", "8% [unrounded 7.5%]"),
        (-0.4, "0", "0 [unrounded -0.4]"),
        (1234567, '#,##0.0,,"M"', "1.2M [unrounded 1.23457]"),
        (-1500, '[>=1000]0.0,"K";0', "-1500"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (12345, "0.00E+00", "1.23E+04"),
        (1.5, "# ?/?", "1 1/2"),
        (0.375, "?/8", "3/8"),
        (0.75, "?=/=?", "0.75"),
        (7, ";;;", "[hidden: 7]"),
        (7, 'General" kg"', "7 kg"),
        (1.5, "[h]:mm", "36:00"),
        (0.75, "h:mm AM/PM", "6:00 PM"),
        (46085.5, "DD/MM/YY hh:mm", "2026-03-04 12:00"),
        (46085, "mmm-yy", "Mar-2026"),
        (46085, "dddd", "Wednesday"),
        (1e9, "d/m/y", "1000000000"),
    ):
        assert number_formats.shown(value, code) == text, code
    assert number_formats.shown(0, "d/m/y", in_1904=True) == "1904-01-01"


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.text('0#?.,%/E+-;"\\[]<=1hmsdy @_', max_size=9),
)
def test_no_format_stops_a_number_from_being_read(value, code):
    assert isinstance(number_formats.shown(value, code), str)
    assert isinstance(number_formats.exact(value, code, False), str)


def test_words_older_way_of_merging_columns_gets_the_same_mark():
    row = cell("Sum", '<hMerge val="restart"/>') + cell("", "<hMerge/>") * 2 + cell("5")
    parts = {"word/document.xml": part("document", f"<body><tbl><tr>{row}</tr></tbl></body>")}
    assert read(parts) == ["Sum [spans 3 columns]\t\t\t5"]


def test_slides_are_read_in_order_with_all_that_is_on_them():
    def shape(name, paragraphs, role=""):
        about = f'<cNvPr id="{name}"/><nvPr>{role and f"<ph type={role!r}/>"}</nvPr>'
        return f"<sp><nvSpPr>{about}</nvSpPr><txBody>{paragraphs}</txBody></sp>"

    def slide(shapes, root="sld"):
        return part(root, f"<cSld><spTree>{shapes}</spTree></cSld>")

    def frame(data):
        return f"<graphicFrame><graphic><graphicData>{data}</graphicData></graphic></graphicFrame>"

    numbered = '<buAutoNum type="alphaLcParenR" startAt="2"/>'
    looks = '<r><rPr strike="sngStrike"/><t>not </t></r><r><t>CO</t></r><r><rPr baseline="-25000"/><t>2</t></r>'
    words = "<tc {}><txBody><p><r><t>{}</t></r></p></txBody></tc>".format
    merged = words('gridSpan="2"', "Both") + words('hMerge="1"', "x") + words("", "3")
    first = [
        shape(1, para("Plan", numbered) + para(looks, numbered)),
        shape(2, para("Goals"), "title"),
        shape(3, para("Ship")),
        '<cxnSp><stCxn id="2"/><endCxn id="3"/><tailEnd type="arrow"/></cxnSp>',
        frame(f"<tbl><tr>{merged}</tr></tbl>"),
        frame('<chart r:id="chart"/>'),
        frame('<relIds r:dm="diagramData"/>'),
        '<pic><nvPicPr><cNvPr descr="Team"/></nvPicPr></pic>',
    ]
    points = (f'<pt modelId="{name}"><t>{para(name)}</t></pt>' for name in ("Boss", "Ann"))
    order = "".join(f'<sldId id="1" r:id="{name}"/>' for name in ("slide2", "slide1", "lost"))
    parts = {
        "ppt/presentation.xml": part("presentation", f"<sldIdLst>{order}</sldIdLst>"),
        "ppt/_rels/presentation.xml.rels": links(slide1="1.xml", slide2="2.xml", authors="a.xml"),
        "ppt/1.xml": slide(shape(1, para("Spare")), 'sld show="0"'),
        "ppt/2.xml": slide("".join(first)),
        "ppt/_rels/2.xml.rels": links(
            chart="c.xml", notesSlide="n.xml", comments="m.xml", slideLayout="l.xml", diagramData="d.xml"
        ),
        "ppt/c.xml": CHART,
        "ppt/d.xml": part("dataModel", "".join(points) + '<cxn srcId="Boss" destId="Ann"/>'),
        "ppt/n.xml": slide(shape(1, para("Smile\n\nWave") + para("Go"), "body") + shape(2, para("1"), "sldNum")),
        "ppt/l.xml": slide(shape(1, para("Click to edit"), "title") + shape(2, para("Secret"))),
        "ppt/m.xml": part("cmLst", '<cm authorId="0"><text>Why?</text></cm>'),
        "ppt/a.xml": part("authorLst", '<author id="0" name="Bo"/>'),
    }  # fmt: skip
    assert read(parts) == [
        "[Slide 1]",
        "Goals",
        "b) Plan",
        "c) [struck out: not] CO₂",
        "Ship",
        "[line: Goals → Ship]",
        "Both [spans 2 columns]\t\t3",
        "[bar chart: Rent ¶ Flat: June = 25%]",
        "[diagram: Boss (Ann)]",
        "[picture, not shown: Team]",
        "[On every slide with this layout: Secret]",
        *("Note: Smile", "Note: Wave", "Note: Go"),
        "[comment by Bo: Why?]",
        "[Slide 2]",
        "[This slide is hidden]",
        "Spare",
        "[Slide 3 is missing from the file]",
    ]


def opendocument(body, **more):
    styles = """<style name="Cut" family="text"><text-properties text-line-through-style="solid"/></style>
    <style name="Up" family="text"><text-properties text-position="super 58%"/></style>
    <style name="Off" family="drawing-page"><drawing-page-properties visibility="hidden"/></style>
    <list-style name="L"><list-level-style-number level="1" num-format="1" num-suffix="."/>
    <list-level-style-number level="2" num-format="a" display-levels="2"/></list-style>"""
    inside = f"<automatic-styles>{styles}</automatic-styles><body>{body}</body>"
    return {"content.xml": part("document-content", inside), **more}


def test_opendocument_texts_and_slides_are_read_as_they_look():
    text = """<text><tracked-changes><changed-region id="a"><deletion>
    <change-info><creator>Ann</creator></change-info><p>30</p></deletion></changed-region>
    <changed-region id="b"><insertion/></changed-region></tracked-changes><h outline-level="2">Rent</h>
    <list style-name="L"><list-item><p>Is <span style-name="Cut">not</span> 10<span style-name="Up">6</span></p>
    <list><list-item><p><change change-id="a"/><change-start change-id="b"/>60<change-end change-id="b"/>
    days<note note-class="footnote"><note-citation>1</note-citation><note-body><p>Or so</p></note-body></note></p>
    </list-item></list></list-item></list><list style-name="L" continue-numbering="true"><list-item>
    <p><a href="https://a.example">Rules</a><annotation><creator>Bo</creator><p>Why?</p></annotation></p></list-item></list>
    <table><table-row><table-cell number-columns-spanned="2"><p>Sum</p></table-cell><covered-table-cell/>
    <table-cell><p>5</p></table-cell></table-row><table-row><table-cell/><table-cell/><covered-table-cell/></table-row></table>
    <p><fieldmark type="FORMCHECKBOX"><param name="Checkbox_Checked" value="true"/></fieldmark><frame><image/><desc>Plan</desc></frame><frame><object href="./F"/><image/></frame></p></text>"""
    more = {
        "F/content.xml": part("math", "<msup><mi>x</mi><mn>2</mn></msup>"),
        "styles.xml": part("s", '<master-page name="Standard"><header><p>Draft</p></header></master-page>'),
    }  # fmt: skip
    assert read(opendocument(text, **more)) == [
        "## Rent",
        "1. Is [struck out: not] 10⁶",
        "  1.a [deleted by Ann: 30][inserted: 60] days[footnote 1: Or so]",
        "2. [Rules](https://a.example)[comment by Bo: Why?]",
        "Sum [spans 2 columns]\t\t5",
        "\t\t[merged with the cell above]",
        "☒[picture, not shown: Plan][equation: x^2]",
        "[Page header: Draft]",
    ]
    box = "<frame><text-box><p>{}</p></text-box></frame>".format
    slides = f'<presentation><page style-name="Off">{box("Hi")}<notes>{box("Smile<line-break/>Wave")}</notes></page></presentation>'
    assert read(opendocument(slides)) == [
        "[Slide 1]",
        "[This slide is hidden]",
        "Hi",
        *("Note: Smile", "Note: Wave"),
    ]


def test_deleted_text_neither_gets_a_clauses_number_nor_uses_one_up():
    def clauses(*texts):
        items = "".join(f"<list-item><p>{text}</p></list-item>" for text in texts)
        return f'<list style-name="L" continue-numbering="true">{items}</list>'

    gone = [clauses("25"), clauses('<span style-name="Cut">No</span> fires', ""), clauses("", "Dogs"), "<h>Old</h>"]  # fmt: skip
    changes = "".join(f'<changed-region id="{n}"><deletion>{g}</deletion></changed-region>' for n, g in enumerate(gone))  # fmt: skip
    at = '<change change-id="{}"/>'.format
    body = clauses(f"Pay {at(0)}40", f"{at(1)}Music{at(2)}") + f"<h>{at(3)}</h>" + clauses("Bond")
    note = f"[Not shown in this text: {marks.RENUMBERED}]"
    assert read(opendocument(f"<tracked-changes>{changes}</tracked-changes>{body}")) == [
        *("1. Pay [deleted: 25]40", "[deleted: [struck out: No] fires]", "2. Music"),
        *("[deleted: Dogs]", "# [deleted: Old]", "3. Bond", note),
    ]
    cut = para(f"<del>{run('Fires')}</del>", '<numPr><numId val="1"/></numPr><rPr><del/></rPr>')
    lists = f'<abstractNum abstractNumId="0">{level(0, "decimal", "%1.")}</abstractNum><num numId="1"><abstractNumId val="0"/></num>'
    parts = {"word/document.xml": part("document", cut + item("Music", 1)), "word/numbering.xml": part("n", lists)}  # fmt: skip
    assert read(parts) == ["[deleted: Fires]", "1. Music", note]


def test_a_floating_picture_comes_after_its_paragraph():
    word = para(run("re") + "<r><drawing><anchor><pic/></anchor></drawing></r>" + run("gret"))
    text = '<p>re<frame anchor-type="char"><image/></frame>gret</p>'
    for parts in ({"word/document.xml": part("document", word * 2)}, opendocument(text * 2)):
        assert read(parts) == ["regret[picture, not shown]"] * 2


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("Times may change. Bold means photos.", "[bold: Cake]"),
        ("Red: new; bold: photos", "[bold: Cake]"),
        ("The President's bold goal: more cake", "Cake"),
    ],
)
def test_bold_may_be_named_anywhere_in_a_line(key, expected):
    body = para(key) + para(run("Cake", "<b/>"))
    assert read({"word/document.xml": part("document", body)})[1] == expected


PLANS = {"Pro": (20, 4), "£19": (11, 7), "Best": (10, 2), "£49": (21, 7), "Plus": (10, 4), "Basic": (0, 4), "£9": (0, 7)}  # fmt: skip


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        (PLANS | {"Terms": (0, 12, 30, 2), "Back": (0, 0, 40, 20)}, ["Back", "\tBest", "Basic\tPlus\tPro", "£9\t£19\t£49", "Terms"]),
        ({"4": (20, 3), "Tea": (10, 0), "Cake": (10, 3), "Side": (0, 0, 9, 9), "Jam": (10, 6), "2": (20, 6)}, ["Side", "Tea", "Cake\t4", "Jam\t2", arrangement.UNCLEAR]),
        ({"Oak": (10, 0, 9, 6), "Ash": (40, 0, 9, 6)} | {f"{x}{y}": (10 * x, y) for x in (0, 2, 3) for y in (0, 4)},
         ["00\tOak\t20\t30\tAsh", f"04\t{marks.ABOVE}\t24\t34\t{marks.ABOVE}", arrangement.UNCLEAR]),
        ({f"{n}": (10 * (n % 3), 3 * n) for n in range(6)}, [*"012345", arrangement.UNCLEAR]),
        ({"Side": (0, 0, 9, 20)} | {f"{n}": (10, 3 * n) for n in range(6)}, ["Side", *"012345"]),
        ({"Right": (10, 0, 9, 9), "Left": (0, 1, 9, 9)}, ["Left", "Right"]),
    ],
)  # fmt: skip
def test_boxes_on_a_slide_keep_their_rows_and_columns(boxes, expected):
    frames, shapes = "", ""
    for number, (text, place) in enumerate(boxes.items()):
        x, y, width, height = (*place, 11, 2)[:4]  # Neighbours overlap a little.
        frame = f'<frame x="{x}cm" y="{y}0mm" width="{width}cm" height="{height}cm"><p>{text}</p></frame>'
        area = f'<off x="{x}" y="{y}"/><ext cx="{width}" cy="{height}"/>'
        shape = f"<sp><spPr><xfrm>{{}}</xfrm></spPr><txBody>{para(text)}</txBody></sp>".format
        if number == 0:  # Its place comes from the layout.
            role = '<sp><nvSpPr><nvPr><ph idx="7"/></nvPr></nvSpPr>'
            layout, shapes = (shape(own).replace("<sp>", role) for own in (area, ""))
        elif number % 2:  # In a group, which has a measure of its own.
            inner = '<off x="900" y="900"/><ext cx="500" cy="500"/>'
            scale = inner.replace("off", "chOff").replace("ext", "chExt")
            shapes += f"<grpSp><grpSpPr><xfrm>{area}{scale}</xfrm></grpSpPr>{shape(inner)}</grpSp>"
        else:
            shapes += shape(area)
        frames += f"<g>{frame}</g>" if number % 2 else frame
    deck = deck_of(shapes)
    deck["ppt/slideLayout.xml"] = part("sld", f"<cSld><spTree>{layout}</spTree></cSld>")
    assert read(deck)[1:] == expected
    assert read(opendocument(f"<presentation><page>{frames}</page></presentation>"))[1:] == expected


async def test_a_documents_pictures_are_shown_by_number_or_at_once_if_it_has_little_else(world):
    def png(width):
        Image.new("L", (width, 9)).save(data := io.BytesIO(), "png")
        return data.getvalue()

    def word(text):
        picture = '<r><drawing><pic><blip r:embed="{}"/></pic></drawing></r>'.format
        body = text + "".join(
            para(picture(name)) for name in ("image2", "vector", "image1", "image2")
        )
        return media | {
            "word/document.xml": part("document", f"<body>{body}</body>"),
            "word/_rels/document.xml.rels": links(
                image1="/a.tmp", image2="/b.png", vector="/c.emf"
            ),
        }

    async def look(parts, **args):
        (world.workspace / "a.docx").write_bytes(zipped(parts))
        result = await world.call("read_file", path="a.docx", **args)
        stored = (base64.b64decode(Path(image.path).read_bytes()) for image in result.images)
        return result.content, [Image.open(io.BytesIO(data)).width for data in stored]

    media = {"a.tmp": png(10), "b.png": png(20), "c.emf": "vector"}
    scan, letter = word(""), word(para("word " * 99))
    marks = [f"[picture (read_file with page={number})]" for number in (1, 2)]
    assert read(scan) == [marks[0], "[picture, not shown]", marks[1], marks[0]]
    in_mail = "".join(office.lines(io.BytesIO(zipped(scan)), "file", enclosed=True))
    assert "by itself" in in_mail and "page=" not in in_mail
    assert (await look(scan))[1] == [20, 10]
    assert (await look(letter))[1] == []
    assert (await look(letter, page=2))[1] == [10]
    assert "has 2 pictures" in (await look(letter, page=3))[0]
    assert "Hi" in (await look(opendocument("<text><p>Hi</p></text>"), page=1))[0]
    frame = '<text><frame><image href="c.emf"/><image href="./b.png"/></frame></text>'
    assert (await look(opendocument(frame, **media)))[1] == [20]
    await world.say("Sum up", document=Upload("scan.docx", zipped(scan)))
    assert widths(world.model.requests[-1]) == [20, 10]


def test_an_opendocument_sheet_is_read_as_it_looks_or_as_it_is_stored():
    sheet = opendocument("""<spreadsheet><table name="Costs"><table-row>
    <table-cell number-rows-spanned="2"><p>rent</p></table-cell>
    <table-cell value-type="currency" currency="EUR" value="-1234.567"><p>1.234,57 €</p></table-cell>
    <table-cell date-value="2026-03-04"><p>04/03/26</p></table-cell>
    <table-cell number-columns-repeated="16000"/></table-row><table-row visibility="collapse">
    <covered-table-cell/><table-cell formula="of:=[.B1]*2"/></table-row>
    <table-row number-rows-repeated="1000000"><table-cell/></table-row>
    <table-row number-rows-repeated="1001"><table-cell><p>x</p></table-cell></table-row>
    </table></spreadsheet>""")
    assert read(sheet) == [
        "[Sheet Costs]",
        "rent\t1.234,57 € [stored as -1234.567]\t2026-03-04",
        "[hidden row] [merged with the cell above]\t=[.B1]*2 [formula with no stored result]",
        "[Row 1000003]",
        *["x"] * 1001,
    ]
    first, second = read(sheet, exact=True)[1:3]
    assert first == "rent\t-1234.567 EUR\t2026-03-04" and second.startswith("rent\t=")


def test_a_choice_that_only_its_lettering_shows_is_marked_in_every_format():
    chosen = (
        run("Tea / ") + run("iced ", '<u val="single"/>') + run("coffee", '<u val="single"/><i/>')
    )
    body = para(run("Drinks", '<u val="single"/>')) + para(chosen)
    assert read({"word/document.xml": part("document", f"<body>{body}</body>")})[:2] == [
        "Drinks",
        "Tea / [underlined: iced coffee]",
    ]
    style = '<style family="text" name="T"><text-properties color="#00aa00"/></style>'
    text = '<body><text><p><span style-name="T">Yes</span> / No</p></text></body>'
    content = part("document-content", f"<automatic-styles>{style}</automatic-styles>{text}")
    assert read({"content.xml": content})[0] == "[in green: Yes] / No"
    sheet = (book := Workbook()).active
    sheet.append(["Pets?", "Yes", "No"])
    sheet["A1"].font = sheet["C1"].font = Font(bold=True)
    book.save(saved := io.BytesIO())
    assert read(saved.getvalue())[1] == "Pets?\tYes\t[bold: No]"
    assert read(saved.getvalue(), exact=True)[1] == "Pets?\tYes\tNo"


def test_boxed_and_shaded_words_and_cells_are_marked():
    options = run("A", '<bdr val="single"/>') + run(" B ", '<shd fill="FAFAFA"/>')
    grey, green = '<shd fill="CCCCCC"/>', '<shd fill="00AA00"/>'
    rows = cell("Who", grey) + cell("Mon", grey), cell("Ann", grey) + cell("9")
    rows += (cell("Bo") + cell("", green),)
    body = para(options + run("C", '<shd fill="FFFF00"/>')) + "".join(f"<tr>{r}</tr>" for r in rows)
    assert read({"word/document.xml": part("document", f"<body>{body}</body>")})[:-1] == [
        "[boxed: A] B [shaded yellow: C]",
        "Who\tMon",
        "Ann\t9",
        "Bo\t[shaded green]",
    ]


THEME = part(
    "theme",
    """<themeElements><clrScheme><accent2><srgbClr val="ED7D31"/></accent2>
    <accent4><srgbClr val="FFC000"/></accent4><accent6><srgbClr val="70AD47"/></accent6>
    </clrScheme></themeElements>""",
)


def coloured_table(kind, rows):
    """Read a table whose cells are "text:fill", with fills from the theme where a format has one."""
    accents = {"o": (2, "#f8cbad"), "y": (4, "#ffe699"), "g": (6, "#c6e0b4")}

    def table(row_tag, write):
        cells = ("".join(write(*c.partition(":")[::2]) for c in row.split("|")) for row in rows)
        return "".join(f"<{row_tag}>{row}</{row_tag}>" for row in cells)

    if kind == "docx":
        fills = {k: f'<shd themeFill="accent{n}"/>' for k, (n, _) in accents.items()}
        fills["y"] = '<shd themeFill="accent4" fill="ffe699"/>'
        body = table("tr", lambda text, fill: cell(text, fills.get(fill, "")))
        parts = {"word/document.xml": part("document", f"<tbl>{body}</tbl>"), "word/theme.xml": THEME}  # fmt: skip
    elif kind == "pptx":
        pale = '<solidFill><schemeClr val="accent{}"><lumMod val="40000"/><lumOff val="60000"/></schemeClr></solidFill>'
        fills = {k: pale.format(n) for k, (n, _) in accents.items()}
        body = table("tr", lambda t, f: f"<tc><txBody>{para(t)}</txBody><tcPr>{fills.get(f, '')}</tcPr></tc>")  # fmt: skip
        frame = f"<graphicFrame><graphic><graphicData><tbl>{body}</tbl></graphicData></graphic></graphicFrame>"
        parts = {
            "ppt/presentation.xml": part("presentation", '<sldIdLst><sldId r:id="slide"/></sldIdLst>'),
            "ppt/_rels/presentation.xml.rels": links(slide="1.xml"),
            "ppt/1.xml": part("sld", f"<cSld><spTree>{frame}</spTree></cSld>"),
            "ppt/theme.xml": THEME,
        }  # fmt: skip
    elif kind == "xlsx":
        fills = "".join(f'<fill><patternFill patternType="solid"><fgColor theme="{n + 3}" tint="0.6"/></patternFill></fill>' for n, _ in accents.values())  # fmt: skip
        styles = "".join(f'<xf fillId="{n}"/>' for n in range(1, 5))
        body = table("row", lambda t, f: f'<c t="str" s="{"oyg".find(f or "-") + 1}"><v>{t}</v></c>')  # fmt: skip
        parts = {
            "xl/workbook.xml": part("workbook", '<sheets><sheet r:id="sheet"/></sheets>'),
            "xl/_rels/workbook.xml.rels": links(sheet="1.xml"),
            "xl/1.xml": part("worksheet", f"<sheetData>{body}</sheetData>"),
            "xl/styles.xml": part("s", f"<fills><fill/><fill/>{fills}</fills><cellXfs>{styles}</cellXfs>"),
            "xl/theme.xml": THEME,
        }  # fmt: skip
    else:
        fill = "fill-color" if kind == "odp" else "background-color"
        styles = "".join(f'<style name="{k}" family="table-cell"><c {fill}="{c}"/></style>' for k, (_, c) in accents.items())  # fmt: skip
        body = table("table-row", lambda t, f: f'<table-cell style-name="{f}">{t and f"<p>{t}</p>"}</table-cell>')  # fmt: skip
        around = {"odt": "<text>{}</text>", "ods": "<spreadsheet>{}</spreadsheet>"}
        body = around.get(kind, "<page><frame>{}</frame></page>").format(f"<table>{body}</table>")
        parts = opendocument(body, **{"styles.xml": part("s", f"<styles>{styles}</styles>")})
    *lines, last = read(parts)
    assert last.endswith("colours]")
    return [line.replace("\t", "|") for line in lines if not line.startswith(("[Sheet", "[Slide"))]


@pytest.mark.parametrize("kind", ["docx", "xlsx", "pptx", "odt", "ods", "odp"])
def test_rotas_and_ledgers_keep_their_colours_but_not_their_stripes(kind, monkeypatch):
    assert coloured_table(kind, ["Who:y|Mon:y|Tue:y", "Ann|:o|:y", "Bo||:g"]) == [
        "[row shaded yellow] Who|Mon|Tue",
        "Ann|[shaded orange]|[shaded yellow]",
        "Bo||[shaded green]",
    ]
    head, paid, due = "No:o|Sum:o", "1:g|5:g", "2|6"
    assert coloured_table(kind, [head, paid, paid, due, "Paid:g|"]) == [
        "No|Sum",
        *["[row shaded green] 1|5"] * 2,
        "2|6",
        "[shaded green: Paid]",
    ]
    assert coloured_table(kind, [head, *[paid, due] * 3]) == ["No|Sum", *["1|5", "2|6"] * 3]
    for not_stripes in ([due, due, due], ["Paid:g|"]):
        marked = coloured_table(kind, [head, *[paid, due] * 3, *not_stripes])
        assert marked.count("[row shaded green] 1|5") == 3
    monkeypatch.setattr(shading, "SAMPLE", 3)
    assert coloured_table(kind, [head, paid, paid, paid, due])[-2:] == [
        "1|5",
        "[row without the colour of those above] 2|6",
    ]


@pytest.mark.parametrize(
    ("fill", "rows", "expected"),
    [("E7E6E6", "3", "[shaded: Bo]"), ("E7E6E6", "2345", "Bo"), ("B4A7D6", "3", "[shaded purple: Bo]")],
)  # fmt: skip
def test_a_label_is_marked_if_it_is_shaded_unlike_the_others(fill, rows, expected):
    sheet = (book := Workbook()).active
    for name in ("Guest", "Al", "Bo", "Cy", "Di"):
        sheet.append([name, 1])
    for row in rows:
        sheet[f"A{row}"].fill = PatternFill("solid", fill)
    book.save(saved := io.BytesIO())
    assert read(saved.getvalue())[3] == f"{expected}\t1"


def test_a_sheet_marks_its_themes_letters_and_merged_bars_and_names_the_rest():
    sheet = (book := Workbook()).active
    for row in (["Pets?", "Yes", "No"], ["Ann", 1, 2], ["Bo", 3, 4], ["Roof"]):
        sheet.append(row)
    for place in ("C1", "A3", "B3", "C3"):
        sheet[place].font = Font(color=Color(theme=5))
    sheet["B2"].font = Font(color=Color(theme=0), italic=True)
    sheet["C2"].border = Border(left=Side("thick"))
    sheet["B4"].fill = PatternFill("solid", Color(indexed=12))
    sheet.merge_cells("B4:C4")
    book.save(saved := io.BytesIO())
    assert read(saved.getvalue())[1:] == [
        "Pets?\tYes\t[in red: No]",
        "Ann\t1\t2",
        "[row in red] Bo\t3\t4",
        "Roof\t[shaded blue]\t[shaded blue]",
        "[Not shown in this text: any unmarked colours, borders, italics, which text is white]",
    ]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("Plan?|Basic|*Plus|*Why?|Cost", ["[bold: Plus]"]),
        ("Plan|a) Basic|*b) Plus|c) Top|*Next", ["[bold: b) Plus]"]),
        ("Plan?|*Basic|*Plus", []),
        ("*&#124; Head|&#124; 1|&#124; 2", []),
        ("Basic|*Heading|Plus|Top", []),
    ],
)
def test_a_choice_among_lines_is_marked_but_not_a_heading(lines, expected):
    body = "".join(para(run(t.lstrip("*"), "<b/>" * ("*" in t))) for t in lines.split("|"))
    found = read({"word/document.xml": part("document", f"<body>{body}</body>")})[:-1]
    assert len(found) == len(lines.split("|"))
    assert [line for line in found if "[" in line] == expected


def test_a_slide_says_what_is_covered_or_beside_it_and_where_its_bars_lie():
    def slide(*boxes):
        shapes = frames = ""
        for text, x, y, width, height, *filled in boxes:
            area = f'<xfrm><off x="{x}" y="{y}"/><ext cx="{width}" cy="{height}"/></xfrm>'
            place = f'x="{x}cm" y="{y}cm" width="{width}cm" height="{height}cm"'
            if text == "table":
                table = f"<tbl><tr><tc><txBody>{para('Jan')}</txBody></tc></tr></tbl>"
                shapes += f"<graphicFrame>{area}<graphic><graphicData>{table}</graphicData></graphic></graphicFrame>"
                frames += f"<frame {place}><table><table-row><table-cell><p>Jan</p></table-cell></table-row></table></frame>"
                continue
            look = area + '<prstGeom prst="rect"/>' + "<solidFill/>" * len(filled)
            shapes += f"<sp><spPr>{look}</spPr><txBody>{para(text)}</txBody></sp>"
            frames += f'<rect {place} style-name="{"F" * len(filled)}"><p>{text}</p></rect>'
        deck = '<sldIdLst><sldId r:id="slide"/></sldIdLst><sldSz cx="40" cy="30"/>'
        parts = {
            "ppt/presentation.xml": part("presentation", deck),
            "ppt/_rels/presentation.xml.rels": links(slide="1.xml"),
            "ppt/1.xml": part("sld", f"<cSld><spTree>{shapes}</spTree></cSld>"),
        }
        styles = """<styles><style name="F" family="graphic"><g fill="solid"/></style></styles>
        <page-layout name="P"><p page-width="40cm" page-height="30cm"/></page-layout>
        <master-page page-layout-name="P"/>"""
        more = {"styles.xml": part("s", styles)}
        assert read(opendocument(f"<page>{frames}</page>", **more)) == read(parts)
        return "\n".join(read(parts)[1:])

    assert slide(("£4", 0, 0, 9, 2), ("£6", 0, 0, 9, 2, True), ("£9", 41, 9, 9, 2)) == (
        "[covered by another shape: £4]\n£6\n[off the slide, so not seen: £9]"
    )
    assert slide(("Card", 0, 0, 9, 2, True), ("£6", 0, 0, 9, 2)) == "Card\n£6"
    assert "Jan\n[Shapes lie over this table" in slide(("table", 0, 0, 20, 9), ("", 5, 1, 9, 2))
    months = [(month, 10 * n, 0, 10, 2) for n, month in enumerate(("May", "June", "July"), 1)]
    assert "Al [under June to July]" in slide(*months, ("Roof", 0, 4, 9, 2), ("Al", 20, 4, 20, 2))


def typed(kind, lines, size=10):
    """Read lines in which > is a tab, and that may end with @ and the inches of their tab stops."""
    body = styles = ""
    for number, (text, _, stops) in enumerate(line.partition("@") for line in lines.split("|")):
        unit = 1440 if kind == "docx" else 914400
        own = "".join(f'<tab pos="{int(at) * unit}" position="{at}in"/>' for at in stops)
        if kind in ("docx", "pptx"):
            text = f'<r><rPr sz="{size}00"><sz val="{2 * size}"/></rPr><t>{text.replace(">", "&#9;")}</t></r>'
            body += para(text, f"<tabs>{own}</tabs><tabLst>{own}</tabLst>")
        else:
            styles += f'<style family="paragraph" name="{number}"><p font-size="{size}pt"><tab-stops>{own}</tab-stops></p></style>'
            text = text.replace(">", "<tab/>").replace("   ", ' <s c="2"/>')
            body += f'<p style-name="{number}">{text}</p>'
    if kind == "docx":
        return read({"word/document.xml": part("document", body)})
    if kind == "pptx":
        return read({
            "ppt/presentation.xml": part("presentation", '<sldIdLst><sldId r:id="slide"/></sldIdLst>'),
            "ppt/_rels/presentation.xml.rels": links(slide="1.xml"),
            "ppt/1.xml": part("sld", f"<cSld><spTree><sp><txBody>{body}</txBody></sp></spTree></cSld>"),
        })  # fmt: skip
    body = f"<text>{body}</text>" if kind == "odt" else f"<page><frame>{body}</frame></page>"
    return read(opendocument(body, **{"styles.xml": part("s", f"<styles>{styles}</styles>")}))


@pytest.mark.parametrize("kind", ["docx", "pptx", "odt", "odp"])
def test_columns_that_typed_tabs_leave_unclear_get_one_note(kind):
    for unclear in (
        "Item>>>In>>Out|Deposit paid in May>960|Keys>>>>>25",
        "Item   In   Out|May|Keys   25",
        "Item>In>Out@47|Gift>50@4|Keys>25@7",
        "Item>In>Out@47|Keys>>>25@47",
        "Item>In>Out@24|Rent:>5>6@24|Deposit paid in May for the flat on Mill Lane:>960@24",
        "Item>>In>Out|Deposit paid in May>>5>6",
    ):
        assert typed(kind, unclear).count(tabs.NOTE) == 1, unclear
    for clear in (
        "Item>In>Out|Rent>5>6",
        "Name:>>Ann|Address:>Mill Lane",
        "1.>Rent|>(a)>It is due.  Pay it.|>>(i)>Monthly",
        "Item>In>Out|One|Two|Three|Name:>Ann",
        "1.>Rent>3@13|2.>Deposit paid in May for the flat on Mill Lane>4@13|Index of the words>5@13",
        "Name:>Ann>Date:>1 May|Address for letters:>Mill Lane>Town:>Ely",
    ):
        assert tabs.NOTE not in typed(kind, clear), clear
    settled = typed(kind, "Item>In>Out@47|Gift>50@47|Keys>>25@47")
    assert settled[-3:] == ["Item\tIn\tOut", "Gift\t50", "Keys\t\t25"]
    assert tabs.NOTE not in settled
    fitting = "Item>In>Out@24|Deposit paid in May>960@24"
    assert [tabs.NOTE in typed(kind, fitting, size) for size in (10, 20)] == [False, True]


def test_the_parts_of_a_header_are_not_columns():
    header = part("hdr", para("Acme\tLease\t1 May") + para("Mill Lane in Ely\t\tDraft"))
    parts = {
        "word/document.xml": part("document", '<sectPr><headerReference r:id="header"/></sectPr>'),
        "word/_rels/document.xml.rels": links(header="h.xml"),
        "word/h.xml": header,
    }
    assert read(parts) == ["[Page header: Acme | Lease | 1 May ¶ Mill Lane in Ely | | Draft]"]


@pytest.mark.parametrize("ahead", [office.AHEAD, 0])
def test_a_legend_can_be_followed_for_lettering_and_for_fills_of_one_colour(ahead, monkeypatch):
    monkeypatch.setattr(office, "AHEAD", ahead)
    sheet = (book := Workbook()).active
    for row in ([1, 2, 3], ["Ann"], ["Bo"], ["Estimates are in italics"], ["Bold sums are due", 4]):
        sheet.append(row)
    sheet["A1"].font, sheet["C1"].font = Font(italic=True), Font(bold=True)
    sheet["B1"].font, sheet["B5"].font = Font(underline="single"), Font(italic=True)
    for place, colour in {"B2": "0070C0", "C2": "00B0F0", "D2": "0090D0", "B3": "0171C0"}.items():
        sheet[place].fill = PatternFill("solid", colour)
    sheet["C3"].fill, sheet["D3"].fill = PatternFill("darkUp"), PatternFill("darkDown")
    book.save(saved := io.BytesIO())
    assert read(saved.getvalue())[1:-1] == [
        "[in italics: 1]\t2\t[bold: 3]" if ahead else "1\t2\t3",
        "Ann\t[shaded dark blue]\t[shaded light blue]\t[shaded blue]",
        "Bo\t[shaded dark blue]\t[shaded]\t[shaded no. 2]",
        "Estimates are in italics",
        "Bold sums are due\t[in italics: 4]",
    ]


def test_two_shades_of_a_letter_colour_are_told_apart():
    dark, light, red = (f'<color val="{colour}"/>' for colour in ("385623", "92D050", "C00000"))
    body = para(run("Sums: ") + run("40 ", dark) + run("50 ", light) + run("60", red))
    body += para("Dark green = paid. Late ones are in red.")
    assert read({"word/document.xml": part("document", body)})[0] == (
        "Sums: [in dark green: 40] [in light green: 50] [in red: 60]"
    )
    sheet = (book := Workbook()).active
    for name, colour in {"Who": "000000", "Ann": "006100", "Bo": "92D050", "Cy": "006101"}.items():
        sheet.append([name, 5])
        for each in sheet[sheet.max_row]:
            each.font = Font(color=colour)
    sheet["B4"].fill = PatternFill("solid", "92D050")
    book.save(saved := io.BytesIO())
    assert read(saved.getvalue())[2:-1] == [
        "[row in dark green] Ann\t5",
        "[row in light green] Bo\t5",
        "[row in dark green] Cy\t[shaded green: 5]",
    ]


def test_a_raised_note_keeps_one_pair_of_brackets():
    notes = (run("Rent") + run(t, '<vertAlign val="superscript"/>') for t in ("(a)", "(a)(b)"))
    found = read({"word/document.xml": part("document", "".join(map(para, notes)))})
    assert found == ["Rent^(a)", "Rent^((a)(b))"]


def test_each_highlighter_has_its_name():
    pens = {"yellow": "ffff00", "cyan": "00ffff", "blue": "0000ff", "darkBlue": "000080", "magenta": "ff00ff", "lightGray": "c0c0c0", "white": "ffffff"}  # fmt: skip
    names = ("yellow", "turquoise", "light blue", "dark blue", "pink", "grey")
    expected = [*(f"[highlighted {name}: Al]" for name in names), "Al"]
    body = "".join(para(run("Al", f'<highlight val="{pen}"/>')) for pen in pens)
    assert read({"word/document.xml": part("document", body)}) == expected
    body = "".join(para(run("Al", f'<highlight><srgbClr val="{c}"/></highlight>')) for c in pens.values())  # fmt: skip
    assert read(deck_of(f"<sp><txBody>{body}</txBody></sp>"))[1:] == expected
    styles = "".join(f'<style name="{c}" family="text"><text-properties background-color="#{c}"/></style>' for c in pens.values())  # fmt: skip
    body = "".join(f'<p><span style-name="{c}">Al</span></p>' for c in pens.values())
    assert read(opendocument(f"<automatic-styles>{styles}</automatic-styles>{body}")) == expected


def deck_of(shapes, **more):
    return more | {
        "ppt/presentation.xml": part("presentation", '<sldIdLst><sldId r:id="slide"/></sldIdLst>'),
        "ppt/_rels/presentation.xml.rels": links(slide="1.xml"),
        "ppt/1.xml": part("sld", f"<cSld><spTree>{shapes}</spTree></cSld>"),
    }


@pytest.mark.parametrize("kind", ["docx", "group", "2007", "odt"])
def test_floating_text_boxes_are_read_by_place_or_the_text_says_that_they_are_not(kind):
    def box(text, x, y, origin="page"):
        inside = f"<txbxContent>{para(text)}</txbxContent>"
        return {
            "docx": f'<anchor><positionH relativeFrom="{origin}"><posOffset>{x}</posOffset></positionH><positionV><posOffset>{y}</posOffset></positionV><extent cx="9" cy="9"/>{inside}</anchor>',
            "group": f'<wsp><spPr><xfrm><off x="{x}" y="{y}"/><ext cx="9" cy="9"/></xfrm></spPr>{inside}</wsp>',
            "2007": f'<shape style="position:absolute;margin-left:{x}pt;margin-top:{y}pt;width:9pt;height:9pt;mso-position-vertical-relative:{origin}">{inside}</shape>',
            "odt": f'<frame anchor-type="{origin}" x="{x}pt" y="{y}pt" width="9pt"><text-box min-height="9pt"><p>{text}</p></text-box></frame>',
        }[kind]

    def page(*paragraphs):
        if kind == "odt":
            return read(opendocument("".join(f"<p>{boxes}</p>" for boxes in paragraphs)))
        tag = "wgp" if kind == "group" else "drawing"
        body = "".join(para(f"<r><{tag}>{boxes}</{tag}></r>") for boxes in paragraphs)
        return read({"word/document.xml": part("document", body)})

    assert page(box("Hall", 0, 0) + box("Gym", 10, 0) + box("Bo", 10, 10) + box("Al", 0, 10)) == [
        "[text box: Hall]\t[text box: Gym]",
        "[text box: Al]\t[text box: Bo]",
    ]
    overlapping = page(box("3", 2, 0) + box("1", 0, 0) + box("2", 1, 0))
    assert overlapping == [f"[text box: {number}]" for number in "123"]
    unordered = [
        "[text box: B]",
        "[text box: A]",
        "[Not shown in this text: where text boxes stand]",
    ]
    assert page(box("B", 10, 0), box("A", 0, 0)) == unordered
    assert kind == "group" or page(box("B", 10, 0) + box("A", 0, 0, "char")) == unordered


def test_paragraphs_in_frames_are_said_to_have_lost_their_places():
    def framed(*places):
        body = (f'<p><pPr><framePr x="{x}" y="0"/></pPr><r><t>Hall</t></r></p>' for x in places)
        return read({"word/document.xml": part("document", "".join(body))})[2:]

    assert framed(9, 0) == ["[Not shown in this text: where text boxes stand]"]
    assert framed(9, 9) == []


@pytest.mark.parametrize(
    ("key", "colour", "expected"),
    [
        ("Red: needs cover", "FF0000", "[in red: Jo]"),
        ("Names in red need cover", "C00000", "[in red: Jo]"),
        ("Green = paid, pink = owes", "FF3399", "[in pink: Jo]"),
        ("Amber - at risk", "FFC000", "[in orange: Jo]"),
        ("Blue means swapped", "00B0B0", "[in turquoise: Jo]"),
        ("Key|needs cover", "FF0000", "[in red: Jo]"),
        ("Key:/needs cover", "FF0000", "[in red: Jo]"),
        ("Green = paid", "FF0000", "Jo"),
        ("The red bus needs cover", "FF0000", "Jo"),
    ],
)
def test_a_key_in_words_or_samples_gets_its_colour_marked(key, colour, expected):
    sheet = (book := Workbook()).active
    for row in ("Gate|Jo|Al", *key.split("/")):
        sheet.append(row.split("|"))
    for each in (c for row in sheet for c in row if c.value in ("Jo", "needs cover")):
        each.font = Font(color=colour)
    book.save(saved := io.BytesIO())
    assert read(saved.getvalue())[1] == f"Gate\t{expected}\tAl"


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        ({"Roof": "00B050", "Door": "FFC000"}, "[shaded green: Roof]|[shaded orange: Door]"),
        ({"Roof": "00B050", "Door": "00B050"}, "Roof|Door"),
        ({"Roof": "FF0000", "": "FF0000", "Red = late": ""}, "[shaded red: Roof]|[shaded red]|Red = late"),
    ],
)  # fmt: skip
def test_a_slides_boxes_keep_fills_that_differ_or_have_a_key(boxes, expected):
    shapes = frames = styles = ""
    for x, (text, fill) in enumerate(boxes.items()):
        look = f'<xfrm><off x="{x}" y="0"/><ext cx="1" cy="1"/></xfrm><prstGeom prst="rect"/><solidFill><srgbClr val="{fill}"/></solidFill>'
        shapes += f"<sp><spPr>{look}</spPr><txBody>{para(text)}</txBody></sp>"
        frames += f'<rect x="{x}cm" y="0cm" width="1cm" height="1cm" style-name="{x}"><p>{text}</p></rect>'
        styles += (
            f'<style name="{x}" family="graphic"><g fill="solid" fill-color="#{fill}"/></style>'
        )
    number = '<sp><txBody><p><fld type="slidenum"><t>1</t></fld></p></txBody></sp>'
    notes = {"ppt/notesSlide.xml": part("notes", f"<cSld><spTree>{number}</spTree></cSld>")}
    assert read(deck_of(shapes, **notes))[1:-1] == expected.split("|")
    page = f"<page>{frames}<notes><frame><p><page-number/></p></frame></notes></page>"
    assert read(opendocument(f"<automatic-styles>{styles}</automatic-styles>{page}"))[
        1:-1
    ] == expected.split("|")


def test_lines_that_empty_paragraphs_set_level_are_said_to_be_lost():
    def last_line(*actions):
        cells = (para("Agreed") + para("Get quotes"), "".join(map(para, actions)))
        row = "".join(f"<tc>{cell}</tc>" for cell in cells)
        return read({"word/document.xml": part("document", f"<tbl><tr>{row}</tr></tbl>")})[-1]

    assert last_line("", "JB").endswith("which lines of neighbouring cells are level]")
    assert last_line("JB", "") == "Agreed ¶ Get quotes\tJB"


def test_a_cell_that_is_a_coloured_dot_keeps_its_colour():
    dot = para(run("●", '<color val="FF0000"/>'))
    body = f"<tbl><tr><tc>{para('Roof')}</tc><tc>{dot}</tc></tr></tbl>{dot}"
    assert read({"word/document.xml": part("document", body)})[:2] == ["Roof\t[in red: ●]", "●"]
