"""Finding, building, checking and opening a benchmark's data."""
