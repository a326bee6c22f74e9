"""Splitting rules, the Python tokenizer, vocabularies and word vectors."""
