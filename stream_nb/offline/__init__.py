"""All that `init` and `evaluate` need. Nothing here uses a broker."""
