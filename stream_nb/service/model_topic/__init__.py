"""The model topic: how counts are written to it and read back."""
