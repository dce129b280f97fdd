"""The rows of `turn_taking`, and the folders that hold them."""
