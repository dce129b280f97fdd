"""The leaderboard's page, on this machine or as a Space."""
