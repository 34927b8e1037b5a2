"""The results of runs on disk, and the metrics that score them."""
