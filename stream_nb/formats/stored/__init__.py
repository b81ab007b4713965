"""Stored state: counts, weights and exported models, as versioned JSON."""
