"""Time: schedules, automations, reminders and loops. Internal."""
