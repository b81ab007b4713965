"""Errors, values, times and plain types. Nothing here imports another part of the project."""
