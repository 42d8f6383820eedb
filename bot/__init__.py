"""Front ends and wiring. Internal: the public Python API is the `sayso` package."""
