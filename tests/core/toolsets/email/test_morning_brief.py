"""Every weekday at 8, brief me on my calendar and unread mail, and draft the replies."""

import re
from datetime import UTC, datetime

from tests.standins.calendar import GoogleCalendar
from tests.standins.mail import raw_email
from tests.standins.model import ToolCall
from tests.world import PATIENCE

JOB = {
    "name": "morning brief",
    "cron": "0 8 * * 1-5",
    "prompt": "Brief me on my calendar and unread mail, and draft the replies.",
    "tool_scope": ["@calendar:read", "@email:read", "reply_email"],
}


def brief(request):
    """A model that can only say what the tools told it."""
    seen = "\n".join(request.tool_results)
    if request.last_role != "tool":
        return [ToolCall("calendar", {}), ToolCall("emails", {"unread": True})]
    if refs := re.findall(r"- (home:\S+)", seen):
        brief.text = f"Good morning. {re.findall('Dentist|Lunch|Invoice|Read already', seen)}"
        return [
            ToolCall("reply_email", {"ref": ref, "body": f"Draft {n}"})
            for n, ref in enumerate(refs)
        ]
    return brief.text


async def test_the_brief_arrives_and_each_reply_goes_out_after_one_press_in_slack(mail, connected):
    async with GoogleCalendar() as google:
        world = await connected(mail, with_slack=True, GOOGLE_API_URL=google.url)
        slack = world.slack
        google.connect(world, services=("calendar",))
        start, end = ({"dateTime": f"2027-01-04T{hour}:00:00Z"} for hour in (10, 11))
        google.add(summary="Dentist", start=start, end=end)
        mail.receive(raw_email("Read already"), unread=False)
        mail.receive(raw_email("Invoice", From="cy@example.org"), raw_email("Lunch"))

        world.travel(datetime(2027, 1, 3, 8, tzinfo=UTC))  # A Sunday.
        world.script(ToolCall("create_automation", JOB), "Scheduled", brief)
        await slack.user_says(__doc__)
        contract = await slack.bot_asks("D1001", "Approve", PATIENCE)
        await slack.user_presses(contract, "Approve")
        await slack.bot_says("D1001", "Scheduled", PATIENCE)

        await world.skip(86_400)
        card = await slack.bot_asks("D1001", "Approve 2", PATIENCE)
        report = await slack.bot_says("D1001", "Good morning", PATIENCE)
        assert "['Dentist', 'Lunch', 'Invoice']" in report.text
        assert "To: bob@example.org\nSubject: Re: Lunch\n\nDraft 0" in card.text
        assert not mail.sent

        await world.restart()
        for number, to in ((2, "cy@example.org"), (1, "bob@example.org")):
            button = card.button(f"Approve {number}")
            for _ in range(2):
                await slack.user_presses(card, button)
            await world.settled()
            assert mail.sent and mail.sent[-1]["To"] == to
        assert len(mail.sent) == 2
    assert not google.refusals
