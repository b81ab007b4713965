"""Calibration gives each piece of evidence a weight, so that probabilities can be trusted."""
