"""A1 ranges, and the parts of a Doc that are not plain paragraphs."""

import pytest

from core.errors import UserError
from core.toolsets.drive.cells import Area
from core.toolsets.drive.document import Document

TABS = ["Data", "Q1", "Bo's list!"]


@pytest.mark.parametrize(
    ("text", "area"),
    [
        ("", Area("Data")),
        ("q1", Area("Q1")),
        ("Data!Q1", Area("Data", 1, 17, 1, 17)),
        ("'Bo''s list!'!$b$2 : aa10", Area("Bo's list!", 2, 2, 10, 27)),
        ("Bo's list!", Area("Bo's list!")),
        ("B2:C", Area("Data", 2, 2, None, 3)),
        ("2:5", Area("Data", 2, 1, 5, None)),
    ],
)
def test_a_range_is_read_as_people_write_it(text, area):
    assert Area.parse(text, TABS) == area


@pytest.mark.parametrize("text", ["Nope!A1", "Tax", "A0", "C3:A1", "A1:B2:C3", "Data!", ":"])
def test_anything_else_is_refused(text):
    with pytest.raises(UserError):
        Area.parse(text, TABS)


def test_tables_links_and_pictures_are_shown_and_never_matched_across():
    def run(index, text, **style):
        return {"startIndex": index, "textRun": {"content": text, "textStyle": style}}

    def paragraph(*elements, **more):
        return {"paragraph": {"elements": list(elements)} | more}

    def tab(name, content, **more):
        about = {"tabId": f"t.{name}", "title": name}
        return {"tabProperties": about, "documentTab": {"body": {"content": content}}} | more

    cells = [{"content": [paragraph(run(at, text))]} for at, text in ((22, "ab\n"), (26, "c\n"))]
    content = [
        paragraph(run(1, "Top\n"), paragraphStyle={"namedStyleType": "HEADING_2"}),
        paragraph(run(5, "a"), {"inlineObjectElement": {}}, run(7, "b\n"), bullet={}),
        paragraph(run(9, "site", link={"url": "https://example.com"}), run(13, "\vnext\n")),
        {"table": {"tableRows": [{"tableCells": cells}]}},
        paragraph(run(29, "\n")),
    ]
    inner = Document.of({"tabs": [tab("One", [], childTabs=[tab("Two", content)])]}).tab("two")
    assert inner.text == "## Top\n- a[picture]b\n[site](https://example.com)\nnext\n| ab | c |"
    assert [(match.start, match.end) for match in inner.find("ab", 9)] == [(22, 24)]
    assert [match.start for match in inner.find("site\nnext", 9)] == [9]
    assert not inner.find("c\n", 9)
