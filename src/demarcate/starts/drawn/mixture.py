"""A mixture's start from a sketch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.data.packed_rows import PackedRows
from demarcate.models.clusters import Cluster, cluster_of, k_means, pooled_spread
from demarcate.models.mixture import Mixture, check_size
from demarcate.sketch import Box, Ellipse, Line, Polygon, Shape
from demarcate.sketch.plan import Reason
from demarcate.starts.background import MixtureParts, fit_density, with_frozen
from demarcate.starts.base import InitialModel, Start, StartRequest
from demarcate.starts.drawn.bound_sketch import OUTSIDE, BoundSketch
from demarcate.starts.drawn.faces import piece_count
from demarcate.starts.drawn.planning import Planned
from demarcate.starts.drawn.sketch_prior import SketchPrior
from demarcate.trainers.problem import TrainingProblem

_MOST_ROWS = 20_000
_MOST_PER_SHAPE = 12
# A Gaussian with fewer rows than this is also fitted to filler points spread over its shape.
_ENOUGH_ROWS = 20
_ENOUGH_OUTSIDE = 1000
_FILLERS = 4000
_EXTRA_WEIGHT = 0.1
# In placing a Gaussian, all unlabelled rows together count as at most this many labelled ones.
_UNLABELLED_WORTH = 10


@dataclass(eq=False, repr=False)
class DrawnMixture(Start):
    """The start of a mixture whose `init` is a sketch: Gaussians on its shapes."""

    family = "mixture"

    planned: Planned

    def models(self, request: StartRequest, rng: np.random.Generator) -> Iterator[InitialModel]:
        """Yield mixtures with the Gaussians of locked shapes first, and any broad Gaussian last."""
        builder = _Builder(self._bound(request), rng)
        while True:
            yield builder.build()

    def constrain(
        self,
        problem: TrainingProblem,
        initial: InitialModel,
        request: StartRequest,
        rng: np.random.Generator,
    ) -> TrainingProblem:
        """Freeze the Gaussians of locked shapes, and regularise the others toward the sketch."""
        assert isinstance(initial.model, Mixture)
        plan = self._bound(request)
        drawing = plan.drawing
        locked = sum(_gaussian_count(shape) for shape in drawing.shapes if shape.locked)
        broad = [] if drawing.otherwise is None else [-1]
        problem = with_frozen(problem, [*range(locked), *broad])
        drawn = request.data.classes.positions(drawing.sketch.labels)
        prior, pull = SketchPrior(initial.model, initial.parameters, drawn), request.settings.pull
        if plan.keeps_shapes and request.has_unlabelled:
            # The problem's own rows still have their gaps, which those of the request have not.
            X, _, weights = problem.rows.unpack(np.arange(problem.rows.count))
            labels = drawing.data.labels[request.data.order]
            order = np.argsort(labels, kind="stable")
            problem = replace(problem, rows=PackedRows.pack(X, labels, weights, order=order))
            if plan.request.has_unlabelled:
                # The Gaussians of a kept class would otherwise spread over the unsettled rows.
                kept = np.flatnonzero(drawing.drawn_only_by(plan.held))
                others = np.delete(initial.model.component_mask, kept, axis=1)
                problem = with_frozen(problem, np.flatnonzero(~others.any(axis=1)).tolist())
            # Cross-validation on labels that the sketch gave would only confirm the sketch.
            pull = prior.usual
        elif pull == "auto":
            pull = prior.automatic(problem, request.data, request.inputs.scaling, rng)
        return prior.applied(problem, float(pull))

    def _bound(self, request: StartRequest) -> "_BoundPlan":
        plan, settled = self.planned
        drawing = BoundSketch(plan.sketch, request.inputs.features, request.data)
        held, reasons = plan.held[drawing.places], np.array(plan.reasons)[drawing.places]
        keeps_shapes = bool((held & ~drawing.locked).any())
        if keeps_shapes:
            request = replace(
                request, rows=replace(settled, X=request.data.X), model_inputs=request.inputs
            )
            drawing = replace(drawing, data=request.data)
        is_ellipse = np.array([isinstance(shape, Ellipse) for shape in drawing.shapes])
        is_judged = np.isin(reasons, [Reason.UNCONTESTED, Reason.CUTS_CLUSTER]).any()
        marks_mode = is_ellipse | (is_judged & (held | (reasons == Reason.CUTS_CLUSTER)))
        return _BoundPlan(request, drawing, held, keeps_shapes, bool(marks_mode.all()))


class _BoundPlan(NamedTuple):
    """A refinement plan in the terms of one start.

    Attributes
    ----------
    request, drawing
        Their rows have the sketch's labels where a border is kept.
    held : ndarray of bool
        Which of the drawing's shapes are locked or kept.
    keeps_shapes : bool
        Whether any is kept.
    marks_modes : bool
        Whether each shape that is refined stands for whole modes of the density.
    """

    request: StartRequest
    drawing: BoundSketch
    held: np.ndarray
    keeps_shapes: bool
    marks_modes: bool


class _Builder:
    """Makes the Gaussians of a sketch, with the help of the rows that each shape holds."""

    def __init__(self, plan: _BoundPlan, rng: np.random.Generator) -> None:
        self.plan = plan
        self.rng = rng
        self.drawing = plan.drawing
        self.request = plan.request
        self.scaling = plan.request.inputs.scaling
        self.full = plan.request.full
        sample = self.drawing.data.sample(_MOST_ROWS, rng, least=_ENOUGH_ROWS)
        self.X, self.labels = sample.X[sample.order], sample.labels[sample.order]
        self.weights = sample.weights_of(sample.order)
        self.top_shape = self.drawing.top_shape(self.X)
        self.pooled = cluster_of(self.scaling(self.X), self.weights)
        self.classes = np.eye(len(sample.classes))

    def build(self) -> InitialModel:
        request, otherwise, classes = self.request, self.drawing.otherwise, len(self.classes)
        settings = request.settings
        parts, target, floor = self._parts(request.components(0), settings.shared, request.trains)
        has_background = settings.background and request.has_unlabelled
        if has_background or otherwise is not None:
            inside, outside = self._further_clusters(parts) if has_background else ({}, [])
            if request.trains and request.components(0) is None:
                for position, clusters in inside.items():
                    parts = parts.plus(clusters, self.classes[self.drawing.owners[position]])
            owners = np.eye(classes + 1)[-1] if otherwise is None else self.classes[otherwise]
            parts = parts.plus(outside, owners)
            parts = parts.with_broad(self.pooled, owners)
        mixture, parameters = parts.build(self.full, floor)
        total_prior = mixture.priors(parameters)[:classes].sum()
        empirical = str(settings.priors) == "empirical"
        priors = self._class_mass() if empirical else np.maximum(request.priors(), 1e-300)
        mixture.views(parameters).prior_logits[:classes] = np.log(
            total_prior * priors / priors.sum()
        )
        return InitialModel(mixture, parameters, target)

    def _parts(
        self, extra: np.ndarray | None, shared: int, trains: bool
    ) -> tuple[MixtureParts, np.ndarray, np.ndarray]:
        """Return the classes' Gaussians, their pooled covariance and a variance floor."""
        drawing, features = self.drawing, self.X.shape[1]
        owned: list[tuple[list[Cluster], np.ndarray]] = [
            (self._of_shape(position), self.classes[drawing.owners[position]])
            for position in np.argsort(~drawing.locked, kind="stable")
        ]
        drawn = np.sum([len(clusters) * owners for clusters, owners in owned], axis=0)
        for label, owners in enumerate(self.classes):
            complete = drawing.drawn_only_by(drawing.locked)[label] or (drawn[label] and not trains)
            wanted = None  # The rows decide.
            if extra is not None:
                wanted = extra[label]
            elif complete:
                wanted = 0
            clusters = self._of_class(label, int(drawn[label]), wanted)
            owned.append((clusters, owners * (_EXTRA_WEIGHT if drawn[label] else 1)))
        common = k_means(self.scaling(self.X), self.weights, min(shared, len(self.X)), self.rng)
        owned.append((common, np.full(len(self.classes), _EXTRA_WEIGHT / len(self.classes))))

        everything = [cluster for clusters, _ in owned for cluster in clusters]
        check_size(len(everything), features, self.full)
        varies = np.ptp(self.X, axis=0) > 0
        variances = np.where(varies, np.diag(self.pooled.scatter) / self.pooled.mass, 0.0)
        # A drawn column has the spread of its shapes, even if the rows are all alike.
        columns = drawing.columns(drawing.sketch)
        within = np.mean(
            [np.diag(cluster.scatter) / cluster.mass for cluster in everything], axis=0
        )
        variances[columns] = np.maximum(variances, within)[columns]
        target, floor = pooled_spread(everything, variances)
        parts = MixtureParts.empty(features, len(self.classes))
        for clusters, owners in owned:
            parts = parts.plus(clusters, owners)
        return parts, target, floor

    def _further_clusters(
        self, parts: MixtureParts
    ) -> tuple[dict[int, list[Cluster]], list[Cluster]]:
        """Return the clusters of unlabelled rows that need Gaussians of their own.

        Returns
        -------
        inside : dict
            By position, those of each polygon or line that holds more clusters than it has
            Gaussians. Its Gaussians would settle on some of them and lose the others.
        outside : list
            Those that no shape is meant for, which would attract the Gaussians of the shapes.
        """
        # Without the rows that the sketch has labelled, the density would have holes.
        rows = (self.labels == UNLABELLED) | self.plan.keeps_shapes
        if rows.sum() < _ENOUGH_ROWS:
            return {}, []
        inputs = self.scaling(self.X)
        density = fit_density(inputs[rows], self.weights[rows], self.full, self.rng)
        modes, shapes = density.modes(), len(self.drawing.owners)
        if not self.plan.marks_modes and self.drawing.otherwise is not None:
            modes = np.arange(len(modes))  # A gate may be meant to divide a mode.
        mode_of_row = modes[density.log_densities(inputs).argmax(axis=1)]
        # The last row counts what lies outside every shape.
        held = np.zeros((shapes + 1, len(modes)))
        np.add.at(held, (self.top_shape, mode_of_row), 1)
        covered = held[:shapes] / np.maximum(held.sum(axis=0), 1)
        claimed = covered.sum(axis=0) > 0.5
        # A rough shape catches parts of several modes. It means the one that it fits best.
        fits = held[:shapes] * covered
        claimed[fits.argmax(axis=1)[fits.any(axis=1)]] = True
        # A class whose shapes hold no rows, or that has none, keeps the modes it starts on.
        lacking = ~np.isin(np.arange(len(self.classes)), self.drawing.owners[fits.any(axis=1)])
        others = parts.means[parts.mass[:, lacking].any(axis=1)]
        claimed[modes[density.log_densities(others).argmax(axis=1)]] = True
        clusters, inside = density.clusters(self.weights[rows].sum()), {}
        for position, shape in enumerate(self.drawing.shapes):
            own = list(compress(clusters, covered[position, modes] > 0.5))
            is_free = not (self.plan.held[position] or isinstance(shape, Ellipse))
            if is_free and len(own) > _gaussian_count(shape):
                inside[position] = own
        return inside, list(compress(clusters, ~claimed[modes]))

    def _of_shape(self, position: int) -> list[Cluster]:
        drawing, shape = self.drawing, self.drawing.shapes[position]
        own = np.isin(self.labels, [UNLABELLED, drawing.owners[position]])
        own &= self.top_shape == position
        X, weights = self.X[own], self._favouring_labels(own)
        count = _gaussian_count(shape)
        if (lacking := _ENOUGH_ROWS * count - len(X)) > 0:
            fillers = self._fillers(shape, X if len(X) > 2 else self.X)
            X, weights = _filled(X, weights, fillers, lacking)
        inputs = self.scaling(X)
        columns = drawing.columns(shape)
        if not isinstance(shape, Ellipse):
            # If k-means finds too few clusters, they are repeated.
            return (k_means(inputs, weights, count, self.rng) * count)[:count]
        mass, mean, scatter = cluster_of(inputs, weights)
        center, scale = self.scaling.center[columns], self.scaling.scale[columns]
        deviations = shape.semi_axes / 2 / scale[:, None]
        mean[columns] = (shape.center - center) / scale
        scatter[columns] = scatter[:, columns] = 0
        scatter[np.ix_(columns, columns)] = mass * deviations @ deviations.T
        return [Cluster(mass, mean, scatter)]

    def _favouring_labels(self, own: np.ndarray) -> np.ndarray:
        """Return some rows' weights, with more on labelled rows since the sketch may be wrong."""
        weights, unlabelled = self.weights[own], self.labels[own] == UNLABELLED
        if not unlabelled.any():
            return weights
        shifted = weights * np.where(unlabelled, min(_UNLABELLED_WORTH / unlabelled.sum(), 1), 1)
        return shifted * weights.sum() / shifted.sum()

    def _fillers(self, shape: Shape, rows: np.ndarray) -> np.ndarray:
        """Return points all over a shape, whose other columns are those of some `rows`."""
        columns, spread = self.drawing.columns(shape), self.drawing.spread
        box = shape.bounds()
        if isinstance(shape, Line):
            box = spread.center[columns] + np.outer([-2, 2], spread.scale[columns])
        elif isinstance(shape, Box):
            box += np.isinf(shape.ends) * np.outer([-1, 1], spread.scale[columns])
        points = self.rng.uniform(box[0], box[1], (_FILLERS, len(columns)))
        if columns and (inside := shape.contains(points)).sum() >= _ENOUGH_ROWS:
            points = points[inside]
        elif isinstance(shape, Polygon | Ellipse | Line):
            outline = shape.outline()
            points = np.linspace(outline[:-1], outline[1:], _ENOUGH_ROWS).reshape(-1, 2)
        fillers = self.rng.choice(rows, len(points)).astype(np.float64)
        fillers[:, columns] = points
        return fillers

    def _of_class(self, label: int, drawn: int, extra: int | None) -> list[Cluster]:
        """Return the Gaussians that a class has besides the `drawn` ones of its shapes."""
        drawing, own = self.drawing, self.labels == label
        is_otherwise = label == drawing.otherwise
        # Without labels `otherwise` is mere background, unless it is the far side of a line.
        has_lines = any(isinstance(shape, Line) for shape in drawing.shapes)
        needs_gaussian = bool(own.any()) or (is_otherwise and has_lines)
        if extra is None and not own.any():
            extra = 0
        # Beside kept shapes, the rows that are still unlabelled belong to clusters that are cut.
        is_labelled = (
            self.plan.keeps_shapes and self.plan.marks_modes and self.request.has_unlabelled
        )
        takes_outside = is_otherwise and not (is_labelled and own.any())
        if takes_outside or (extra and not is_otherwise):
            claimed = np.append(drawing.owners == label, is_otherwise)[self.top_shape]
            own |= claimed & (self.labels == UNLABELLED)
        X, weights = self.X[own], self._favouring_labels(own)
        if takes_outside and needs_gaussian and len(X) < _ENOUGH_OUTSIDE:
            probes = drawing.sample_points(_FILLERS, self.rng)
            fillers = probes[drawing.top_shape(probes) == OUTSIDE][: _ENOUGH_OUTSIDE - len(X)]
            X, weights = _filled(X, weights, fillers, _ENOUGH_ROWS)
        if not len(X):
            return [] if drawn or is_otherwise else [self.pooled]
        inputs = self.scaling(X)
        if extra is None:
            density = fit_density(inputs, weights, self.full, self.rng)
            if not drawn:
                return density.clusters(weights.sum())
            extra = max(len(density.means) - drawn, 0)
        count = min(max(extra, int(needs_gaussian and not drawn)), max(len(X) // 2, 1))
        # One pseudo-observation keeps the covariance of a tiny cluster from being singular.
        wide = self.pooled.scatter / self.pooled.mass / len(X)
        clusters = k_means(inputs, weights, count, self.rng)
        return [Cluster(mass + 1, mean, scatter + wide) for mass, mean, scatter in clusters]

    def _class_mass(self) -> np.ndarray:
        """Return how common each class is, by the labels and, where there are none, the drawing."""
        labels = np.where(self.labels == UNLABELLED, self.drawing.labels(self.X), self.labels)
        return np.bincount(labels, self.weights, len(self.classes)) + 1


def _filled(
    X: np.ndarray, weights: np.ndarray, fillers: np.ndarray, mass: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and their weights, with `fillers` that weigh `mass` in all."""
    return np.vstack([X, fillers]), np.append(weights, np.full(len(fillers), mass) / len(fillers))


def _gaussian_count(shape: Shape) -> int:
    return min(max(piece_count(shape), 1), _MOST_PER_SHAPE)
