"""From labelled rows to a fitted predictor."""
