"""What the scripts that import other people's sets have in common."""
