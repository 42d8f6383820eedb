"""The `slack` tools. They need only a token, so they also work where the adapter is not running."""
