"""Sending a history file to the trainers once, however often that is tried."""
