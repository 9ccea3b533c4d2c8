"""What a migration does beyond its SQL. No other code knows of the older formats."""
