"""What a fit learns about the columns before any model: which to use, and their steps."""
