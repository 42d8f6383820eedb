from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from core.errors import UserError
from core.formats.calendar.events import Ref
from core.toolsets.calendar import times
from core.toolsets.calendar.ical import Files

BERLIN = ZoneInfo("Europe/Berlin")
MORNING = datetime(2030, 3, 29, 9, tzinfo=BERLIN)


@pytest.mark.parametrize(
    ("given", "start", "rule"),
    [
        ("RRULE:count=3; freq=daily;", MORNING, "FREQ=DAILY;COUNT=3"),
        ("FREQ=MONTHLY;BYDAY=1MO, -1FR", MORNING, "FREQ=MONTHLY;BYDAY=1MO,-1FR"),
        ("FREQ=DAILY;UNTIL=2030-04-02", MORNING, "FREQ=DAILY;UNTIL=20300402T215959Z"),
        ("FREQ=DAILY;UNTIL=2030-04-02T09:00:00", MORNING, "FREQ=DAILY;UNTIL=20300402T070000Z"),
        ("FREQ=DAILY;UNTIL=20300402T000000Z", date(2030, 3, 29), "FREQ=DAILY;UNTIL=20300402"),
    ],
)
def test_a_rule_is_tidied(given, start, rule):
    assert times.parse_rule(given, start) == rule
    assert times.first_start(rule, start) == start


@pytest.mark.parametrize(
    "given",
    [
        "weekly",
        "FREQ=DAILY;INTERVAL=0",
        "FREQ=DAILY;INTERVAL=1-2",
        "FREQ=DAILY;COUNT=2;UNTIL=20300402",
        "FREQ=DAILY;UNTIL=20300231",
        "FREQ=DAILY\nATTENDEE:mailto:eve@example.com",
    ],
)
def test_a_rule_that_cannot_be_kept_is_refused(given):
    with pytest.raises(UserError):
        times.parse_rule(given, MORNING)


def test_a_series_from_another_client_may_end_on_a_bare_date():
    far = datetime(2031, 1, 1, tzinfo=UTC)
    assert [s.hour for s in times.starts("FREQ=DAILY;UNTIL=20300401", MORNING, far)] == [9] * 4


def test_outlook_zones_are_understood_and_a_broken_file_is_counted():
    text = (
        "\ufeffBEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:1\n"
        "DTSTART;TZID=Pacific Standard Time:20300329T090000\n"
        "END:VEVENT\nEND:VCALENDAR\n"
    )
    texts = {Ref("a", "b", name): data for name, data in {"good": text, "bad": "<html>"}.items()}
    found = Files("", BERLIN).between(texts, MORNING, MORNING.replace(day=30), "")
    assert [event.start for event in found.events] == [MORNING.replace(hour=17)]
    assert found.gaps == ["1 event could not be read (“No title”: it is not iCalendar)."]
