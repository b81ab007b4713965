"""What runs: the commit loop, its steps, the dashboard and the command line. None is public."""
