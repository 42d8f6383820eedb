"""The error that is meant for a person."""


class UserError(Exception):
    """Bad input or configuration. The text names the cause and the fix, and is shown as it is."""
