"""Trying a file without a broker: proposing a configuration, and grading it."""
