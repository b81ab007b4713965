"""Kafka behind a small interface. Nothing outside this package imports a Kafka client."""
