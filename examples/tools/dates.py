"""Counting days"""

from datetime import date, timedelta

from sayso import READ, tool


@tool(policy=READ)
def days_between(start: date, end: date) -> dict[str, int]:
    """Count the calendar days and the weekdays from one date up to another."""
    weeks, rest = divmod((end - start).days, 7)
    extra = sum((start + timedelta(days=n)).weekday() < 5 for n in range(rest))
    return {"days": (end - start).days, "weekdays": 5 * weeks + extra}
