"""What a folder of files needs beyond its counts: checks, medians, a sample sheet, and outputs."""
