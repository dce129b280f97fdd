"""Partner-Bench: the next turn of an audio-visual conversation."""
