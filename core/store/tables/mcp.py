"""What MCP servers last said of themselves, so that listing their tools starts nothing."""

from core.store.tables import column, keyed_table

# A row outlives its entry in mcp.json, or removing and adding a server would skip the review.
servers = keyed_table(
    "mcp_servers",
    column("name", str, primary_key=True),
    column("listed_for", str),  # The digest of the entry that was connected to.
    column("definitions", list),
    column("left_out", list),
    column("reviewed", dict, nullable=True),
    column("problem", str),
    column("changed_at", float),
)
