"""HTML reaches the model as a person sees it."""

import pytest

from core.files import webpages
from core.formats.markup import html_to_text
from core.formats.seams import NOTE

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
        (STYLED, "[struck out: 9] 7\n\n8 Tab [struck out: 6] 5"),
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
        "<p class=row><span>Tea</span><b>1</b> <span>200</span>": "Tea 1 | 200",
        "<p style='display:flex'>Room 12<b>85.00</b>": "Room 12 | 85.00",
        "<p>Tea<i class=box>2</i>14.00": "Tea 2 | 14.00",
        "Table 4<span style='float:right'>20.00</span>": "Table 4 | 20.00",
        "Qty<i style='margin:0 2em'>3</i>15.00": "Qty 3 | 15.00",
        "3<i style='padding-left:9px'></i>15 (<i style='padding:9px'>a</i>).": "3 | 15 (a).",
        "299<span style='margin-left:.25em'>792</span>": "299 792",
        "$12<span style='font-size:60%;vertical-align:top'>50</span>": "$12⁵⁰",
        "1<b>2</b> <b>3</b>4 5<span style='color:red'>6</span> 7<!-- -->8": "12 34 56 78",
        "<span class=a>12</span><span class=b>.50</span> 1<sup class=c>2</sup>": "12.50 1²",
        "<p class=unknown>1<b>2</b>": "12",
        f"{linked}<p class=unknown>1<b>2</b>": f"1¦2\n\n{NOTE}",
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
            "Tea\n\nMilk\n\nDelete as appropriate:\n\nA\n\n[in blue: B]"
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
        "<ul><li>Roof<li class=off>Keys<li><i style='color:silver'>Law</i>": (
            "- Roof\n- [in grey: Keys]\n- [in grey: Law]"
        ),
        "<ul style='color:#999;background:#ccc'><li>Roof<li>Keys": "- Roof\n- Keys",
        "<font color=orange>★★</font><i style='color:#eee'>★</i>": "[in orange: ★★][in grey: ★]",
        "<table><td>4<td bgcolor=#ccc>5<td>6<td style='background:rgba(255,0,0,.2)'>": (
            "4 | [shaded: 5] | 6 | [shaded red]"
        ),
        "<ol><li>S<li style='outline:2px solid'>M<li>L": "1. S\n2. [boxed: M]\n3. L",
        f"<blockquote>{long}<br><div>A</div><div style='color:#00f'>No": (
            f"> {long[:-1]}\n> A\n> [in blue: No]"
        ),
        f"<div>{long}</div><div style='color:red;background:#ccc'>Hi": (
            f"{long[:-1]}\nHi\n\n[Not shown in this text: some colours, shading]"
        ),
        "<li><svg><path stroke=green /></svg>A<li><i class='fa fa-times'></i>B</li>"
        "<svg><title>Paid</title></svg><svg></svg>": (
            "- [icon in green, not shown] A\n- [icon: times] B\n[icon: Paid]\n\n"
            "[Not shown here: 1 picture with no description.]"
        ),
        "<p class=out><b title=Sold>Pot</b> <b class=in title=x>Pan": "Pot \u2013 Sold Pan",
        "<style>p:last-child::after{content:'Sold'}</style><p>Pot": (
            "Pot\n\n[Not shown in this text: some words that style rules add]"
        ),
        "<button aria-pressed=true>S</button><button disabled>M</button><button>L": (
            "[selected: S] [disabled: M] [L]"
        ),
    }.items():
        assert html_to_text(rules + page) == text


def test_a_linked_style_sheet_is_mentioned_only_where_it_may_change_the_meaning():
    linked = "<link rel=stylesheet href=a.css>"
    shop = "<i class=x1>£20</i> <i>£15</i><p class='tag is-hidden'><b>Sold out</b>"
    assert webpages.markdown(linked + shop, "").splitlines()[0] == (
        "[The page's style sheets were not loaded,"
        " and may strike out or hide text such as a price or “Sold out”.]"
    )
    for page in (shop, f"{linked}<p class=hidden>Share<p>The bridge cost £20 million to build."):
        assert "style sheets" not in webpages.markdown(page, "")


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
