"""DIVE's scores and diagnostic tables."""
