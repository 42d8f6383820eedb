"""What a person can do with jobs, reminders and areas. `core.operations` gives the conventions."""
