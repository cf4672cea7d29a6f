"""Background work as rows with leases. Imports no other domain."""
