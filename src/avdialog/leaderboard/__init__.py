"""The leaderboard: stored submissions, rescored against its own reference data and ranked."""
