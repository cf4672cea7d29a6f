"""Staff who leave: ending their access, and handing over their duties."""
