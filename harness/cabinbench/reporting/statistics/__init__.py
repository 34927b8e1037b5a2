"""Scores, intervals and comparisons of stored rows."""
