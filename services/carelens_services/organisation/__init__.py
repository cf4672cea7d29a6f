"""Accounts, people, notes and alerts."""
