"""A cascade that listens while it speaks: VAD, ASR, an LLM and TTS, with barge-in."""
