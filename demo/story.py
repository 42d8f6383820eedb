"""A week at a made-up café: what people say, and what the scripted model does about it."""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from core.chat import ids
from core.records import Json
from core.times import DAY, system_zone
from demo.papers import DOCUMENTS, WIKI, menu

OWNER, MEMBER = "telegram:1001", "telegram:1002"
LARGE, SMALL = "scripted:large", "scripted:small"
SITE = "https://supplier.example"
PRICES_MOVED_SINCE = DAY  # So the latest run of the daily check fails.
JOB_CARDS = {"Daily takings": "allow always {}"}  # How the owner answers a job's first card.
SCRIPTED = "I am a scripted model, so I do the same whatever you write."


@dataclass(frozen=True)
class Call:
    tool: str
    args: Json


Step = str | Call | list[str | Call]  # What the model answers to one request.


@dataclass(frozen=True)
class Turn:
    """A message and the model's steps. For today, `hour` and `minute` say how long ago it was."""

    days_ago: int
    hour: int
    minute: int
    said: str
    steps: list[Step]
    press: str = "approve {}"  # The command for its cards. Without one, they go on waiting.
    who: str = OWNER
    is_new: bool = True  # It begins a conversation.


def call(tool: str, /, **args: object) -> Call:
    return Call(tool, args)


def _read(path: str) -> Call:
    return call("read_file", path=path)


def _edit(path: str, old: str, new: str) -> Call:
    return call("edit_file", path=path, edits=[{"old": old, "new": new}])


def _add_to_do(item: str) -> Call:
    return _edit("notes/to-do.md", "- Descale", f"- {item}\n- Descale")


def _remember(*texts: str) -> Turn:
    saves: list[str | Call] = [call("remember", text=text, asked=True) for text in texts]
    return Turn(7, 9, 0, f"Remember these: {' '.join(texts)}", [saves, "I will remember those."])


BRIEF = "Read stock.csv, and tell me in a few lines what needs my attention today."
TAKINGS = "Read till.csv, and write the day's takings to a file in reports/."
ORDER = "Read stock.csv, and draft this week's order in orders/draft.md."
OAT_MILK = f"What does oat milk cost by the case at {SITE}/oat-milk?"
_STARTED = datetime.now(ZoneInfo(system_zone()))


def _automations() -> list[str | Call]:
    order = _STARTED - timedelta(minutes=50)  # Its first card is waiting when the demo starts.
    jobs: list[Json] = [
        {"name": "Morning brief", "cron": "30 6 * * *", "prompt": BRIEF},
        {
            "name": "Flour prices",
            "cron": "0 6 * * *",
            "call": {"tool": "web_fetch", "args": {"url": f"{SITE}/prices"}},
        },
        {
            "name": "Daily takings",
            "cron": "30 17 * * 1-6",
            "prompt": TAKINGS,
            "model": SMALL,
            "tool_scope": ["read_file", "write_file"],
        },
        {
            "name": "Weekly order",
            "cron": f"{order:%M %H} * * {order:%w}",
            "prompt": ORDER,
            "tool_scope": ["read_file", "write_file"],
            "approval_timeout": "12h",
        },
    ]
    return [Call("create_automation", job) for job in jobs]


def turns() -> list[Turn]:
    pages: list[str | Call] = [call("create_wiki_page", path=p, body=b) for p, b in WIKI.items()]
    documents: list[str | Call] = [
        call("kb_write", collection=name, title=title, text=text, shared=name == "manuals")
        for name, title, text in DOCUMENTS
    ]
    directives: list[str | Call] = [
        call("set_directives", text="Keep answers short.\nGive weights in kilograms."),
        call("set_directives", text="Never guess about allergens.", everywhere=True),
    ]
    bake = [{"old": "40 minutes at 240 °C", "new": "35 minutes at 250 °C, with steam"}]
    return [
        _remember(
            "The café is closed on Sundays.",
            "The house blend costs $19 a kilo.",
            "The brownies contain walnuts.",
            "The accountant wants the receipts by the fifth.",
        ),
        Turn(
            7,
            9,
            20,
            "Keep answers short, in kilograms, and never guess about allergens.",
            [directives, "Those are my standing instructions now."],
            is_new=False,
        ),
        Turn(7, 9, 25, "/memory share f3", [], is_new=False),
        Turn(
            7,
            10,
            5,
            "Start a wiki with our routines, recipes and suppliers.",
            [pages, "The wiki has seven pages. Begin with “Start here”."],
        ),
        Turn(
            6,
            5,
            10,
            "Set up a morning brief, a price check, the takings and the weekly order.",
            [_automations(), "All four are scheduled."],
        ),
        Turn(
            6,
            14,
            40,
            "Keep the notes on the machines and the lease where you can search them.",
            [documents, "I added two manuals and the summary of the lease."],
        ),
        Turn(
            5,
            11,
            15,
            "Put the window cleaner on the to-do list.",
            [_read("notes/to-do.md"), _add_to_do("Book the window cleaner"), "It is on the list."],
            "allow always {}",
        ),
        Turn(
            5,
            15,
            30,
            "Are there nuts in the brownies?",
            [call("search_facts", query="brownies"), "Yes, they contain walnuts."],
            who=MEMBER,
        ),
        Turn(
            4,
            10,
            45,
            f"Read {SITE}/delivery and keep what matters.",
            [
                call("web_fetch", url=f"{SITE}/delivery"),
                [
                    call(
                        "edit_wiki_page",
                        path="suppliers/Mill",
                        append="They deliver on Tuesdays and "
                        "Fridays, free over $150. Order by 16:00 the day before.",
                    ),
                    call(
                        "remember",
                        text=f"The mill delivers on Tuesdays and Fridays: {SITE}/delivery",
                        asked=True,
                    ),
                ],
                "They deliver on Tuesdays and Fridays. That is now in the wiki.",
            ],
        ),
        Turn(
            4,
            16,
            10,
            "Find out whether oat milk is cheaper in bulk.",
            [
                call("research", question=OAT_MILK),
                "Yes. Five cases cost **$17.40** each, against $19.80 for one. That saves 12%.",
            ],
        ),
        Turn(
            3,
            9,
            50,
            "Should we open on Sundays? Weigh it up.",
            [
                call("workflow", name="weigh-up", input="Opening on Sundays from 9 to 14"),
                "Try it for six Sundays. You need 55 guests to break even, and can expect 70.",
            ],
        ),
        Turn(
            3,
            13,
            25,
            "Correct that: the house blend costs $21 a kilo.",
            [
                call(
                    "remember", text="The house blend costs $21 a kilo.", replaces="f2", asked=True
                ),
                "I have corrected the price.",
            ],
        ),
        Turn(
            2,
            8,
            35,
            "We now bake the sourdough for 35 minutes at 250, with steam.",
            [
                call("read_wiki_page", path="recipes/Sourdough"),
                call("edit_wiki_page", path="recipes/Sourdough", revision=1, edits=bake),
                "The recipe is up to date.",
            ],
        ),
        Turn(
            2,
            12,
            5,
            "Tidy up the old files.",
            [call("list_files"), call("delete_file", path="till.csv"), "I have left it alone."],
            "reject {} The daily takings need that file.",
        ),
        Turn(
            2,
            15,
            0,
            "What does E4 mean on the oven?",
            [call("kb_search", query="oven error E4"), "The door is open, says the oven's manual."],
            who=MEMBER,
        ),
        Turn(
            1,
            11,
            20,
            "Raise every price on the menu by 6%, rounded to ten cents.",
            [
                _read("menu.md"),
                call("write_file", path="menu.md", content=menu(0.06), overwrite=True),
                "All 33 prices are raised. A flat white now costs $3.60.",
            ],
        ),
        Turn(
            1,
            15,
            45,
            "Remind me in three days to renew the food licence.",
            [call("set_reminder", at="3d", text="Renew the food licence"), "I will remind you."],
        ),
        Turn(
            0,
            2,
            10,
            "Add new aprons to the to-do list.",
            [_read("notes/to-do.md"), _add_to_do("Order new aprons"), "It is on the list."],
        ),
        Turn(
            0,
            0,
            25,
            "We will try Sundays, from 9 to 14. Update the opening hours.",
            [
                _read("opening-hours.md"),
                _edit("opening-hours.md", "Sunday: closed", "Sunday: 9:00 to 14:00"),
                "The opening hours are dealt with.",
            ],
            press="",
        ),
        Turn(
            0,
            0,
            10,
            "What is running low today?",
            [
                _read("stock.csv"),
                f"{_LOW}\n\n{SCRIPTED} Send any message to see a tool call and a card.",
            ],
            press="",
            who=ids.at_console(OWNER),
            is_new=False,
        ),
    ]


_LOW = (
    "Two things are running low:\n\n| Item | Left | Reorder at |\n| --- | --- | --- |\n"
    "| Flour | 18 kg | 25 kg |\n| Oat milk | 7 l | 12 l |"
)


def scenes() -> dict[str, list[Step]]:
    """Give the model's steps, by the words with which each conversation or run begins."""
    today = datetime.fromtimestamp(time.time(), _STARTED.tzinfo)
    takings = f"${640 + today.toordinal() * 83 % 290}"
    report = f"# {today:%A %d %B}\n\nTakings: {takings}\nBest seller: coffee\n"
    order = "# This week's order\n\n- Bread flour: 50 kg\n- Oat milk: 5 cases\n"
    unattended: dict[str, list[Step]] = {
        "Weigh the costs against": [call("submit_output", output="Try it for six Sundays.")],
        "Work out what the idea": [
            _read("till.csv"),
            call("submit_output", output="About $370 a Sunday, which 55 guests would cover."),
        ],
        "Estimate how many guests": [
            call("submit_output", output="About 70 guests, going by Saturdays.")
        ],
        OAT_MILK: [
            call("web_fetch", url=f"{SITE}/oat-milk"),
            f"A case costs $19.80, or $17.40 if you take five. Source: {SITE}/oat-milk",
        ],
        BRIEF: [_read("stock.csv"), f"Good morning. {_LOW}"],
        TAKINGS: [
            _read("till.csv"),
            call("write_file", path=f"reports/{today:%F}.md", content=report, overwrite=True),
            f"Today's takings were {takings}.",
        ],
        ORDER: [
            _read("stock.csv"),
            call("write_file", path="orders/draft.md", content=order, overwrite=True),
            "This week needs flour and oat milk.",
        ],
    }
    return unattended | {turn.said: turn.steps for turn in turns()}


def improvised(so_far: str) -> list[Step]:
    """Give the steps for a message that the script does not have, by what happened `so_far`."""
    note = f"Order flour and oat milk.\nNoted at {datetime.now(_STARTED.tzinfo):%H:%M:%S}.\n"
    saved = "shopping-list.md (revision " in so_far
    outcome = "The list is saved" if saved else "Nothing was written"
    return [
        [f"{SCRIPTED} First I read a file, which needs no approval.", _read("stock.csv")],
        [
            "Flour and oat milk are low. Now I want to write a list, so Sayso asks you first.",
            call("write_file", path="shopping-list.md", content=note, overwrite=True),
        ],
        f"{outcome}, and Activity shows each step.\n\n{_LOW}\n\n{SCRIPTED}",
    ]
