"""Pages whose parts stand beside, across or on top of each other, and are easily mixed up."""

import math
import random

import pytest

from core.files.pdf.grid import GUESSED
from core.files.pdf.writing import BORDER
from tests.core.files.test_pdf import SCAN, at, pdf, read


def turned(x, y, text, angle=90, size=10):
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return at(0, 0, text, size, f"{cos:.3f} {sin:.3f} {-sin:.3f} {cos:.3f} {x} {y} cm")


def table(top, edges, rows, ruled=True):
    page = "".join(
        at(x + 4, top - 14 - 20 * n, text)
        for n, row in enumerate(rows)
        for x, text in zip(edges, row, strict=False)
        if text
    )
    heights = range(top, top - 20 * len(rows) - 1, -20)
    lines = [f"{edges[0]} {y} m {edges[-1]} {y} l S " for y in heights]
    return page + "".join(lines + [f"{x} {top} m {x} {heights[-1]} l S " for x in edges]) * ruled


def is_shown(page):
    return "must be looked at" in read(pdf(page))[0]


@pytest.mark.parametrize("angle", [90, 45])
def test_turned_headings_bring_the_picture_and_empty_ruled_columns_stay(angle):
    names = ["Crustaceans", "Gluten", "Molluscs", "Sulphites"]
    page = "".join(turned(112 + 20 * n, 704, name, angle) for n, name in enumerate(names))
    rows = [["Pie", "", "X", "", "X"], ["Tart", "", "", "", "X"]]
    first, *rest = read(pdf(page + table(700, [50, *range(100, 181, 20)], rows)))
    assert "must be looked at" in first
    assert rest[:2] == ["| Pie | | X | | X |", "| Tart | | | | X |"]
    assert is_shown(turned(112, 704, "Soya", angle) + at(104, 686, "X") + at(104, 646, "X"))


def test_a_margin_note_and_a_watermark_are_no_headings():
    letter = at(100, 500, "We have your order") + at(100, 300, "With thanks from us all")
    assert not is_shown(letter + turned(30, 400, "Form 12"))
    assert not is_shown(letter + turned(100, 350, "DRAFT", 45, 60))


def test_doubts_in_any_direction_bring_the_picture_and_one_warning():
    rows = [["Item", "Jan", "", "Mar"], ["Rent", "1.50", "2.50", "3.50"]]
    one, other = (table(top, range(50, 300, 60), rows, False) for top in (500, 300))
    prose = at(300, 780, "so it is " * 4)
    for page in (one + other, f"{prose} q 0 1 -1 0 600 0 cm {one} Q"):
        assert is_shown(page) and "".join(read(pdf(page))).count(GUESSED) == 1


@pytest.mark.parametrize("price", ["{}|3.60", "{} ... $3.60"])
def test_two_price_lists_that_are_out_of_step_are_looked_at(price):
    def entries(*names):
        rows = ([*price.format(name).split("|"), ""][:2] for name in names)
        return [row for each in rows for row in (each, ["gluten free", ""])]

    left, right = entries("Rye", "Bagel", "Bun"), entries("Tart", "Scone", "Pie")
    for shift in (0, 1):
        rows = [a + b for a, b in zip(left, [["", ""]] * shift + right, strict=False)]
        assert is_shown(table(700, [50, 150, 250, 350], rows, False)) == bool(shift)


def test_two_lists_that_are_not_level_are_looked_at_but_labels_and_answers_are_not():
    left = "".join(at(50, 700 - 20 * n, f"Name {n}") for n in range(4))
    for pitch in (19, 20):
        right = "".join(at(250, 702 - pitch * n, f"Room {n}") for n in range(4))
        assert is_shown(left + right) == (pitch == 19)


def test_a_small_square_picture_beside_a_label_may_be_a_tick_box():
    page = at(50, 700, "Delivery:")
    assert is_shown(page + SCAN.replace("600 0 0 800 0 0", "12 0 0 12 110 698"))
    assert not is_shown(page + SCAN.replace("600 0 0 800 0 0", "12 0 0 12 110 500"))


def test_the_separate_grids_of_an_invoice_get_no_spans_and_no_warning():
    parties = [["Bill to", "Ship to", "Serve at"], *[["Ann", "Bo", "Cy"]] * 2]
    order = [["Seller", "Order", "Via", "Terms"], ["", "PO-3333", "", ""]]
    items = [["Product", "Price", "Sum"], ["Tea", "1.00", "2.00"], ["Jam", "3.00", "3.00"]]
    taxes = [["Rate", "Net", "Tax"], ["7%", "5.00", "0.35"]]
    page = table(770, [50, 200, 350], parties, False) + table(695, range(50, 451, 100), order)
    page += table(645, [50, 250, 350, 450], items) + table(575, [50, 110, 170, 230], taxes)
    rows = (f"| {' | '.join(row)} |".replace("  ", " ") for row in parties + order + items + taxes)
    assert read(pdf(page)) == ["[Page 1]", *rows]


def test_the_one_heading_of_a_panel_is_over_its_labels_and_figures():
    rows = [
        ["Pay", "Sum", "This year"],
        ["Basic", "9.00", "Gross", "90.00"],
        ["Tips", "1.00", "Tax", "8.00"],
    ]
    page = table(700, [50, 120, 200, 290], rows, False) + "48 600 140 102 re 198 600 140 102 re S"
    assert not is_shown(page) and "This year [spans 2 columns]" in read(pdf(page))[1]
    assert is_shown(page.replace("(Gross)", "(-)").replace("(Tax)", "(-)"))


def test_small_words_beside_a_large_letter_are_not_raised():
    page = at(50, 700, "A", 20) + at(68, 706, "note for you")
    assert read(pdf(page))[1:] == ["A note for you"]


@pytest.mark.parametrize(
    ("upper", "lower", "is_unclear"),
    [
        (["", "", "Economy", ""], ["Region", "Day", "Night", "Standing"], True),
        (["", "", "", "Economy"], ["Region", "day", "night", "standing"], True),
        (["", "Paid", "Paid", ""], ["Region", "out", "in", "Balance"], False),
        (["", "Day", "Night", "Standing"], ["Region", "Rate", "Rate", "Fee"], False),
    ],
)
def test_an_upper_heading_that_may_be_for_more_columns_is_looked_at(upper, lower, is_unclear):
    rows = [upper, lower, ["East", "1.50", "2.50", "3.50"], ["West", "4.50", "5.50", "6.50"]]
    assert is_shown(table(700, range(50, 400, 70), rows, False)) == is_unclear
    assert not is_shown(table(700, range(50, 400, 70), rows))


def test_text_that_overflows_into_the_row_above_is_looked_at():
    rows = [["Date", "Details", "Sum"], ["3 May", "Rent", "9.00"], ["4 May", "lessons", "8.00"]]
    page = table(700, [50, 120, 300], rows, False)
    assert is_shown(page + at(124, 663, "Standing order for piano"))
    assert not is_shown(page + at(124, 656, "Standing order for piano"))


def test_the_further_lines_of_one_column_stay_in_it():
    long = "that we have are far apart, so a third is sought"
    rows = [["Item", "Discussion", "Action"], ["Roof", "The two quotes", "Raj"], ["", long, ""]]
    rows += [["Shed", "It is locked", "Jo"], ["and bins", "", ""]]
    page = "".join(
        at(x, 700 - 12 * n, text)
        for n, row in enumerate(rows)
        for x, text in zip((50, 100, 400), row, strict=True)
    )
    written = (f"| {' | '.join(row)} |".replace("  ", " ") for row in rows)
    assert read(pdf(page)) == ["[Page 1]", *written]


@pytest.mark.parametrize("ruled", [True, False])
def test_tall_rows_whose_labels_are_not_at_the_top_get_borders(ruled):
    groups = [
        [["Section", "Item", "Price"]],
        [["", "Subs", "195.00"], ["Seniors", "Match", "10.00"], ["", "Kit", "45.00"]],
        [["", "Subs", "95.00"], ["Students", "Match", "6.00"]],
    ]
    page, y, lines = "", 700, []
    for group in groups:
        for row in group:
            page += "".join(at(x, y, text) for x, text in zip((54, 154, 254), row, strict=True))
            y -= 12
        page += f"50 {y + 6} m 320 {y + 6} l S " * ruled
        y -= 4
        lines += [BORDER, *(f"| {' | '.join(row)} |".replace("  ", " ") for row in group)]
    assert read(pdf(page)) == ["[Page 1]", *lines[1:]]


def test_a_rule_above_a_total_is_no_border():
    rows = [["Flat", "Item", "Sum"], *[["A", "Rent", "9.00"], ["", "Total", "9.00"]] * 3]
    rules = "".join(f"150 {y} m 350 {y} l S " for y in (660, 620, 580))
    assert BORDER not in read(pdf(table(700, [50, 150, 250, 350], rows, False) + rules))


def test_a_ruled_cell_keeps_its_number_and_its_names_apart():
    page = table(700, [50, 150, 300], [["Item", "Who"]]) + at(54, 666, "1.")
    page += at(154, 666, "Amy Bell") + at(154, 654, "Raj Patel") + "50 646 250 34 re S "
    assert read(pdf(page + "150 680 m 150 646 l S "))[2] == "| 1. | Amy Bell ¶ Raj Patel |"


def test_a_time_that_ran_into_the_cell_before_it_is_looked_at():
    rows = [["From", "To", "Leaves"], ["Ely", "Rye", "09:03"], ["Rye", "", ""]]
    page = table(700, [50, 110, 170, 230], rows, False)
    assert is_shown(page + at(140, 646, "Bath") + at(172, 646, " 14:51", style="-4 Tw"))


@pytest.mark.parametrize("ruled", [True, False])
def test_what_is_left_of_a_table_on_the_next_page_keeps_its_columns(ruled):
    edges = [50, 150, 220, 290]
    rows = [["Medicine", "Lunch", "Bedtime"], ["Ramipril", "1", ""], ["Senna", "", "1"]]
    first = table(700, edges, rows, ruled)
    last_row = table(800, edges, [["Zopiclone", "", "1"]], ruled)
    assert read(pdf(first, last_row))[-1] == "| Zopiclone | | 1 |"
    last_column = table(700, edges[:2], [["Night"], [""], ["2"]], ruled)
    assert read(pdf(first, last_column))[-2:] == ["| Ramipril | |", "| Senna | 2 |"]


def test_the_further_columns_of_a_long_sheet_of_words_get_their_labels_and_headings():
    def pages(*rows):
        edges = [50, 220, 390, 560]
        return table(700, edges, rows[:3], False), table(800, edges, rows[3:], False)

    labelled = pages(
        ["Job", "Mon", "Tue"], *([job, "Al", "Bo"] for job in ("Bar", "Door", "Hall", "Yard"))
    )
    further = pages(["Wed", "Thu"], ["", "Cy"], ["", "Di"], ["", ""], ["", "Ed"])
    lines = read(pdf(*labelled, *further))
    assert lines[-8:-5] == ["| Job | Wed | Thu |", "| Bar | | Cy |", "| Door | | Di |"]
    assert lines[-3:] == ["| Row | Wed | Thu |", "| Hall | | |", "| Yard | | Ed |"]
    # A page that has words in its first column may be the next sheet, and gets no other labels.
    for rows, note in (
        ([["Al", "Attic"], ["Bo", "Barn"]], "more columns of page 1, row for row.]"),
        ([["", ""], ["Bo", "Barn"]], "of its rows in turn: Job; Door]"),
    ):
        sheet = table(700, [50, 220, 390], [["Name", "Room"], *rows], False)
        *_, last_row, last = (line for line in read(pdf(labelled[0], sheet)) if line != GUESSED)
        assert last_row.strip("| ") == "Bo | Barn" and last.endswith(note)
    # A table that leaves room for more columns has none on another page.
    narrow = table(700, [50, 100, 150], [["Job", "Mon"], ["Bar", "Al"], ["Door", "Bo"]], False)
    assert "may continue" not in "".join(read(pdf(narrow, further[0])))


def test_a_page_that_is_pieced_together_from_small_pictures_is_looked_at():
    pieces = (SCAN.replace("600 0 0 800 0 0", f"90 0 0 9 50 {10 * n}") for n in range(41))
    assert is_shown(at(50, 700, "Your cover " * 12, 6) + "".join(pieces))


def test_a_stripe_that_is_drawn_as_one_broad_stroke_strikes_nothing_out():
    row = table(700, [50, 150, 250], [["Day", "Sum"], ["Rent", "600.00"]], False)
    for pen, is_struck in (("0.9 G 20 w", False), ("0 G 1 w", True)):
        text = "".join(read(pdf(f"q {pen} 50 669 m 250 669 l S Q {row}")))
        assert ("struck out" in text, "600.00" in text) == (is_struck, True)


@pytest.mark.parametrize("names", [("1-5", "6-11"), ("01/02", "08/02")])
def test_further_columns_may_have_figures_as_headings(names):
    first = [["Milk", names[0]], ["Small", "1.45"], ["Large", "4.18"]]
    rest = [[names[1]], [""], ["3.97"]]
    pages = (table(700, [50, 150], rows, False) for rows in (first, rest))
    assert read(pdf(*pages))[-3:] == [f"| Milk | {names[1]} |", "| Small | |", "| Large | 3.97 |"]


def test_the_bar_of_a_letter_that_is_drawn_as_an_outline_strikes_nothing_out():
    assert read(pdf(at(50, 700, "-325.88") + "51 702.5 4 0.8 re f "))[1] == "-325.88"
    assert read(pdf(at(50, 700, "5 6") + "50 702.5 6 0.8 re f "))[1] == "[struck out: 5] 6"


@pytest.mark.parametrize("seed", range(3))
def test_no_entry_is_lost_however_tables_follow_each_other(seed):
    chance, entries, pages = random.Random(seed), [], []
    for _ in range(24):
        width, step = chance.randint(1, 4), chance.choice([90, 130])
        form, share = chance.choice(["w{}x", "{}", "{}.50"]), chance.choice([0.3, 0.7, 1])
        rows = [[""] * width for _ in range(chance.randint(1, 6))]
        for row, column in ((row, n) for row in rows for n in range(width)):
            if chance.random() < share:
                row[column] = (form if row is not rows[0] else "h{}x").format(3000 + len(entries))
                entries.append(row[column])
        edges = range(50, 51 + step * width, step)
        pages.append(table(chance.choice([700, 700, 780]), edges, rows, chance.random() < 0.5))
    text = "".join(read(pdf(*pages)))
    assert [entry for entry in entries if entry not in text] == []


def test_borrowed_headings_are_in_doubt_unless_their_table_ran_to_the_end_of_its_page():
    edges, rows = [50, 150, 250, 350], [["Name", "Plot", "Rent"], ["Cole", "46", "48.00"]]
    more = table(780, edges, [["Gill", "2", "10.00"], ["Lowe", "3", "5.00"]], False)
    for top in (700, 100):
        note = read(pdf(table(top, edges, rows, False), more))[-3]
        assert "line up" in note and ("may be another table" in note) == (top == 700)


def test_further_columns_of_figures_get_labels_that_tell_their_rows_apart_or_a_warning():
    rows = [["Date", "Paid to", "Sum"], *(["1/4/2025", who, "9.00"] for who in ("Al", "Bo", "Cy"))]
    first, column = table(700, [50, 150, 250, 350], rows, False), [["VAT"], ["55"], [""], ["90"]]
    assert read(pdf(first, table(700, [50, 150], column, False)))[-3:] == [
        *("| 1/4/2025, Al | 55 |", "| 1/4/2025, Bo | |", "| 1/4/2025, Cy | 90 |")
    ]
    bands = [["Pay", "Tax"], ["15,000", "9.00"], ["20,000", "8.00"], ["30,000", "7.00"]]
    two = (
        table(700, [50, 350, 590], [head, *bands[1:]], False) for head in (bands[0], ["Net", "Fee"])
    )
    assert "may continue" not in "".join(read(pdf(*two)))  # The second repeats the labels.
    *_, note, warning = read(pdf(first, table(705, [50, 150], [*column, ["7"]], False)))
    assert "no labels" in note and warning == GUESSED


def test_prose_in_a_ruled_table_stays_in_its_columns_and_only_its_heading_is_repeated():
    edges, words = (
        [50, 200, 350, 500],
        ["aims for the term", "plans for the year", "more to be done"],
    )
    grid = "".join(f"{x} 680 m {x} 600 l S " for x in edges) + "50 600 m 500 600 l S "
    for x, text in zip(edges, words, strict=False):  # The file has one cell after the other.
        grid += "".join(at(x + 4, y, text) for y in (666, 654, 620))
    first = table(700, edges, [["Short", "Medium", "Long"]]) + grid
    lines = read(pdf(first, table(800, edges, [["", "Coaching", "Writing"]])))
    assert lines[1:5] == ["| Short | Medium | Long |", *[f"| {' | '.join(words)} |"] * 3]
    assert lines[-2].endswith(": | Short | Medium | Long |]")


def test_bars_and_words_that_are_drawn_are_not_lost():
    rows = [["Task", "Jan", "Feb", "Mar"], ["Recruit"], ["Train"]]
    chart = table(700, [50, 150, 200, 250, 300], rows)
    assert is_shown("q 0 0 1 rg 200 660 50 20 re f Q " + chart) and not is_shown(chart)
    letter = "{0} 500 m " + "{0} 502 {1} 505 {1} 508 c {1} 505 {0} 502 {0} 500 c " * 3 + "f "
    for count in (20, 70):
        outlines = "".join(letter.format(50 + 7 * n, 55 + 7 * n) for n in range(count))
        assert is_shown(at(50, 700, "Planning " * 14, 6) + outlines) == (count == 70)
