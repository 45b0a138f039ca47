"""A mixture's start from clusters in the data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from demarcate.errors import DemarcateError
from demarcate.models.mixture import Mixture, check_size
from demarcate.starts.background import with_background
from demarcate.starts.base import InitialModel, Start, StartRequest
from demarcate.starts.class_samples import COUNTS_TO_TRY, ClassSamples

_FEW_COLUMNS = 4


@dataclass(eq=False, repr=False)
class KMeans(Start):
    """A Gaussian on each cluster that k-means finds within each class."""

    name = "k-means"
    family = "mixture"

    def models(self, request: StartRequest, rng: np.random.Generator) -> Iterator[InitialModel]:
        """Yield mixtures on the clusters, with k-means seeded anew each time."""
        data, settings, features = request.data, request.settings, len(request.inputs.features)
        samples, counts = ClassSamples(data, request.inputs, rng), request.components(default=1)
        if counts is None:
            # A thin, curved class gains nothing until there are enough Gaussians to follow it.
            # In many columns such counts are slow to try and seldom pay for their parameters.
            patience = len(COUNTS_TO_TRY) if features <= _FEW_COLUMNS else 2
            counts = samples.choose_counts(request.full, request.shrinkage, rng, patience)
        elif counts.min() == settings.shared == 0:
            raise DemarcateError("components must be at least 1, unless some Gaussians are shared.")
        check_size(
            int(np.minimum(counts, data.counts).sum()) + settings.shared, features, request.full
        )
        start = partial(samples.start, counts, settings.shared, request.full, request.priors(), rng)
        mixture, parameters, target = start()
        _note_few_rows(request, counts, mixture)
        while True:
            initial = InitialModel(mixture, parameters, target)
            has_background = settings.background and request.has_unlabelled
            yield with_background(initial, samples) if has_background else initial
            # The first target serves every restart, so that their losses can be compared.
            mixture, parameters, _ = start()


def _note_few_rows(request: StartRequest, asked: np.ndarray, mixture: Mixture) -> None:
    data, notes = request.data, []
    got = mixture.component_mask[mixture.component_mask.sum(axis=1) == 1].sum(axis=0)
    shrinks = request.shrinkage and request.settings.covariance != "tied"
    for label, rows, wanted, count in zip(
        data.classes.tolist(), data.counts, asked, got, strict=True
    ):
        subject = f"class {label!r} has only {rows} row{'' if rows == 1 else 's'}"
        if count < wanted:
            notes.append(f"{subject}, so it gets fewer Gaussians ({count}, not {wanted})")
        elif 0 < rows <= (mixture.features if mixture.full else 1) and shrinks:
            notes.append(f"{subject}, so its covariance is shrunk toward the pooled one")
    if notes:
        request.notes.append(f"Few rows: {'; '.join(notes)}.")
