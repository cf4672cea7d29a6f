"""Care plans: recurring visits, generated a few weeks in advance."""
