"""What a fit decides about the columns: which to use, their limits, and the steps of `Inputs`."""
