"""Following a new batch of rows without labels, and counting its classes."""
