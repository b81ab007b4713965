"""What goes in and out as bytes: events, predictions, dead letters and stored models."""
