"""The samples that are scored, who is held out, and the audit that looks for leaks."""
