"""The `stream-nb` program: its arguments, a module for each command, and their output."""
