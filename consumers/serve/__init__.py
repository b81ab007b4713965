"""`serve` answers calls with predictions, and records each in the predictions topic."""
