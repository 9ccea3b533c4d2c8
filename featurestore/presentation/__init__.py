"""How any result is shown: its tables, figures, notes and methods."""
