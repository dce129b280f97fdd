"""Items, and the datasets that hold them."""
