"""Models of reading measures, splits and ablations."""
