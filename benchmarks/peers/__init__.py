"""What a user would build without stream-nb. Nothing here imports it."""
