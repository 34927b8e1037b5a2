"""What plugin authors build on: base classes, search spaces, and what the harness hands them."""
