"""Reading events from files as people save them."""
