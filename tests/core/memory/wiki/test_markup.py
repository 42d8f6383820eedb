import pytest

from core.errors import UserError
from core.memory.wiki import markup, paths, sections
from core.types.results import ToolError


@pytest.mark.parametrize(
    ("text", "rewritten"),
    [
        ("[[Rome]] ![[Rome.md#Food]] [[ Rome |city]]", "[[A b]] ![[A b#Food]] [[A b|city]]"),
        ("| [[Rome\\|city]] | [[Rome#^b1]] |", "| [[A b\\|city]] | [[A b#^b1]] |"),
        ('[x](Rome.md#top "T") [y](<Rome.md>)', '[x](A%20b.md#top "T") [y](<A b.md>)'),
        ('---\nup: "[[Rome]]"\n---\n', '---\nup: "[[A b]]"\n---\n'),
        ("```\n[[Rome]]\n```\n[[Rome]]", "```\n[[Rome]]\n```\n[[A b]]"),
        ("````\n```\n[[Rome]]\n```\n````", None),
        ("> ~~~\n> [[Rome]]\n> ~~~", None),
        ("`[[Rome]]` ``a ` [[Rome]]`` \\[[Rome]] [[#Rome]] [[Romeo]]", None),
        ("[x](https://example.com/Rome.md)", None),
    ],
)
def test_only_a_links_target_is_rewritten(text, rewritten):
    changed = markup.with_links(text, lambda link: "A b" if link.name == "rome" else None)
    assert changed == (rewritten or text)


@pytest.mark.parametrize(
    ("text", "title", "tags"),
    [
        ("---\ntitle: Rome: a plan\ntags: [Trips, food]\n---\n", "Rome: a plan", ["trips", "food"]),
        ("---\nTitle: 1984\nTags: a, b c\n---", "1984", ["a", "b", "c"]),
        ('---\ntag:\n  - "#a"\n  -\n---\n# Head #b/c #12 `#d` e#f', "", ["a", "b/c"]),
        ("---\ntags: #a #b\n---\n", "", ["a", "b"]),
        ("---\ntags:\n  - #a\n  - b\n---\n", "", ["b", "a"]),
        ("---\nJust a rule above\n---\n#a", "", ["a"]),
    ],
)
def test_titles_and_tags_are_read_as_people_type_them(text, title, tags):
    assert (markup.parse(text).title, markup.parse(text).tags) == (title, tags)


@pytest.mark.parametrize(
    ("text", "changes", "result"),
    [
        ("Hi", {"title": "a: b", "n": "12"}, '---\ntitle: "a: b"\nn: "12"\n---\nHi'),
        (
            "---\nTags:\n  - a\n  - b\n# why\nd:   2024-01-02\n---\n\nHi",
            {"tags": ["c", "no"]},
            '---\nTags: [c, "no"]\n# why\nd:   2024-01-02\n---\n\nHi',
        ),
        ("---\na: 1\n---\nHi", {"a": None, "b": None}, "Hi"),
        ("---\na: 1\n---", {"b": "x\n---\ny"}, '---\na: 1\nb: "x\\n---\\ny"\n---\n'),
    ],
)
def test_changing_metadata_leaves_other_lines_as_typed(text, changes, result):
    assert markup.with_metadata(text, changes) == result


@pytest.mark.parametrize("text", ["---\n{a: 1, b: 2}\n---\n", "---\na: [\n---\n"])
def test_front_matter_that_cannot_be_changed_safely_is_refused(text):
    with pytest.raises(UserError, match="front matter"):
        markup.with_metadata(text, {"a": 3})


def test_paths_are_tidied_and_cannot_leave_the_wiki():
    for typed in ("/a/ b.MD", "wiki:a/b", "[[a/b]]", "a\\b", "./a//b/"):
        assert paths.clean(typed) == "a/b"
    for typed in ("", "../a", "a/.git/b", "a\nb", "a.md/b", "x" * 300, "a*"):
        with pytest.raises(UserError):
            paths.clean(typed)


def test_a_section_with_a_damaged_marker_is_not_published_over():
    text = sections.publish(sections.publish("Mine", "job:1", "One"), "job:12", "Twelve")
    again = sections.publish(text.replace("One", "One  \n"), "job:1", "Uno")
    assert "One" not in again and again.index("Mine") < again.index("Uno") < again.index("Twelve")
    for damaged in (text.replace("<!-- sayso:end job:1 -->", ""), text + text):
        with pytest.raises(ToolError, match="edited inside"):
            sections.publish(damaged, "job:1", "Uno")
    with pytest.raises(ToolError, match="marker"):
        sections.publish(text, "job:1", "<!-- sayso:end job:12 -->")
