"""Sending what is in the outbox, by email and as Standard Webhooks."""
