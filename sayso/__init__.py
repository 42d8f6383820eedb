"""The public Python API: all that a tool of your own imports. Every release keeps these names.

from sayso import tool

@tool
def shout(text: str) -> str:
    "Repeat a text in capitals."
    return text.upper()
"""

from sayso._api import READ, Context, Policy, Preview, Result, ToolError, tool

__all__ = ["READ", "Context", "Policy", "Preview", "Result", "ToolError", "tool"]
