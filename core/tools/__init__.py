"""What a tool is, the registry and the call path."""
