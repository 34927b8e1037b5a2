"""Preprocessors: from one stream of a recording to cleaner or derived streams."""
