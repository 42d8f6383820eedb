"""What Sayso remembers, and the one search that finds it."""
