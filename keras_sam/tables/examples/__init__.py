"""Labelled rows: what each column does, how the rows are split, and what is worth a warning."""
