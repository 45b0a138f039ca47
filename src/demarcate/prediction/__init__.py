"""A fitted model: its answers, and its file. Nothing here loads scikit-learn."""
