"""The rows that hold the state of work: conversations, runs, calls and waits."""
