"""The loop: asking the model, and taking each call through the gate to its tool."""
