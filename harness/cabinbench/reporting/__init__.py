"""Leaderboards, computed from stored results alone."""
