"""Pages about a model as a whole."""
