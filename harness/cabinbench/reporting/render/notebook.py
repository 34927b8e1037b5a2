"""The DataFrame of a leaderboard, which a notebook shows as the leaderboard's tables."""

import pandas as pd

from cabinbench.reporting.render.records import records
from cabinbench.reporting.statistics.tables import Board


class LeaderboardFrame(pd.DataFrame):
    """A DataFrame like any other, except in how Jupyter shows it.

    Of some fifty columns, pandas would hide the scores and the warnings. A frame that is derived
    from this one, or that has been changed, is shown as usual.
    """

    _board: Board | None = None

    @classmethod
    def of(cls, board: Board) -> LeaderboardFrame:
        frame = cls(records(board))
        frame._board = board
        return frame

    def _repr_html_(self) -> str | None:
        from cabinbench.reporting.render.report import fragment

        if self._board and self.equals(self.of(self._board)):
            return fragment(self._board)
        return super()._repr_html_()
