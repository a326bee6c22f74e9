"""What a pretrained sentence encoder needs before any network runs: files, rules and pieces."""
