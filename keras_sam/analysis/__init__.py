"""Questions about a trained model and its data."""
