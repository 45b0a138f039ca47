"""Starts from a sketch, for both families, and the pull that holds training near the drawing."""
