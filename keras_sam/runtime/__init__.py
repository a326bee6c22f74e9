"""Opening a model folder and predicting with it."""
