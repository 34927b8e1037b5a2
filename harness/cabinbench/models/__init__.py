"""Exported models: refitting a row, saving it as data, and labelling new files."""
