"""What a tool is, and the registry of all tools."""
