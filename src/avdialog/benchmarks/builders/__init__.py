"""Building datasets: the base classes of dataset scripts, the rows, the card and the writer."""
