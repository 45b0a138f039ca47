"""The loop that drives every trainer, and the jobs that run several such loops at once."""
