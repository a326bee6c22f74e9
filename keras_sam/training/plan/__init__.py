"""What `auto` spends on a table: decided from its size and the user's options."""
