"""Partner-Bench's scores and diagnostic tables."""
