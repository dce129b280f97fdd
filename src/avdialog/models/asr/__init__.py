"""Speech recognition (ASR): the `Recogniser` interface, and an adapter for each kind of model."""
