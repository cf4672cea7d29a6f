"""Alert triage, and delivery by email and webhook."""
