"""What staff write down about a resident, for the next shift."""
