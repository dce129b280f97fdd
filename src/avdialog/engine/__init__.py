"""Runs, resumes, judges and scores. Start reading at `run.py`."""
