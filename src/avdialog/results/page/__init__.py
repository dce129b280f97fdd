"""Reports as one page that opens offline."""
