"""Triggers: the kinds of event that can start a job."""
