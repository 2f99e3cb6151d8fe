"""What the data is: tables, units, runs, findings and settings. Nothing here does I/O."""
