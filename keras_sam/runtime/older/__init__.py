"""All that exists only to open an older release's folder. It is imported only for such a folder."""
