"""Mixed models, comparisons, agreement and sweeps."""
