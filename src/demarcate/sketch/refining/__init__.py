"""Better numbers for a sketch's shapes, from labelled rows.

`coordinates` makes one flat vector of those numbers, `edges` and `soft_sketch` give it a smooth
loss, and `refinement` trains it under cross-validation.
"""

from demarcate.sketch.refining.refinement import Refinement, refined

__all__ = ["Refinement", "refined"]
