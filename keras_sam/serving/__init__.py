"""Answering requests over HTTP, as TF Serving does."""
