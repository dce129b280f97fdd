"""Human ratings of replies: the rating page, and agreement with a judge."""
