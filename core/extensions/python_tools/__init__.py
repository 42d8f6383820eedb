"""Tools that the owner writes in Python, with the public `sayso` package."""
