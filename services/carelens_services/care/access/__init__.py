"""A home's position, door code, access notes and task instructions."""
