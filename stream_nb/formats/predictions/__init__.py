"""Predictions going out: their JSON, and the formats that a Schema Registry knows."""
