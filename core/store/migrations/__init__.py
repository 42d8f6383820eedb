"""One module for each format version after the first: `v2.py`, with `upgrade(op: Operations)`."""
