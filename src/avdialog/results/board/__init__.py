"""A leaderboard: stored submissions, scored against its own references, and ranked."""
