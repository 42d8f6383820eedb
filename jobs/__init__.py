"""Time: schedules, automations, reminders, loops, and the tools that manage them."""

from functools import partial

from core.runtime import Runtime
from jobs import (
    automations,
    book,
    delivery,
    endings,
    leftovers,
    lookout,
    loops,
    mail,
    notifications,
    rehearsal,
    reminders,
    runner,
    sources,
    triggers,
    upcoming,
    views,
)
from jobs.areas import keeping, reports
from jobs.scheduler import Scheduler


def install(rt: Runtime) -> None:
    rt.settings.declare(notifications.QUIET_HOURS)
    tools = [
        *automations.TOOLS,
        reminders.set_reminder,
        *loops.TOOLS,
        rehearsal.report_missing_tool,
    ]
    rt.tools.add("automations", "schedules, triggers, reminders and loops", tools)
    rt.tools.add("notifications", "reaching the owner", notifications.TOOLS)
    rt.tools.add("run_state", "", [reports.submit_area_report])
    hooks = rt.hooks
    hooks.workers.append(lambda: Scheduler(rt).run())
    hooks.workers.append(partial(lookout.run, rt, sources.NEW_MAIL_WATCH, partial(mail.look, rt)))
    hooks.workers.append(
        partial(lookout.run, rt, sources.CALENDAR_WATCH, upcoming.Upcoming(rt).look)
    )
    hooks.endings[runner.KIND] = hooks.endings[runner.IN_CHAT] = partial(endings.ended, rt)
    hooks.endings[rehearsal.KIND] = partial(rehearsal.ended, rt)
    hooks.delivered.append(delivery.delivered)
    hooks.heard.append(triggers.heard)
    hooks.stoppers.append(loops.stop)
    hooks.pending += [notifications.requests, keeping.pending, views.paused]
    hooks.sweepers += [book.sweep, partial(leftovers.sweep, rt)]
