"""Classify documents that come with numbers."""
