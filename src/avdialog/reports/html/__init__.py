"""Reports and datasets as HTML pages that open offline."""
