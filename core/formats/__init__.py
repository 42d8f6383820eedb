"""Text encodings and YAML."""
