"""What every chat platform has in common: people, addresses and outgoing messages."""
