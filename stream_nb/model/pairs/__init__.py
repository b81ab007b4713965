"""Pairs of attributes: how they are counted, and what they add to a score."""
