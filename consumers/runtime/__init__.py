"""What every consumer runs on: the commit loop, sessions, resuming, health and metrics."""
