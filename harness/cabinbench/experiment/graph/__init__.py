"""A run as a graph of nodes, each keyed by all it depends on, so that no work is done twice."""
