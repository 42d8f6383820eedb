"""Workflows: a graph of child runs of the one loop."""
