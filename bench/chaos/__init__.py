"""The real process under kills and network faults. See docs/reliability.md."""
