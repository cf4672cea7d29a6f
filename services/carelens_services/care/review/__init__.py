"""Human review of audit results: decisions, disputes, approval and reports."""
