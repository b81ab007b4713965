"""Events coming in: from the bytes of a record to the values that the model counts."""
