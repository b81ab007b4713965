"""Erasures: the list that every process obeys, and how it is applied to records."""
