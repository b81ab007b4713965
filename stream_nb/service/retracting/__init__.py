"""Taking learned events back, each at most once."""
