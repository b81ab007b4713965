"""What it means to learn a log of labelled events: test-then-train, and retractions."""
