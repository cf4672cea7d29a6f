"""Every trained model, versioned in the database."""
