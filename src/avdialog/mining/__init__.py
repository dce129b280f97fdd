"""Partner-DE: mining Partner-Bench items from videos."""
