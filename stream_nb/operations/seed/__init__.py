"""`seed` sends a history file to the trainers once, however often it is run."""
