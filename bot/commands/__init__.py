"""Chat commands, each written once. Every module here lists its own in `COMMANDS`."""
