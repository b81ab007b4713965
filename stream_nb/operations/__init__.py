"""What the commands do. Each has one module or folder here."""
