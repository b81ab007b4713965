"""Apache Kafka on this machine, for the demo, for trials and for tests."""
