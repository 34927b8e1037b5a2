"""A leaderboard as text, records, figures and the HTML report."""
