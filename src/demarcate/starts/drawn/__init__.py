"""Starting from a sketch: the plan for its shapes, and the models that are made from them."""
