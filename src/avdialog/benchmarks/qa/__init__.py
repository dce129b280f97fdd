"""Questions from any table: the `qa` benchmark, and the base of benchmark files."""
