"""Audio helpers and small models: VAD, MOS prediction, speaker embeddings and FENSE."""
