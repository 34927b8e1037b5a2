"""Named whole pipelines."""
