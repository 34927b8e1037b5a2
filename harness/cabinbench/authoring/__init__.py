"""For plugin authors: a package to start from, and the tests that a component must pass."""
