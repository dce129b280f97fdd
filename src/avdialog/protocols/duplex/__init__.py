"""A live stream in, timed speech out."""
