"""The six scoring schemes, each under `official` and `strict` rules.

`official` reproduces the paper's scorer, quirks included. Under `strict`, replacing a reply by a
missing or garbled one never raises a score. `docs/avi.md` lists the differences.
"""
