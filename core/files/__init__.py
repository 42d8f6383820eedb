"""Files that people and tools hand in: where they may be, and reading them."""
