"""From labelled rows to a fitted bundle."""
