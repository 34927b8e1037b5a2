"""From a matrix to rows, and from rows to the tasks that are still to do."""
