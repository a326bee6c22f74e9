"""From raw columns to what a model reads: tokens, n-grams, numbers, categories and vectors."""
