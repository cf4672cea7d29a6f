"""Organisations, users, credentials, permissions and the audit log."""
