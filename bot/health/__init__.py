"""Keeping the process alive, and showing how it is doing."""
