"""Forgetting makes recent events count for more than old ones."""
