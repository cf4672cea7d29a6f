"""Arrays in, results out: no files, no database, no framework."""
