"""The private layers that the zoo is built from. Saved models name them."""
