"""The duplex protocol: a live stream in, timed speech out."""
