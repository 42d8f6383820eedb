"""Time: schedules, automations, reminders, loops, and the tools that manage them."""

from functools import partial

from core.runtime import Runtime
from jobs import automations, book, delivery, endings, reminders, runner, triggers
from jobs.scheduler import Scheduler


def install(rt: Runtime) -> None:
    tools = [*automations.TOOLS, reminders.set_reminder]
    rt.tools.add("automations", "schedules, triggers, reminders and loops", tools)
    hooks = rt.hooks
    hooks.workers.append(lambda: Scheduler(rt).run())
    hooks.endings[runner.KIND] = hooks.endings[runner.IN_CHAT] = partial(endings.ended, rt)
    hooks.delivered.append(delivery.delivered)
    hooks.heard.append(triggers.heard)
    hooks.sweepers.append(book.sweep)
