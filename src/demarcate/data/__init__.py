"""From a user's table to a model's numbers: columns, classes, weights and held-out rows."""
