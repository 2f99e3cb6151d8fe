"""Pure functions on tables: tuning, rooflines, projection, comparison and trends."""
