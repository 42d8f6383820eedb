"""The agent. It knows no chat platform and no scheduler. Internal."""
