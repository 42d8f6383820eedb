"""The terminal: a channel like the others, served by `sayso chat` and `sayso ask`."""
