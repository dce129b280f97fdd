"""`--layout paper`: a row for each model, in the tables that a benchmark declares."""
