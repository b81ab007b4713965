"""What the services keep in Kafka, and what other programs ask of it."""
