import pytest

from bot.terminal.channel import Terminal
from bot.terminal.drawing import clean
from bot.terminal.visits import LASTING
from core.chat.posts import Button, File, say, title


class Screen:
    numbering = "once"

    async def show(self, blocks):
        self.lines = [block.text for block in blocks]


def with_button(label, style=""):
    button = Button(label=label, command=label, data=label, style=style)
    return say(title("Title"), "Body").but(buttons=((button,),))


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("a\x1b[2J\x1b[1;31mb", "ab"),
        ("a\x1b]52;c;aGk=\x07b\x1b]8;;https://example.com\x1b\\c", "abc"),
        ("a\x9b2Jb\x1bc", "abc"),
        ("safe\rrm\x08\x07\u202e", "saferm"),
        ("a\x1b]never ends\nb", "a]never ends\nb"),
        ("tab\tand\nñ 👩‍💻", "tab\tand\nñ 👩‍💻"),
    ],
)
def test_control_sequences_are_removed(source, shown):
    assert clean(source) == shown


async def test_a_number_means_one_button_for_as_long_as_it_is_there():
    terminal = Terminal(screen := Screen())
    card = await terminal.send(LASTING, with_button("Approve", "good"))
    await terminal.send(LASTING, with_button("Menu"))
    assert screen.lines[2] == "[2] Menu"
    assert [terminal.read(line).label for line in ("1", "[2]")] == ["Approve", "Menu"]

    terminal.read("What does that do?")
    assert terminal.read("1").label == "Approve" and terminal.read("2") is None

    await terminal.edit(LASTING, card, say(title("Title"), "Body", "Approved."))
    assert screen.lines == ["Title", "Approved."]
    await terminal.send(LASTING, with_button("Approve another", "good"))
    assert terminal.read("1") is None and terminal.read("3").label == "Approve another"


async def test_a_file_is_shown_by_where_it_is():
    terminal = Terminal(screen := Screen())
    await terminal.send(LASTING, say("Here").but(files=(File(name="a.csv", path="/x/1"),)))
    assert screen.lines == ["📎 a.csv: /x/1", "Here"]


async def test_the_same_edit_of_two_copies_prints_once_unless_a_line_came_between():
    terminal = Terminal(screen := Screen())
    first, copy, later = [await terminal.send(LASTING, with_button("Yes", "good")) for _ in "abc"]
    done = say(title("Title"), "Body", "Approved.")
    await terminal.edit(LASTING, first, done)
    screen.lines = None
    await terminal.edit(LASTING, copy, done)
    assert screen.lines is None
    assert terminal.read("2") is None
    await terminal.edit(LASTING, later, done)
    assert screen.lines == ["Title", "Approved."]
