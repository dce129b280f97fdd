"""The leaderboard's page, on this machine or as a Space."""

from avdialog.ui.leaderboard.page import serve_board
from avdialog.ui.leaderboard.space import launch_space

__all__ = ["launch_space", "serve_board"]
