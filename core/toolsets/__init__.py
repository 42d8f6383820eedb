"""The built-in tools. Each module or package here has an `install(rt)`, found at start."""
