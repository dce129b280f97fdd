"""The leaderboard as a Space. Its settings are in board.json, beside this file."""

from pathlib import Path

from avdialog.leaderboard.page import launch_space

if __name__ == "__main__":
    launch_space(Path(__file__).parent)
