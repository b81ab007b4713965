"""How models, predictions and figures look on a terminal."""
