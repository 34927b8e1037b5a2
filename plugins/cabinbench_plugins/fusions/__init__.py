"""The built-in fusions."""
