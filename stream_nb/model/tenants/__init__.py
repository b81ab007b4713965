"""Tenants: each value of one field has a model of its own, and they share only the weights."""
