"""DIVE: when to speak in a live stream."""
