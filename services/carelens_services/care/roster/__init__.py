"""The week board, and moving the visits of an absent caregiver."""
