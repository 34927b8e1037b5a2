"""Running a plan: worker processes, their schedule, progress, and writing the results."""
