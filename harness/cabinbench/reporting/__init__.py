"""Leaderboards, computed from stored results alone.

boards.py      `leaderboard`, `render` and `figures`
comparing.py   `compare`
publishing.py  `publish`
columns.py     every column of scores; open this file to add one
statistics/    reads and merges folders, then scores, ranks and compares their rows
render/        turns the result into text, records, figures and the HTML report
"""
