"""The console on a week of sample data, as `scripts/demo` starts it. It is not shipped."""
