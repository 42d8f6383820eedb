"""Calling models: one neutral transcript, and a module (a wire) for each provider's format."""
