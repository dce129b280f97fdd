"""The sensation stage: questions on plain shapes and tones, each with a check question."""
