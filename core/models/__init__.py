"""The model layer: one neutral transcript, and a wire for each provider's format."""
