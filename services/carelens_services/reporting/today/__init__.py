"""Today's resident priorities and work, and a new organisation's setup progress."""
