"""One module for each subcommand, named after it.

A module defines `command`: a function with Typer's annotations, or a `typer.Typer` for a group
such as `jobs list`. It is imported only when used. `bot.cli.shared` has what they have in common.
"""
