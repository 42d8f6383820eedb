"""The loop and the rows that hold a run's state."""
