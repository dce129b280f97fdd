"""The scores that a board gives its submissions, without serving its page."""

from avdialog.leaderboard.board import open_board


def board_scores(results, data, benchmark):
    """Return the signature, completeness and scores of each of a benchmark's entries."""
    board = open_board(results, data)
    assert board.skipped == [], board.skipped
    return [
        {
            "signature": str(entry.signature),
            "complete": entry.complete,
            "scores": {name: score.value for name, score in entry.scores.items()},
        }
        for entry in board.entries(benchmark)
    ]
