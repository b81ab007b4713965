"""How good the predictions are: the grader, its figures over time, and drift alerts."""
