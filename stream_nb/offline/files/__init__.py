"""Reading events from CSV, other delimited text and JSON Lines."""
