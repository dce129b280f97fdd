"""The leaderboard's Gradio page: `app` lays it out, and each tab has a module."""
