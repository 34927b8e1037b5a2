"""Who is held out, and the audit that looks for leaks."""
