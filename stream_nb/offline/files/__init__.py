"""Reading events from files: bytes, then a format, then cells, then events."""
