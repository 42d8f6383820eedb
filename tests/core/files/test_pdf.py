import base64
import io
import random
import re
from pathlib import Path

import pytest
from PIL import Image

from core.files import documents
from core.files.pdf import doubts, pages, require_text
from core.types.results import ToolError
from tests.core.agent.test_attachments import widths
from tests.core.files import test_documents
from tests.standins.server import Upload

LINE_UP = "These columns line up with those on page 1, but may be another table"
SCAN = "q 600 0 0 800 0 0 cm BI /W 2 /H 1 /BPC 8 /CS /G /F /AHx ID 40c0> EI Q "
# A HEIC photo of 64 by 32 pixels, black on the left and white on the right.
HEIC = """
AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAX1tZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAA
AAAAACJpbG9jAAAAAERAAAEAAQAAAAABoQABAAAAAAAAABgAAAAjaWluZgAAAAAAAQAAABVpbmZlAgAAAAABAABodmMxAAAA
AA5waXRtAAAAAAABAAAA/WlwcnAAAADdaXBjbwAAAHZodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNw
AAADAJAAAAMAAAMAHroCQGEAAQAqQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbq5Ka5uAhoMCAAAAMDIAAAAwAhYgABAAZEAcFz
wIkAAAATY29scm5jbHgAAQANAAaAAAAAFGlzcGUAAAAAAAAAQAAAAEAAAAAoY2xhcAAAAEAAAAABAAAAIAAAAAEAAAAAAAAA
Av///+AAAAACAAAAEHBpeGkAAAAAAwgICAAAABhpcG1hAAAAAAAAAAEAAQWBAgMFhAAAACBtZGF0AAAAFCgBrxmA7iRKX//o
6qsTf8JQYoT8
"""


def pdf(*drawings, annotations=(), page="", catalog=""):
    """Write a PDF. Annotations go on its first page, and are objects 3, 4 and so on."""

    def stream(text, entries=""):
        return f"<<{entries}/Length {len(text)}>>stream\n{text}\nendstream"

    fonts = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Courier>>>>>>"
    objects = [
        stream(each, f"/Subtype/Form/BBox[0 0 100 14]{fonts}") if "Tj" in each else f"<<{each}>>"
        for each in annotations
    ]
    listed = " ".join(f"{n} 0 R" for n, each in enumerate(annotations, 3) if "Tj" not in each)
    kids = []
    for drawing in drawings:
        kids.append(f"{len(objects) + 4} 0 R")
        own = f"/Contents {len(objects) + 3} 0 R/Annots[{listed * (len(kids) == 1)}]{page}"
        objects += [stream(drawing), f"<</Type/Page/Parent 2 0 R{own}{fonts}>>"]
    tree = f"<</Type/Pages/MediaBox[0 0 600 800]/Count {len(kids)}/Kids[{' '.join(kids)}]>>"
    objects = [f"<</Type/Catalog/Pages 2 0 R{catalog}>>", tree, *objects]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.7\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode("latin-1")


def at(x, y, text, size=10, style=""):
    """Draw text. At the usual size each letter is 6 points wide."""
    return f"q {style} BT /F {size} Tf {x} {y} Td ({text}) Tj ET Q "


def read(data):
    return "\n".join(pages.lines(io.BytesIO(data), "It")).splitlines()


@pytest.mark.parametrize("seed", range(24))
def test_each_figure_of_a_statement_is_under_its_heading(seed):
    """Whatever the alignment, the lines, the order of drawing and the way the page is turned."""
    chance = random.Random(seed)
    heading = ["Date", "Details", "Paid out", "Paid in", "Balance"]
    edges = [30, 100, 270, 370, 470, 570]
    top, body = chance.choice([(0, 1), (1, 1), (0, 0), (0.5, 1), (0.5, 0.5)])
    rows = [
        [f"{day} Mar", chance.choice(["Rent", "Card payment to Tesco"]), "", "", f"{day},000.00"]
        for day in range(1, 9)
    ]
    for number, row in enumerate(rows):  # The second page has no heading, and only money in.
        row[3 if number > 4 else 2 + number % 2] = f"{chance.choice([4, 85, 1200]):,.2f}"
    by_column, ruled, turned = (chance.random() < 0.4 for _ in range(3))

    def drawn(table):
        cells = [(r, c, text) for r, row in enumerate(table) for c, text in enumerate(row) if text]
        page = "0 1 -1 0 800 0 cm " * turned + at(30, 560, "Your account")
        for r, c, text in sorted(cells, key=lambda cell: cell[by_column]):
            share = 0 if c < 2 else top if table[r] is heading else body
            x = edges[c] + 5 + share * (edges[c + 1] - edges[c] - 10 - 6 * len(text))
            page += at(x, 500 - 16 * r, text)
        return page + "".join(f"{x} 400 m {x} 515 l S " for x in edges) * ruled

    def line(row):
        return f"| {' | '.join(row)} |".replace("  ", " ")

    turn = "/Rotate 90/MediaBox[0 0 800 600]" * turned
    assert read(pdf(drawn([heading, *rows[:5]]), drawn(rows[5:]), page=turn)) == [
        *("[Page 1]", "Your account", *map(line, [heading, *rows[:5]])),
        *("[Page 2]", "Your account"),
        f"[{LINE_UP}: {line(heading)}]",
        *map(line, rows[5:]),
    ]


def test_an_entry_that_wraps_keeps_its_amount_and_a_lone_amount_its_column():
    first = at(50, 700, "Date") + at(120, 700, "Details") + at(300, 700, "Out") + at(400, 700, "In")
    first += at(50, 680, "1 Mar") + at(120, 680, "Refund from") + at(120, 668, "the gas board")
    first += at(400, 668, "9.00") + at(120, 650, "Rent") + at(300, 650, "8.00")
    first += "".join(f"40 {y} m 450 {y} l S " for y in (694, 663, 645))
    assert read(pdf(first, at(400, 700, "7.00")))[2:] == [
        "| 1 Mar | Refund from the gas board | | 9.00 |",
        "| | Rent | 8.00 | |",
        "[Page 2]",
        f"[{LINE_UP}: | Date | Details | Out | In |]",
        "| | | | 7.00 |",
    ]


@pytest.mark.parametrize("sides", [(40, 340), ()])
@pytest.mark.parametrize("drop", [0, 20, 40])
def test_the_cells_of_a_ruled_table_come_from_its_lines(drop, sides):
    """Wherever a merged cell has its text, and with or without lines down the outer sides."""
    page = "".join(f"{x} 560 m {x} 700 l S " for x in (140, 240, *sides))
    page += "".join(f"40 {y} m 340 {y} l S " for y in (700, 680, 560))
    page += "40 640 m 140 640 l 240 640 m 340 640 l 40 600 m 240 600 l S "
    page += at(45, 686, "Time") + at(145, 686, "Mon") + at(245, 686, "Tue")
    page += at(45, 657, "9:00") + at(45, 617, "10:00") + at(45, 577, "11:00")
    page += at(145, 657 - drop, "Maths") + at(245, 663, "Art in") + at(245, 651, "room B")
    page += at(145, 577, "Music") + at(245, 617 - drop, "French")
    assert read(pdf(page))[1:] == [
        "| Time | Mon | Tue |",
        "| 9:00 | Maths | Art in room B |",
        "| 10:00 | [merged with the cell above: Maths] | French |",
        "| 11:00 | Music | [merged with the cell above: French] |",
    ]
    listed = at(145, 657, "1.00") + at(145, 617, "2.00")
    page = page.replace(at(145, 657 - drop, "Maths"), listed)
    assert "which rows the taller cells of a table cover" in read(pdf(page))[-1]


def test_a_sheet_without_lines_keeps_its_columns_or_says_that_it_guessed():
    def row(y, *cells):
        return "".join(at(x, y, text) for x, text in cells)

    head = row(700, (50, "Item"), (150, "Amount"), (250, "Due"), (350, "Paid"))
    page = head + row(686, (50, "Rent"), (224, "1050"), (288, "2027-01-01"), (350, "x"))
    page += row(672, (50, "Phone"), (176, "07700 900123"))
    assert read(pdf(page))[2:] == [
        "| Rent | 1050 | 2027-01-01 | x |",
        "| Phone | 07700 900123 | | |",
    ]
    page = head + row(686, (50, "Rent"), (150, "9"), (262, "10.50 by cheque in May"))
    page += row(672, (50, "Gas"), (150, "8"), (262, "11.50"))
    assert "may be under the wrong heading" in read(pdf(page))[-1]


def test_a_heading_is_repeated_without_the_start_of_the_first_entry():
    first = at(50, 700, "Date") + at(120, 700, "Details") + at(300, 700, "Out")
    first += at(120, 686, "Card") + at(50, 680, "1 Mar") + at(300, 680, "9.00")
    lines = read(pdf(first + at(120, 674, "Tesco"), at(50, 700, "2 Mar") + at(300, 700, "7.00")))
    assert lines[-2] == f"[{LINE_UP}: | Date | Details | Out |]"


@pytest.mark.parametrize(
    ("style", "kind", "legend"),
    [
        ("2 Tr", "bold", "Bold dates: recycling"),
        ("1 0 .2 1 -140 0 cm", "italics", "Kursiv: nur freitags"),
        ("0 0 1 rg", "colours", "Blue = by bus"),
    ],
)
def test_lettering_is_said_to_be_dropped_and_is_shown_if_the_page_names_it(style, kind, legend):
    page = at(50, 700, "07:05") + at(150, 700, "07:35", style=style)
    first, *_, last = read(pdf(page))
    assert first == "[Page 1]" and last.startswith(f"[Not shown in this text: {kind}. ")
    assert f"looked at: it may give a meaning to {kind}," in read(pdf(page + at(9, 9, legend)))[0]
    assert read(pdf(at(9, 9, legend))) == ["[Page 1]", legend]


def test_the_colour_of_a_link_is_said_to_be_dropped():
    link = "/Subtype/Link/Rect[148 697 190 710]/A<</S/URI/URI(https://example.com/a)>>"
    page = at(50, 700, "Bill") + at(150, 700, "Late", style="1 0 0 rg")
    assert read(pdf(page, annotations=[link]))[-1].startswith("[Not shown in this text: colours.")


def test_words_that_are_greyed_out_crossed_out_or_under_a_picture_are_not_read_as_true():
    page = at(50, 700, "Boiler") + at(92, 700, "Lost keys", style=".75 g")
    page += at(50, 680, "You may never sublet") + at(98, 680, "XXXXX") + at(50, 660, "Card XXXX")
    page += at(90, 640, "Levy 400") + SCAN.replace("600 0 0 800 0 0", "150 0 0 20 40 635")
    assert read(pdf(page + at(45, 637, "Levy 650")))[:6] == [
        "[Page 1 must be looked at: some of its text was painted over and replaced]",
        *("Boiler [greyed out: Lost keys]", "You may [struck out: never] sublet", "Card XXXX"),
        "Levy 650",
        "[In the file, but hidden from someone who looks at the page: Levy 400]",
    ]
    title = at(50, 750, "INVOICE", 20, ".75 g") + at(50, 700, "Pay by May")
    assert read(pdf(title))[1] == "INVOICE"
    again = at(50, 700, "Title") + "q .8 g 40 695 90 16 re f Q " + at(50, 700, "Title")
    assert read(pdf(again)) == ["[Page 1]", "Title"]


def test_digits_in_boxes_are_looked_at():
    digits = "".join(at(105 + 18 * n, 700, digit) for n, digit in enumerate("24250"))
    boxes = "".join(f"{100 + 18 * n} 695 18 18 re S " for n in range(5))
    assert "digits in boxes" in read(pdf(digits + boxes))[0]
    assert read(pdf(digits))[0] == "[Page 1]"
    comb = "/Subtype/Widget/Rect[100 695 190 713]/FT/Tx/T(a)/Ff 16777216/MaxLen 5/V(24250)"
    form = pdf(at(50, 700, "Rent"), annotations=[comb], catalog="/AcroForm<</Fields[3 0 R]>>")
    assert "digits in boxes" in read(form)[0]


def test_a_filled_form_has_its_answers_beside_its_questions():
    def widget(y, entries):
        return f"/Type/Annot/Subtype/Widget/F 4/Rect[150 {y - 3} 250 {y + 11}]{entries}"

    questions = ["Name", "Pets", "Smoker", "Country", "Interest", "Phone", "Date"]
    fields = [
        at(2, 3, "7.5%"),
        widget(700, "/FT/Tx/T(f1_01)/V(Zo\xeb Adams)"),
        widget(680, "/FT/Btn/T(Check Box 1)/V/Yes/AS/Yes"),
        widget(660, "/FT/Btn/T(c2)/TU(I smoke)/V/Off/AS/Off"),
        widget(640, "/FT/Ch/Ff 131072/T(c3)/V(2)/Opt[[(1)(Spain)][(2)(Italy)]]"),
        widget(620, "/FT/Tx/T(c4)/V(0.075)/AP<</N 3 0 R>>"),
        widget(600, "/FT/Tx/T(c5)"),
        widget(560, "/FT/Tx/T(c6)/V(internal)").replace("/F 4", "/F 2"),
        widget(580, "/Contents(1 May)").replace("Widget", "FreeText"),
    ]
    page = "".join(at(50, 700 - 20 * n, question) for n, question in enumerate(questions))
    form = f"/AcroForm<</Fields[{' '.join(f'{n} 0 R' for n in range(4, 11))}]>>"
    assert read(pdf(page, annotations=fields, catalog=form))[1:] == [
        "| Name | [Zoë Adams] |",
        "| Pets | [ticked] |",
        "| Smoker | [I smoke: not ticked] |",
        "| Country | [Italy] |",
        "| Interest | [0.075, shown as 7.5%] |",
        "| Phone | [blank] |",
        "| Date | [Added: 1 May] |",
    ]


def test_a_lease_keeps_what_was_struck_out_added_linked_and_painted_over():
    def over(x0, x1, y, entries):
        corners = f"{x0} {y + 9} {x1} {y + 9} {x0} {y - 2} {x1} {y - 2}"
        return f"/Rect[{x0} {y - 2} {x1} {y + 9}]/QuadPoints[{corners}]/Subtype{entries}"

    page = [
        at(50, 700, "Pets are not allowed") + "104 703 m 122 703 l S 128 698 m 170 698 l S ",
        at(50, 680, "You may never sublet"),
        at(50, 660, "Cover is 10") + at(116, 664, "6", size=7),
        at(50, 640, "See the rules"),
        at(50, 620, "Rent is 900") + "q 1 g 96 616 30 14 re f Q ",
        at(50, 600, "Owed") + at(80, 600, "12.00", style="1 0 0 rg"),
        at(50, 580, "Obey me", style="1 g") + at(50, 560, "Secret") + "48 556 42 14 re f ",
        at(98, 620, "950"),
        "q .7 .7 -.7 .7 200 200 cm " + at(0, 0, "DRAFT", size=50) + "Q ",
    ]
    marks = [
        over(98, 128, 680, "/StrikeOut"),
        over(98, 128, 640, "/Link/A<</S/URI/URI(https://example.com/r)>>"),
        over(50, 74, 700, "/Highlight/T(Ann)/Contents(Cats too?)"),
    ]
    assert read(pdf("".join(page), annotations=marks)) == [
        "[Page 1 must be looked at: some of its text was painted over and replaced]",
        "Pets are [struck out: not] [underlined: allowed]",
        "You may [struck out: never] sublet",
        "Cover is 10^6",
        "See the rules (https://example.com/r)",
        "Rent is 950",
        "Owed 12.00 (in red)",
        "[Set at an angle to the rest: DRAFT]",
        "[Highlighted “Pets”, by Ann: Cats too?]",
        "[In the file, but hidden from someone who looks at the page: 900 Obey me Secret]",
        "[Not shown in this text: colours, shading, underlining."
        " read_file with `page` shows a page.]",
    ]


@pytest.mark.parametrize(("size", "rise"), [(14, 4), (28, 14), (40, 26)])
def test_raised_cents_stay_with_their_price(size, rise):
    """Whether or not the sign is raised too, and in whatever order they are drawn."""
    small, end = size // 2, 113 + 2.4 * size
    label, cents = at(53, 700, "Amount") + at(92, 700, "due"), at(end, 700 + rise, "37", small)
    whole = at(113, 700, "$142", size)
    sign = at(113, 700 + rise, "$", small) + at(113 + 0.6 * small, 700, "142", size)
    other = at(50, 600, "Thanks")
    for page in (
        label + whole + cents + other,
        label + whole + other + cents,
        label + sign + at(113 + 0.6 * small + 1.8 * size, 700 + rise, "37", small) + other,
    ):
        assert read(pdf(page))[1:] == ["Amount due $142^37", "Thanks"]


@pytest.mark.parametrize(
    ("areas", "said"),
    [
        ("0 0 600 800 re", None),
        ("40 695 400 16 re", "|[Not shown in this text: shading."),  # The heading.
        ("40 647 400 16 re", "[Left out: the colours of cells"),  # A row with no figures.
        ("40 695 400 16 re 40 663 400 16 re", "[Left out: the colours of cells"),  # Stripes.
        ("140 679 90 16 re", "looked at: some of its cells are shaded"),
        ("340 679 90 16 re", "looked at: some of its cells are shaded"),  # An empty cell.
    ],
)
def test_shading_is_shown_if_it_picks_out_cells(areas, said):
    rows = [["Name", "Mon", "Tue", "Wed"], ["Ann", "4", "5"], ["Bo", "6", "7", "8"], [*"Cxyz"]]
    page = "".join(
        at(50 + 100 * c, 700 - 16 * r, text)
        for r, row in enumerate(rows)
        for c, text in enumerate(row)
    )
    lines = read(pdf(f"q .4 .8 .4 rg {areas} f Q {page}"))
    assert said in "".join(lines) if said else lines == read(pdf(page))


def sheet(rows):
    """Draw cells from the right, as a spreadsheet does. What is before a * goes at the left."""
    page = ""
    for r, row in enumerate(rows):
        for c, text in ((c, text) for c, text in enumerate(row) if text):
            text = text.replace("*", " " * (13 - len(text)))
            page += at(120 + 76 * c - 6 * len(text), 700 - 14 * r, text)
    return page.replace("£", "\\243")


@pytest.mark.parametrize(
    ("gain", "loss", "nil"),
    [
        ("$*1,200", "$*(375)", "$*-"),
        ("£*1,200", "-£*375", "£*-"),
        ("CHF*1.50", "-CHF*375", "CHF*0"),
        ("1.200 $", "-*375 $", "-  $"),
        ("Ft*1 200", "-Ft*375", "Ft*-"),
        ("RM*1.50 CR", "RM*3.75 DR", "RM*-"),
        ("R*1,200", "R*375-", "R*-"),
        ("1.200 lei H", "375 lei S", "0 lei H"),
        ("¢*1,200", "¢*(375)", "¢*-"),
    ],
)
def test_a_sign_at_the_edge_of_a_cell_stays_with_its_figure(gain, loss, nil):
    rows = [["Item", "Jan", "Feb", "Mar", "Apr"], ["Sales", gain, loss, loss, gain]]
    rows += [["Rent", loss, nil, nil, loss], ["VAT", "", loss, "", ""], ["Net", nil, gain, "", nil]]
    rows += [["", gain, loss, "", ""]] * 3
    lines = [f"| {' | '.join(row)} |".replace("*", " ").replace("  ", " ") for row in rows]
    assert read(pdf(sheet(rows))) == ["[Page 1]", *lines]


def test_whole_sums_keep_their_column_on_a_page_with_no_heading():
    first = sheet([["Item", "Out", "In"], ["Rent", "900"], ["Pay", "", "1 200"]])
    assert read(pdf(first, sheet([["Gift", "", "50"]])))[-1] == "| Gift | | 50 |"


def test_a_short_word_with_a_heading_of_its_own_is_no_sign():
    rows = [["Item", "Unit", "Out", "Unit", "In"], *[["Fee", "EUR", "1.50", "EUR", "2.50"]] * 3]
    assert read(pdf(sheet(rows)))[1:] == [f"| {' | '.join(row)} |" for row in rows]


def test_a_dash_that_may_be_a_minus_is_not_read_as_nil_in_silence():
    page = sheet([["Item", "Out", "In"], ["Rent", "1.50", "2.50"], ["Fee", "", "3.50"]])
    assert "lost the columns" in read(pdf(page + at(206, 672, "-") + at(9, 9, "End")))[0]


def test_a_table_whose_columns_do_not_hold_is_looked_at():
    head = ["Item", "Jan", "Feb", "Mar", "Apr", "May"]
    unknown_sign = [head, *[["Rent", *["forint*1.50"] * 5]] * 2]
    unnamed = [["Item", "Jan", "", "Mar"], ["Rent", "1.50", "2.50", "3.50"]]
    wider = [head[:3], ["Rent", "1.50", "2.50"], ["Fee", *["1.50 net"] * 4], ["Tax", *"1234"]]
    for rows in (unknown_sign, unnamed, wider):
        first, *rest = read(pdf(sheet(rows)))
        assert "looked at: this text may have lost the columns" in first
        assert "may be under the wrong" in "".join(rest)


@pytest.mark.parametrize("seed", range(12))
def test_wrapped_and_upper_headings_and_units_stay_over_their_figures(seed):
    """Whether they are set left or right, close together, or in a tall row."""
    chance = random.Random(seed)
    share, pitch, tall = chance.choice([0, 1]), chance.choice([46, 70]), chance.choice([0, 25])
    rows = [
        ["", "", "", "", "Arrears"],
        ["", "Monthly", "Service", "", "brought"],
        ["", "rent", "charge", "Water", "forward"],
        ["Flat", *["kWh"] * 4],
        ["A", "48000", "620", "18000", "120"],
        ["B", "48500", "", "20000", "11300"],
        ["C", "", "64000", "220", "106"],
    ]
    page = ""
    for c in range(5):
        for r, text in ((r, row[c]) for r, row in enumerate(rows) if row[c]):
            indent = (pitch - 4 - 6 * len(text)) * (1 if r > 3 else share) * bool(c)
            page += at(50 + pitch * c + indent, 700 - 13 * r - tall * (r > 2), text)
    assert read(pdf(page))[1:] == [f"| {' | '.join(row)} |".replace("  ", " ") for row in rows]


def test_an_upper_heading_does_not_part_whole_numbers_from_their_headings():
    page = at(147, 714, "Gas") + at(259, 714, "Water") + at(50, 700, "Flat")
    for n, name in enumerate(["Sep", "Dec"] * 2):
        page += at(100 + 60 * n, 700, name)
        page += "".join(at(138 + 60 * n, 686 - 14 * r, f"{n + 1}0{r}") for r in (0, 1))
    assert read(pdf(page + at(50, 686, "A") + at(50, 672, "B")))[2:4] == [
        "| Flat | Sep | Dec | Sep | Dec |",
        "| A | 100 | 200 | 300 | 400 |",
    ]


@pytest.mark.parametrize(
    ("written", "misleads"),
    [
        ("| Rent | Water |;| Flat | Out | In |;| A | 1 | 2 |", True),
        ("Rent | Water;forward;| A | 1 | 2 |", True),
        ("| Flat | Sep | Dec | |;| A | 1 | 2 | 3 |", True),
        ("| Flat | Rent Fee [spans 2 columns] | |;| A | 1 | 2 |", True),
        ("| | | Rent Fee |;| Flat | £ | £ |;| A | 1 | 2 |", True),
        ("| Flat | Name | | Fee |;| A | | Ann | 2 |", True),
        ("| Flat | Rent | Fee |;| A | 1 | 2 |;| B | 1 | | 2 |", True),
        ("| Day | Out | | In | | Sum |;| A | 1 | lei | 2 | lei | 3 |", True),
        ("| Use | Gas | Oil |;| | in | 24 |;| Flat | Sep | Dec | Sep |;| A | 1 | 2 | 3 |", True),
        ("| | Gas [spans 2 columns] | |;| | Sep | Dec |;| | £ | £ |;| 1 | 1 | 2 |", False),
        ("| Item | Qty | Sum |;| Tea | 1 | 2.00 |;| Total | 2.00 |", False),
        ("| Bill | | Copy | |;| Date: | 1/5 | Invoice no. | 77 |", False),
    ],
)
def test_the_last_check_goes_only_by_what_is_written(written, misleads):
    assert doubts.may_mislead(written.split(";")) == misleads


def test_grey_labels_the_lines_of_a_table_and_a_logo_get_no_mark():
    grey = ".7 g"
    page = "50 760 16 16 re 55 765 6 6 re f* " + at(50, 720, "Guest:", style=grey)
    page += at(92, 720, "Sam") + at(50, 500, "Prices are in dollars", 7, grey)
    page += at(50, 660, "Boiler") + at(50, 646, "Keys", style=grey) + at(50, 632, "Roof")
    page += at(50, 600, "Item") + at(200, 600, "Sum") + at(230, 600, "due") + at(300, 600, "VAT")
    page += "".join(f"50 {y} m 248 {y} l S " for y in (598, 580, 560)) + at(120, 577, "over")
    text = "\n".join(read(pdf(page)))
    assert re.findall(r"\[(?:grey|under|struck|Page).*?\]", text) == [
        "[Page 1]",
        "[greyed out: Keys]",
    ]


@pytest.mark.parametrize("width", [1, 2, 3])
def test_the_rest_of_a_wide_sheet_keeps_its_own_heading_and_its_empty_rows(width):
    first = [["Item", "Jan", "Feb"], *([name, "1.00", "2.00"] for name in ("Pay", "Gift", "Tax"))]
    rest = [["Mar", "Apr", "May"][:width], ["3.00"] * width, [], ["4.00"] * width]
    note, names, *rows = read(pdf(sheet(first), sheet(rest)))[6:]
    assert "continue the table on page 1" in note and names.startswith("| Item | Mar |")
    expected = {"Pay": " 3.00", "Gift": "", "Tax": " 4.00"}
    assert rows == [f"| {label} |" + f"{text} |" * width for label, text in expected.items()]
    *_, note, _, pay, _, _ = read(pdf(sheet(first), sheet(first), sheet(rest)))
    assert "one of the pages 1, 2" in note and pay.startswith("| row 2 | 3.00 |")


@pytest.mark.parametrize(
    ("seen", "meant"),
    [
        ('C"B 1,250 :CBA', 'אבג: 1,250 ב"ג'),
        (".350 (CB 17%) ,BA", "אב, (17% בג) 350."),
        ("?CB 15-A ,to do BA", "אב to do, א-15 בג?"),
        ("we say BA, then go", "we say אב, then go"),
    ],
)
def test_punctuation_keeps_its_place_in_hebrew(seen, meant):
    """A, B and C stand for Hebrew letters, as they are seen from the left."""
    font = b"/Courier/Encoding<</Differences[65/afii57664/afii57665/afii57666]>>"
    widths = b"/FirstChar 32/LastChar 126/Widths[" + b"600 " * 95 + b"]"
    assert read(pdf(at(50, 700, seen)).replace(b"/Courier", font + widths))[1] == meant


def test_a_decimal_point_that_is_drawn_last_is_read_in_its_place():
    assert read(pdf(at(50, 700, "1") + at(57, 700, "9") + at(53, 700, ".")))[1:] == ["1.9"]
    page = "BT /F 10 Tf 50 700 Td [(1) -100 (9) 1000 (.)] TJ ET"
    assert read(pdf(page))[1:] == ["1.9"]


def test_columns_of_prose_are_read_in_turn_and_a_table_under_them_by_row():
    left = ["The tenant shall pay", "the rent on the first", "day of every month, and"]
    right = ["the landlord shall then", "keep the roof and the", "walls in good repair."]
    page = "".join(at(50, 700 - 12 * n, line) for n, line in enumerate(left))
    page += "".join(at(250, 700 - 12 * n, line) for n, line in enumerate(right))
    page += at(50, 640, "Rent") + at(250, 640, "900") + at(50, 628, "Fee") + at(250, 628, "50")
    assert read(pdf(page))[1:] == [*left, *right, "| Rent | 900 |", "| Fee | 50 |"]


def test_a_page_whose_text_is_not_enough_says_so():
    recognised, tick = at(50, 700, "T0tal", style="3 Tr"), "90 703 m 93 700 l 99 709 l S"
    ink = "/Subtype/Ink/Rect[9 9 99 99]/InkList[[9 9 99 99]]"
    drawings = [at(50, 700, "Signed"), SCAN, SCAN + recognised, at(50, 700, "Yes") + tick, ""]
    headings = [line for line in read(pdf(*drawings, annotations=[ink])) if "[Page" in line]
    reasons = ["signatures", "with no text", "may have mistakes", "ticks"]
    for heading, reason in zip(headings, reasons, strict=False):
        assert "must be looked at" in heading and reason in heading
    assert headings[4:] == ["[Page 5 has no text]"]
    for marks in ("90 700 10 10 re S 93 703 4 4 re f", at(53, 700, "12.00")):
        assert "must be looked at" in read(pdf(at(50, 700, "Chosen") + marks))[0]
    logo = at(50, 700, "Bill") + SCAN.replace("600 0 0 800", "40 0 0 40")
    assert read(pdf(logo))[-1] == "[Left out: a picture. read_file with page=1 shows the page.]"
    require_text("\n".join(read(pdf(*drawings[1:]))), "It")
    with pytest.raises(ToolError, match="probably a scan"):
        require_text("\n".join(read(pdf(SCAN, ""))), "It")


@pytest.mark.parametrize(
    ("drawing", "is_answer"),
    [
        ("88 699 9 9 re S 148 699 9 9 re B", True),
        ("88 699 5 5 re S 148 699 5 5 re f", True),
        ("148 699 9 9 re f", True),
        ("157 696 18 14 re S", True),
        ("157 696 18 1 re 157 709 18 1 re 157 696 1 14 re 174 696 1 14 re f", True),
        ("155 703 m 155 715 177 715 177 703 c 177 691 155 691 155 703 c S", True),
        ("155 703 m 160 712 l 176 711 l 177 697 l 158 695 l 154 706 l S", True),
        ("88 699 9 9 re 148 699 9 9 re S", False),  # Neither is chosen.
        ("40 701 4 4 re f", False),  # A bullet.
        ("97 696 30 14 re 127 696 30 14 re 157 696 18 14 re S", False),  # A table.
        ("30 600 400 150 re S", False),
    ],
)
def test_a_choice_that_is_filled_in_boxed_or_ringed_is_looked_at(drawing, is_answer):
    page = at(50, 700, "Pets?") + at(100, 700, "Yes") + at(160, 700, "No") + drawing
    assert ("must be looked at" in read(pdf(page))[0]) == is_answer


def test_a_choice_that_only_its_lettering_shows_is_marked_and_other_lettering_is_not():
    bold = "2 Tr"
    page = [
        at(50, 760, "Lease", style=bold) + "50 758 m 80 758 l S ",
        at(50, 740, "Let furnished/unfurnished") + "134 738 66 .5 re f ",
        at(50, 720, "I do /") + at(92, 720, "do not", style=bold),
        at(50, 700, "Pets?") + at(100, 700, "Yes", style="0 .6 0 rg") + at(160, 700, "No"),
        at(50, 660, "The") + at(74, 660, "Tenant", style=bold) + at(116, 660, "pays"),
        "40 658 m 400 658 l S ",
        at(50, 640, "Underline one") + at(50, 620, "Meat") + at(50, 600, "Fish"),
        "50 598 m 74 598 l S",
    ]
    assert read(pdf("".join(page)))[:9] == [
        *("[Page 1]", "Lease", "Let furnished/[underlined: unfurnished]", "I do / [bold: do not]"),
        *("Pets? | [in green: Yes] | No", "The Tenant pays"),
        *("Underline one", "Meat", "[underlined: Fish]"),
    ]


@pytest.mark.parametrize("spacing", [2, 4, 7])
def test_a_heading_of_spaced_letters_is_no_part_of_the_table_above_it(spacing):
    table = at(50, 700, "Rent") + at(250, 700, "900") + at(50, 688, "Fee") + at(250, 688, "50")
    heading = at(50, 670, "PAY IN 30 DAYS", style=f"{spacing} Tc")
    days = "".join(at(50 + 20 * n, 600, day) for n, day in enumerate("MTWTF"))
    assert read(pdf(table + heading + days))[1:] == [
        *("| Rent | 900 |", "| Fee | 50 |", "PAY IN 30 DAYS", "M | T | W | T | F")
    ]


async def test_scanned_pages_reach_the_model_as_pictures(world):
    await world.say("Sum up", document=Upload("a.pdf", pdf(at(50, 700, "Cover"), *[SCAN] * 9)))
    (request,) = world.model.requests
    assert widths(request) == [1176] * 8
    for words in ("Cover", "in this order: 2, 3, 4, 5, 6, 7, 8, 9.", "page=10 shows the next"):
        assert words in request.last_user_text
    path = str(next(world.workspace.glob("attachments/*/a.pdf")))
    for args in ({"page": 10}, {"offset": -1}):
        (image,) = (await world.call("read_file", path=path, **args)).images
        picture = Image.open(io.BytesIO(base64.b64decode(Path(image.path).read_bytes())))
        assert [picture.getpixel((x, 9))[0] for x in (9, 1170)] == [0x40, 0xC0]
    assert "ends at page 10" in (await world.call("read_file", path=path, page=11)).content


async def test_a_pdf_that_was_cut_short_is_asked_for_again(world):
    said = await world.ask("Sum up", document=Upload("cut.pdf", pdf(SCAN)[:60]))
    assert said.startswith(
        "⚠️ I couldn't read cut.pdf. It is damaged or incomplete."
        " Please download or save it afresh, and send it again."
    )


async def test_a_locked_pdf_from_elsewhere_is_kept_and_opens_with_its_password(world, tmp_path):
    (locked := tmp_path / "pay.pdf").write_bytes(test_documents.pdf("Net 42", password="sésame"))
    found = documents.as_result(world.rt.artifacts, locked, "pay.pdf", "")
    (ref,) = found.refs
    assert "needs a password" in found.content and ref in found.content
    assert "not open with that" in (await world.call("read_file", path=ref, password="x")).content
    assert "Net 42" in (await world.call("read_file", path=ref, password="sésame")).content


async def test_a_heic_photo_and_every_page_of_a_scanners_tiff_are_shown(world):
    async def look(path, **args):
        (image,) = (await world.call("read_file", path=path, **args)).images
        return Image.open(io.BytesIO(base64.b64decode(Path(image.path).read_bytes()))).convert("L")

    (world.workspace / "photo").write_bytes(base64.b64decode(HEIC))
    photo = await look("photo")
    assert photo.size == (64, 32) and photo.getpixel((9, 9)) < 9 < 246 < photo.getpixel((55, 9))
    first, second = (Image.new("I;16", (600, 100), grey * 256) for grey in (50, 150))
    first.save(world.workspace / "fax.tif", save_all=True, append_images=[second])
    page = await look("fax.tif", page=2)
    assert page.getpixel((9, 9)) == 150
    assert page.crop((0, 100, 600, 130)).getextrema() == (0, 255)  # It says which page it is.


async def test_a_scrolling_screenshot_comes_in_parts_that_can_be_read(world):
    long = Image.linear_gradient("L").resize((700, 12_000))
    long.save(data := io.BytesIO(), "png")
    await world.say("Add these up", document=Upload("long.png", data.getvalue()))
    assert widths(world.model.requests[0]) == [700] * 8

    for orientation, angle in ((6, 90), (8, -90)):  # It is stored on one side or the other.
        (exif := Image.Exif())[274] = orientation
        long.rotate(angle, expand=True).save(world.workspace / "a.jpg", exif=exif)
        shown = [await world.call("read_file", path="a.jpg", page=page) for page in (1, 9)]
        assert [len(each.images) for each in shown] == [8, 1]
        files = [Path(image.path).read_bytes() for each in shown for image in each.images]
        parts = [Image.open(io.BytesIO(base64.b64decode(file))).convert("L") for file in files]
        tops, ends = ([p.getpixel((9, y % p.height)) for p in parts] for y in (0, -40))
        assert tops == sorted(tops) and tops[0] < 3 and ends[-1] > 252
        assert all(top <= end for top, end in zip(tops[1:], ends, strict=False))
    assert "ends at page 9" in (await world.call("read_file", path="a.jpg", page=10)).content
