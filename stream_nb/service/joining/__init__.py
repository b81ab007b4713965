"""Joining late labels to the predictions that were served."""
