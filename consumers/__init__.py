"""What runs: the commit loop, its steps, the dashboard and the command line. None is public."""

PACKAGE = __name__
"""`consumers` in a checkout, and `stream_nb_consumers` once it is installed."""
