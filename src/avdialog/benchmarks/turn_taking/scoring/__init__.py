"""The scores of `turn_taking`, by our rules and by Full-Duplex-Bench's."""
