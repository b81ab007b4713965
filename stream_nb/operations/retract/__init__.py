"""`retract` finds learned events in the labelled topic, and sends records that take them back."""
