"""Sending what the outbox holds to the chat platforms."""
