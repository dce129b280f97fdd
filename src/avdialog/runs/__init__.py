"""The run folder: manifest, journals and the scheduler."""
