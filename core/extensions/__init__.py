"""Agent files and their script tools."""
