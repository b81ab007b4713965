"""The HTTP server and the live model, which the dashboard and `serve` share."""
