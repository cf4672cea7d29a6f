"""One resident's recent history, for the overview page and the handover report."""
