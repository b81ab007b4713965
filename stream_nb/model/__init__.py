"""The classifier's mathematics: counts, kinds of attribute and scoring. No Kafka, no files."""
