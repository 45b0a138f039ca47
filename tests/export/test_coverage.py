"""The shared cases reach every part of prediction, so that the formats' tests miss none."""

import numpy as np

from demarcate.data.inputs import STEPS
from demarcate.kernels.elementary import ACTIVATIONS


def test_the_cases_have_every_step_and_activation(cases):
    # The test of the float header's libm functions relies on these three having them all.
    names = "blend_plain", "mixed_blend", "adapted_network"
    members = [member for name in names for member in cases[name].classifier.model_.ensemble]
    assert {step.kind for member in members for step in member.inputs.steps} == set(STEPS)
    assert {getattr(member.model, "activation", None) for member in members} > set(ACTIVATIONS)


def test_the_cases_have_locks_that_meet_limits_gaps_and_shrinkage(cases):
    case = cases["locked_network"]
    classifier, rows = case.classifier, np.vstack([case.rows, case.rows_with_gaps])
    locked = classifier.model_.locks.excluded(rows).any(axis=1)
    shrinks = (np.isnan(rows) & (classifier.model_.effects.gap_shrinkage > 0)).any(axis=1)
    assert (locked & classifier.inputs_.implausible(rows).any(axis=1)).any()
    assert (locked & shrinks).any() and (~locked & shrinks).any()
