"""Model adapters, one for each wire protocol or runtime, and the ASR, TTS and audio models."""
