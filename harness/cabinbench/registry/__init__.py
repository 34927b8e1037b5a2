"""From a name in a matrix to a component: hooks, discovery, descriptions and the syntax."""
