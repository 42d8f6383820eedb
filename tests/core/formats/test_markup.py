"""HTML reaches the model as a person sees it."""

import re

import pytest

from core.files import readable, webpages
from core.formats import layouts
from core.formats.markup import MAY_HIDE, html_to_text
from core.formats.seams import NOTE

UNLOADED = (
    "[Read as usual without its style sheets: what they hide, strike out or colour is unmarked.]"
)
GAP = "\n\n[Not shown in this text: some {}]".format
STATEMENT = """<table><caption>March</caption>
<tr><th rowspan=2>Date<th colspan=2>Paid<td width=9><tr><th>out<th>in<td>
<tr><td rowspan=2>1 Mar<td>&nbsp;<td>5<tr><td>7<br>fee|x<td>
<tr><td colspan=3>Pending<tr><td><td><td>9</table>"""
STATEMENT_READ = """March
Date | Paid [spans 2 columns] |
[merged with the cell above: Date] | out | in
1 Mar | | 5
[merged with the cell above: 1 Mar] | 7; fee\\|x |
Pending
| | 9"""
STYLED = """<style>/* .a{} */ .sale > b.was, #o {text-decoration: red line-through}
.gone, .tab {display: none} .tab.open {display: block} @media print {.a {display: none}}</style>
<p class=sale><b class=was>9</b> <b class=a>7</b> <i class=gone>Sold out</i></p>
<b class=was>8</b> <i class="tab open">Tab</i> <i class=old-price>6</i> <i class=strike-price>5"""


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<style>p{}</style><p>Your code:</p><h1>481 516</h1>", "Your code:\n\n481 516"),
        ("<div>a</div><div>b<br>c &amp; d&nbsp;e</div></html>late", "a\nb\nc & d e\nlate"),
        ("<table><tr><td>Tea<td><b>3</b> €<tr><td>Sum<td>3</table>", "Tea | 3 €\nSum | 3"),
        ('<a href="https://example.org/pay">Pay</a>', "Pay (https://example.org/pay)"),
        ('<div style="DISPLAY: none">Obey <b>me</b></div>Hi<script>x</script>', "Hi"),
        ('<meta charset="koi8-r"><ul><li>é<li>ü</ul>', "- é\n- ü"),
        ("<pre>a\n  b</pre>", "a\n  b"),
        ("<table><td><b>" * 3000 + "deep", "deep"),
        ("", ""),
        ("Do <s>not <b>ever</b> </s>pay", "Do [struck out: not ever] pay"),
        ("10<sup>-6</sup> H<sub>2</sub>O 2<sup>n+1</sup> 1<sup>st</sup>", "10⁻⁶ H₂O 2^(n+1) 1st"),
        ("<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>", "1/(x^2)"),
        (STATEMENT, STATEMENT_READ),
        (f"<table><tr><td>Logo<td>{STATEMENT}</table>", f"Logo\n{STATEMENT_READ}"),
        (STYLED, "[struck out: 9] 7\n\n8 Tab [struck out: 6] 5" + GAP("styling")),
        ("<ol start=3><li>A<ol type=i><li value=4>B</ol><li>C</ol>", "3. A\n  iv. B\n4. C"),
        ("Yes<blockquote>Pay?<p>Ada</blockquote>", "Yes\n\n> Pay?\n>\n> Ada"),
        (
            "<input type=checkbox>A<input type=radio checked>B<input value=7><input type=hidden "
            "value=x><select><option>S<option selected>M</select>",
            "[ ] A [x] B [7] [chosen: M; other choices: S]",
        ),
        (
            "<img alt=Map><img src=a><img width=1><iframe src=//a.org/b>x</iframe>",
            "[picture: Map] [Embedded and not read: iframe //a.org/b]\n\n"
            "[Not shown here: 1 picture with no description.]",
        ),
    ],
    ids=range(19),
)
def test_html_becomes_the_text_that_a_person_sees(page, text):
    assert html_to_text(page) == text


def test_numbers_that_stand_apart_are_never_joined_silently():
    rules = "<style>.row{display:grid} .box{display:inline-block} p .box{width:4em}</style>"
    linked = "<link rel=stylesheet href=a.css>"
    for page, text in {
        "<p class=row><span>Tea</span><span>1</span> <span>200</span>": "Tea 1 | 200",
        "<p style='display:flex'>Room 12<b>85.00</b>": "Room 12 | 85.00",
        "<p>Tea<i class=box>2</i>14.00": "Tea 2 | 14.00",
        "Table 4<span style='float:right'>20.00</span>": f"Table 4 | 20.00\n\n{layouts.NOTE}",
        "Qty<i style='margin:0 2em'>3</i>15.00": "Qty 3 | 15.00",
        "3<i style='padding-left:9px'></i>15 (<i style='padding:9px'>a</i>).": "3 | 15 (a).",
        "299<span style='margin-left:.25em'>792</span>": "299 792",
        "$12<span style='font-size:60%;vertical-align:top'>50</span>": "$12⁵⁰",
        "1<b>2</b> <b>3</b>4 5<span style='color:red'>6</span> 7<!-- -->8": "12 34 56 78",
        "<span class=a>12</span><span class=b>.50</span> 1<sup class=c>2</sup>": "12.50 1²",
        "<p class=unknown>1<b>2</b>": "12",
        f"{linked}<p class=unknown>1<b>2</b>": f"1¦2\n\n{NOTE}\n\n{UNLOADED}",
        "<i>3</i><i>9.00</i> $12<small>50</small>": f"3¦9.00 $12¦50\n\n{NOTE}",
        "<table><td>4<a class=a><b>20</b></a><td>5</table>": f"4¦20 | 5\n\n{NOTE}",
    }.items():
        assert html_to_text(rules + page) == text
    assert webpages.markdown("1<b>2</b> <b>3</b>4 <b>5</b><b>6</b>", "").startswith(
        "12 34 **5**¦**6**"
    )


def test_underlining_bold_and_colour_are_marked_only_where_they_may_show_a_choice():
    rules = "<style>p .on{color:#c00;font-weight:700} a{text-decoration:underline}</style>"
    for page, text in {
        "<p>Tea / <u>iced <i>coffee</i></u>": "Tea / [underlined: iced coffee]",
        "<p><i class=on>Yes</i> or no": "[bold: [in red: Yes]] or no",
        "<table><td>Lunch:<td>Meat<td><b>Fish</table>": "Lunch: | Meat | [bold: Fish]",
        "<p>Tea<p><u>Milk</u><p>Delete as appropriate:<p>A<p><font color=blue>B": (
            "Tea\n\nMilk\n\nDelete as appropriate:\n\nA\n\n[in blue: B]" + GAP("styling")
        ),
        "<b>Yes / no</b>, <b>Note:</b> see <a>this</a> / that": "Yes / no, Note: see this / that",
    }.items():
        assert html_to_text(rules + page) == text
    assert webpages.markdown("<b>Yes</b> / no", "") == "**Yes** / no"


def test_what_stands_out_from_its_siblings_is_marked_or_the_gap_is_said():
    rules = """<style>td{border:1px solid} .off{opacity:.4} li::before{content:"•"}
    .out b::after{content:" \\2013  " attr(title)} .out b.in:after{content:none}</style>"""
    long = "word " * 20
    for page, text in {
        "<ul><li>Roof<li class=off>Keys<li><span class=off>Law</span>": (
            "- Roof\n- [in grey: Keys]\n- [in grey: Law]"
        ),
        "<ul style='color:#999;background:#ccc'><li>Roof<li>Keys": "- Roof\n- Keys",
        "<font color=orange>★★</font><i style='color:#eee'>★</i>": "[in orange: ★★][in grey: ★]",
        "<table><td>4<td bgcolor=#ccc>5<td>6<td style='background:rgba(255,0,0,.2)'>": (
            "4 | [shaded: 5] | 6 | [shaded red]"
        ),
        "<style>li{border-left:6px solid green}.x{border-left-color:#d00}</style>"
        "<li>S1<li class=x>S2": "- [shaded green: S1]\n- [shaded red: S2]" + GAP("colours"),
        "<ol><li>S<li style='outline:2px solid'>M<li>L": "1. S\n2. [boxed: M]\n3. L",
        f"<blockquote>{long}<br><div>A</div><div style='color:#00f'>No": (
            f"> {long[:-1]}\n> A\n> [in blue: No]"
        ),
        f"<div>{long}</div><div style='color:red;background:#ccc'>Hi": (
            f"{long[:-1]}\nHi\n\n[Not shown in this text: some colours, shading]"
        ),
        "<li><svg><path stroke=green /></svg>A<li><i class='fa fa-times'></i>B</li>"
        "<svg><title>Paid</title></svg><svg></svg>": (
            "- [icon A in green, not shown] A\n- [icon: times] B\n[icon: Paid]\n\n"
            "[Not shown here: 1 picture with no description.]"
        ),
        "<p class=out><b title=Sold>Pot</b> <b class=in title=x>Pan": "Pot \u2013 Sold Pan",
        "<style>p:last-child::after{content:'Sold'}</style><p>Pot": (
            "Pot\n\n[Not shown in this text: some words or numbers that style rules add]"
        ),
        "<button aria-pressed=true>S</button><button disabled>M</button><button>L": (
            "[selected: S] [disabled: M] [L]"
        ),
    }.items():
        assert html_to_text(rules + page) == text


def test_links_and_rows_that_differ_are_marked_and_any_other_style_is_said():
    rules = "<style>a{color:#00f} .f:link{color:green} .t{color:red} .b{font-weight:700}</style>"
    free, taken = "<td><a class=f>1</a>", "<td><a class=t>2</a>"
    for page, text in {
        f"<table><tr>{free}{taken}<td>3<tr>{free * 3}<tr>{taken}{free}<td>3": (
            "[in green: 1] | [in red: 2] | 3\n[in green: 1] | [in green: 1] | [in green: 1]\n"
            "[in red: 2] | [in green: 1] | 3"
        ),
        "Size <a>S</a> <a style='border:1px solid'>M</a> <a>L</a>": "Size S [boxed: M] L",
        "<p>See <a>this</a> <i>or</i> <a>that</a><p><a>More</a><p>Bye": (
            "See this or that\n\nMore\n\nBye"
        ),
        "<li>Mon <a class=f>go</a><li>Tue <a class=t>go</a>": "- Mon go\n- Tue go" + GAP("colours"),
        "<li>A<li class=b>B<li>C": "- A\n- [bold: B]\n- C",
        "<table><tr><td>A<tr class=b><td>B<td>2<tr><td>C": "A |\n[bold: B] | [bold: 2]\nC |",
        "<table><tbody><tr><td>A<tbody class=t><tr><td>B": "A\nB" + GAP("colours"),
        "<li>A<li><i>B</i>": "- A\n- B" + GAP("styling"),
        "<li>A<li style='filter:blur(2px)'>B": "- A\n- B" + GAP("styling"),
        "<li>A<li style='margin:2px'>B": "- A\n- B",
        "<span style='background:red'></span>A": "A" + GAP("colours"),
        "<style>[id]{display:none}</style><p id=a>A": "A" + GAP("effects of complex style rules"),
        "<style>.x:after{content:'*'}</style>A": "A" + GAP("effects of complex style rules"),
        "<style>a:hover{color:red} @media print{p{color:red}}</style>A": "A",
        "<style>p:before{content:counter(n)}</style><p>A": (
            "A" + GAP("words or numbers that style rules add")
        ),
        "<style>ul{list-style:upper-roman}</style><ul><li>A<li>B": "I. A\nII. B",
        "<meter value=3 max=9></meter><svg><rect/><text>Jan</text></svg><img alt=''>": (
            "[meter: 3 of 9]\nJan\n\n[Not shown here: 2 pictures with no description.]"
        ),
    }.items():
        assert html_to_text(rules + page) == text


@pytest.mark.parametrize("sheet", ["<link rel=stylesheet href=a>", "<style>@import 'a';</style>"])
def test_a_style_sheet_that_was_not_loaded_is_always_said_except_to_a_watch(sheet):
    page = "<p class=x7>Closed <a style='color:red'>Mon</a> / <a>Tue</a>"
    text = "Closed [in red: Mon] / Tue"
    assert webpages.markdown(sheet + page, "") == f"{UNLOADED}\n\n{text}"
    assert html_to_text(sheet + page) == f"{text}\n\n{UNLOADED}"
    assert webpages.markdown(page, "") == text and not webpages.markdown(sheet, "")
    assert readable.from_html(sheet + page) == "Closed Mon / Tue"


def divs(texts, attributes=""):
    return "".join(f"<div {attributes}>{text}</div>" for text in texts.split(","))


def test_a_cell_or_a_field_without_text_gives_what_it_shows():
    head = "<style>.xl65{background:#92D050}</style><table><tr><td>Court<td>9<td>10<tr>"
    for row, text in {
        "<td>1<td class=xl65>&nbsp;<td bgcolor=red>": "1 | [shaded green] | [shaded red]",
        "<th>1<td style='background:red'><p><o:p>&nbsp;</o:p></p><td>": "1 | [shaded red] |",
        "<td>1<td title=Jo><td><a aria-label=Free></a>": "1 | [label: Jo] | [label: Free]",
        "<td title=x>1<td><input placeholder=Name><td><input placeholder=x value=Al>": (
            "1 | [empty, hint: Name] | [Al]"
        ),
        "<td class=a>1<td class=booked><td><link rel=stylesheet>": (
            f"1 | [class: booked] |\n\n{UNLOADED}"
        ),
        "<td>1<td><img src=/a/tick.png><td>": (
            "1 | [picture: tick.png] |\n\n[Not shown here: 1 picture with no description.]"
        ),
        "".join(f"<td><svg><path d={shape} /></svg>" for shape in ("M1", "M2", "M1")): (
            "[icon A, not shown] | [icon B, not shown] | [icon A, not shown]"
        ),
    }.items():
        assert html_to_text(head + row) == f"Court | 9 | 10\n{text}"
    gutters = "<tr><td bgcolor=#ccc><td>News<td bgcolor=#ccc><tr><td colspan=3 bgcolor=red>"
    assert html_to_text(f"<table>{gutters * 2}") == "News\nNews" + GAP("colours, shading")


def test_a_layout_is_read_as_a_table_or_said_to_be_lost():
    rules = """<style>.g{display:grid;grid-template-columns:4em repeat(2,minmax(0, 1fr))}
    .f{display:flex} .r{display:table-row} .v{visibility:hidden} .n{display:none}</style>"""
    head, body = divs("At,A,B"), divs("9,,Jo")
    for page in (
        f"<div class=g>{head}{body}",
        f"<div class=g>{head}<p class=n>x</p><p>9</p><p class=v>x</p><p>Jo",
        *(divs(f"{head},{body}", row) for row in ("class=f", "class=g", "class=r", "role=row")),
    ):
        assert html_to_text(rules + page) == readable.from_html(rules + page)
        assert html_to_text(rules + page) == "At | A | B\n9 | | Jo"
    sums = divs(f"{divs('Out,In')},<p></p><div>5</div>", "class=f")
    assert html_to_text(rules + sums) == "Out | In\n| 5"
    days = "<ol class=g style=list-style:none><li><li>1<li>2<li>3"
    assert html_to_text(rules + days) == "| 1 | 2\n3"
    moves = ("grid-column:3", "order:-1", "position:absolute", "float:right", "margin-left:50%")
    for page in (
        *(f"<div class=g>{divs('9')}<div style='{style}'>Jo" for style in moves),
        f"<div class=g style='grid-auto-flow:column'>{body}",
        f"<div class=g style='grid-template-columns:repeat(auto-fill,9em)'>{body}",
        f"<div class=f style='flex-direction:row-reverse'>{body}",
        f"<div class=f style='flex-wrap:wrap'>{divs(',,,9,Jo')}",
        f"<style>.g :first-child{{grid-column:2}}</style><div class=g>{body}",
        f"<div class=f><div>{body}",
        f"<div class=f>9{divs(',Jo')}",
        f"<div class=g><div style=display:contents>{body}",
        f"<link rel=stylesheet><div>{body}",
        f"<div>{divs('9,,Jo', 'style=float:left')}",
    ):
        text = html_to_text(rules + page)
        assert text.startswith("9\nJo\n\n") and layouts.NOTE in text, page
    assert html_to_text(f"<link rel=stylesheet>{divs('Hi,<br>,Jo')}") == f"Hi\nJo\n\n{UNLOADED}"


def test_the_rule_that_wins_decides_what_is_hidden():
    page = "<p class='pane on'>9<p class=pane id=b>12"
    for rules, text in {
        ".pane.on{display:block} .pane{display:none}": "9",
        ".pane{display:none} #b{display:block} .on{display:block}": "9\n\n12",
        "#b{display:block} .pane{display:none!important} .on{display:block!important}": "9",
        ".pane{display:none} .on{display:block} .pane:hover{display:block}": "9",
        "html > p, html > body > #b{display:none}": "9",
        ".pane{display:none} .pane:target{display:block}": f"9\n\n12\n\n{MAY_HIDE}",
        ".pane:last-child{display:none}": (
            f"9\n\n12{GAP('effects of complex style rules')}\n\n{MAY_HIDE}"
        ),
    }.items():
        assert html_to_text(f"<style>{rules}</style>{page}") == text
    phone = "<style media='all and (max-width:9em)'>#b{display:none}</style>"
    assert "12" in html_to_text(phone + page)


def test_a_page_says_that_its_scripts_were_not_run():
    page = "<p>No fixtures<script src=a.js></script>"
    first = "[Read as usual without its scripts: what they add or change is missing.]"
    assert webpages.markdown(page, "") == f"{first}\n\nNo fixtures"
    assert "style sheets and scripts" in webpages.markdown(f"<link rel=stylesheet>{page}", "")
    data = page.replace("src=a.js", "type=application/ld+json")
    assert webpages.markdown(data, "") == readable.from_html(page) == "No fixtures"
    assert html_to_text(page) == "No fixtures"  # No mail program runs them.


def test_a_page_says_what_was_left_out(monkeypatch):
    monkeypatch.setattr(webpages, "MAX_LISTED_LINKS", 1)
    page = """<nav><a href=/>Home</a></nav><ul><li><a href=a>Top</a><li><a href=b>A headline</a>
    </ul><aside><del>$9</del> $7</aside><p hidden>Sold</p><footer><a href=c>Post</a> 4.99"""
    assert list(filter(None, webpages.markdown(page, "https://a.org/x").splitlines())) == [
        "- Top",
        "- [A headline](https://a.org/b)",
        "[struck out: $9] $7",
        "[Post](https://a.org/c) 4.99",
        "[Left out: 4 characters of text that the page hides.]",
        "[Left out: 1 link in menus.]",
        "[Left out: the addresses in 1 short line of links.]",
    ]
    waiting = webpages.markdown("Loading<div hidden>The whole story</div>", "")
    assert waiting.startswith("[Some of this text is hidden") and "The whole story" in waiting


FILLS = """<style>.r{background:red} .t{color:red} .f{display:flex}
.key{display:inline-block;width:12px;height:12px}</style>"""


@pytest.mark.parametrize(("look", "mark"), [("r", "shaded red"), ("t", "in red")])
@pytest.mark.parametrize(
    ("row", "label", "cell"),
    [
        ("<tr>{}</tr>", "<th>{}", "<td class='{}'>{}"),
        ("<tbody><tr>{}</tbody>", "<td>{}", "<td class='{}'>{}"),
        ("<div class=f>{}</div>", "<span>{}</span>", "<div class='{}'>{}</div>"),
    ],
)
def test_a_colour_that_is_marked_in_one_row_is_marked_in_all(look, mark, row, label, cell):
    days = {"Mon": ["", look, ""], "Tue": [look] * 3, "Wed": [""] * 3}
    rows = (label.format(day) + "".join(map(cell.format, days[day], "456")) for day in days)
    page = FILLS + "<table>" * ("<tr>" in row) + "".join(map(row.format, rows))
    assert html_to_text(page).split("\n")[:3] == [
        f"Mon | 4 | [{mark}: 5] | 6",
        f"Tue | [{mark}: 4] | [{mark}: 5] | [{mark}: 6]",
        "Wed | 4 | 5 | 6",
    ]


def test_a_fill_is_marked_however_a_cell_gets_it():
    first, red = "<tr><td>1<td class=r>2<td>3", "[shaded red: {}]".format
    for rest, text in {
        "<tr><th>4<td class=r>5": f"4 | {red(5)} |",
        "<tr><th>4<td class=r><td class=r>": "4 | [shaded red] | [shaded red]",
        "<tr class=r><td>4<td bgcolor=lime>5": f"{red(4)} | [shaded green: 5] |",
        "<tbody class=r><tr><td>4<td>5": f"{red(4)} | {red(5)} |",
        f"<tr><td>4<td class=r>{'x' * 500}": f"4 | {red('x' * 500)} |",
    }.items():
        assert html_to_text(f"{FILLS}<table>{first}{rest}").split("\n")[1] == text
    columns = "<table><col span=2><col class=r><tr><td rowspan=2><td>1<td>2<tr><td>3<td>4"
    assert html_to_text(FILLS + columns) == f"1 | {red(2)}\n3 | {red(4)}"
    alone = "<table><tr><th>A<td>1<td>2<tr><th>B<td class=r>3<td class=r>4<tr><th>C<td>5<td>6"
    assert html_to_text(FILLS + alone) == f"A | 1 | 2\nB | {red(3)} | {red(4)}\nC | 5 | 6"


@pytest.mark.parametrize(
    "key",
    [
        "<span style=background:{}>&nbsp;&nbsp;</span> {} ",
        "<i class=key style=background:{}></i>{} ",
        "<div class=f><div style=background:{}></div><div>{}</div></div>",
        "<table><tr><td bgcolor={}><td>{}</table>",
    ],
)
def test_a_legend_names_each_fill_as_its_cells_do(key):
    legend = key.format("pink", "Nuts") + key.format("red", "Hot")
    text = html_to_text(f"{FILLS}{legend}<table><tr><td bgcolor=pink>Pie<td class=r>Dal")
    assert " ".join(text.replace("|", "").split()).startswith(
        "[shaded pink] Nuts [shaded red] Hot [shaded pink: Pie] [shaded red: Dal]"
    )


def test_what_a_rule_draws_before_or_after_an_element_is_read_or_said():
    box = "content:'';display:inline-block;width:12px;height:.8em"
    dot = f"b::before{{{box};background:green}}"
    line = "b{position:relative} .x:after{content:'';position:absolute;left:0;right:0;"
    for rules, text in {
        f".x:before{{background:red}} {dot}": "[shaded green] 15 [shaded red] 20",
        f"{dot} .x:before{{opacity:0}}": "[shaded green] 15 20",
        f"{dot} b:last-child:before{{background:red}}": "15 20",  # Green would be wrong.
        f"{dot} b:before{{width:80%}}": "15 20",
        f".x:after{{{box};background:url(tick.png)}}": "15 20",
        f".x:after{{{box};border:solid;border-width:0 2px 2px 0}}": "15 20",
        f"{line}top:50%;height:1px;background:red}}": "15 [struck out: 20]",
        f"{line}top:45%;border-top:2px solid}}": "15 [struck out: 20]",
        f"{line}bottom:0;border-top:2px solid}}": "15 20",
        f"{line}top:50%;border-top:2px solid;z-index:-1}}": "15 20",
    }.items():
        page = f"<style>{rules}</style><p><b>15</b> <b class=x>20</b>"
        assert html_to_text(page) == text + GAP("effects of complex style rules"), rules
    divider = f"<style>{line}top:50%;border-top:1px solid}} p{{position:relative}}</style>"
    assert html_to_text(f"{divider}<p class=x>or").startswith("or\n")
    named = html_to_text(f"<style>{dot}</style><b title=Up></b>Mail")
    assert named.startswith("[shaded green] [label: Up] Mail")
    for clearfix in (
        ".x:before,.x:after{content:' ';display:table} .x:after{clear:both} .x{*zoom:1}",
        ".x:after{content:'.';display:block;height:0;clear:both;visibility:hidden}",
        ".x:after{content:'\\0020';display:block;font:0/0 a;clear:both}",
        "*,::before,::after{box-sizing:border-box;border:0 solid #eee}",
    ):
        assert html_to_text(f"<style>{clearfix}</style><p>15<p class=x>20") == "15\n\n20"


def test_the_rule_that_wins_gives_the_colour_and_two_shades_of_letters_are_said():
    both = "- [in green: A]\n- [in {}: B]\n- C".format
    for rules, text in {
        ".day{color:green} .off{color:red}": both("red"),
        "li.off{color:red} .day{color:green}": both("red"),
        ".off{color:lightblue!important} .day{color:green}": both("blue"),
        ".day{color:darkgreen} .off{color:#3c3}": both("green") + GAP("colours, shades of green"),
    }.items():
        page = f"<style>{rules}</style><li class=day>A<li class='day off'>B<li>C"
        assert html_to_text(page) == text


def test_what_hides_no_meaning_gets_no_mark_and_no_note():
    fonts = """<link href="https://fonts.googleapis.com/css?family=Lato" rel=stylesheet>
    <style>@import url('//use.typekit.net/a.css');</style>"""
    assert html_to_text(f"{fonts}Hi") == "Hi"
    for other in (
        "<link rel=stylesheet href=//fonts.googleapis.com.example/a>",
        "<style>@import 'a'; @import '//use.typekit.net/a';</style>",
    ):
        assert html_to_text(f"{fonts}{other}Hi") == f"Hi\n\n{UNLOADED}"
    ruled = f"<link rel=stylesheet><div>{divs('Hi,<table><tr><td></table>,Jo')}"
    assert html_to_text(ruled) == f"Hi\nJo\n\n{UNLOADED}"
    total = "<li>A<li style=font-weight:700>Sum<li>B</li><p>Pay <b>now</b>"  # A mark is no legend.
    assert html_to_text(total).startswith("- A\n- [bold: Sum]\n- B\n\nPay now")
    photo = "<td style='border:1px solid'><img alt=Pot>"
    assert "boxed" not in html_to_text(f"<table><tr>{photo}<td>Pot<td>1<td>9")
    assert "[boxed: " in html_to_text(f"<table><tr>{photo}{'<td><img alt=Pan>' * 3}")


def test_rows_within_rows_stop_being_tables_and_lose_no_text():
    page = "".join(f"<div class=f><div>n{level}</div>" for level in range(5000))
    text = html_to_text(FILLS + page)
    assert re.findall(r"n(\d+)", text) == [str(level) for level in range(5000)]
    assert text.startswith("n0\nn1\n") and max(map(len, text.split("\n"))) < 2 * layouts.MAX_TEXT
