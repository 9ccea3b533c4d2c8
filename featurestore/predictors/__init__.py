"""Everything that computes a column from the words."""
