"""Text to speech (TTS): the `Voice` interface, and an adapter for each engine."""
