"""A mixture's start from a sketch, and the rows that pull it back toward the drawing."""

import numpy as np

from demarcate.classifiers.background import Blobs, apart_from, survey
from demarcate.classifiers.drawing import OUTSIDE, Drawing, with_imagined_rows
from demarcate.classifiers.scaling import Scaling
from demarcate.classifiers.trainable import Start
from demarcate.models.clusters import Cluster, cluster_of, k_means, pooled_spread
from demarcate.models.mixture import check_size
from demarcate.rows import UNLABELLED, Rows
from demarcate.sketch import Ellipse, Line, Polygon, Shape, Sketch

_MOST_ROWS = 20_000
_MOST_PER_SHAPE = 6
# A Gaussian with fewer rows than this makes up for them with points spread over its shape.
_ENOUGH_ROWS = 20
_ENOUGH_OUTSIDE = 200
_FILLERS = 4000
_SPARE_SHARE = 0.1


class DrawnMixture:
    """Makes the Gaussians of a drawing, with the help of the rows that each shape holds."""

    def __init__(
        self, drawing: Drawing, scaling: Scaling, full: bool, rng: np.random.Generator
    ) -> None:
        self.drawing, self.scaling, self.full, self.rng = drawing, scaling, full, rng
        sample = drawing.examples.sample(_MOST_ROWS, rng, least=_ENOUGH_ROWS)
        self.X, self.labels = sample.X[sample.order], sample.labels[sample.order]
        self.weights, self.shown = sample.weights_of(sample.order), drawing.shown(self.X)
        self.pooled = cluster_of(scaling(self.X), self.weights)
        self.classes = np.eye(len(sample.classes))

    def start(
        self,
        spare: np.ndarray | None,
        shared: int,
        priors: np.ndarray | None,
        strays: bool,
        trains: bool,
    ) -> Start:
        """Return the mixture: locked shapes first, and the background's broad Gaussian last.

        Parameters
        ----------
        spare : ndarray of shape (classes,), or None
            Each class's further Gaussians. With None, as many as its labelled rows call for.
        priors : ndarray of shape (classes,), or None to count the rows
        strays, trains : bool
            Whether some rows may belong to no class, and whether any stage follows.
        """
        otherwise, classes = self.drawing.otherwise, len(self.classes)
        blobs, target, floor = self._blobs(spare, shared, trains)
        if strays or otherwise is not None:
            owners = np.eye(classes + 1)[-1] if otherwise is None else self.classes[otherwise]
            blobs = blobs.plus(self._left_out(blobs) if strays else [], owners)
            blobs = blobs.with_broad(self.pooled, owners)
        mixture, parameters = blobs.build(self.full, floor)
        shares = mixture.priors(parameters)[:classes].sum()
        priors = self._class_mass() if priors is None else np.maximum(priors, np.finfo(float).tiny)
        mixture.views(parameters).prior_logits[:classes] = np.log(shares * priors / priors.sum())
        return Start(mixture, parameters, target)

    def _blobs(
        self, spare: np.ndarray | None, shared: int, trains: bool
    ) -> tuple[Blobs, np.ndarray, np.ndarray]:
        """Return the classes' Gaussians, their pooled covariance and a variance floor."""
        drawing, features = self.drawing, self.X.shape[1]
        owned: list[tuple[list[Cluster], np.ndarray]] = [
            (self._of_shape(position), self.classes[drawing.owners[position]])
            for position in np.argsort(~drawing.locked, kind="stable")
        ]
        drawn = sum(len(clusters) * owners for clusters, owners in owned)
        for label, owners in enumerate(self.classes):
            complete = drawing.settled[label] or (drawn[label] and not trains)
            wanted = spare[label] if spare is not None else 0 if complete else None
            clusters = self._of_class(label, int(drawn[label]), wanted)
            owned.append((clusters, owners * (_SPARE_SHARE if drawn[label] else 1)))
        common = k_means(self.scaling(self.X), self.weights, min(shared, len(self.X)), self.rng)
        owned.append((common, np.full(len(self.classes), _SPARE_SHARE / len(self.classes))))

        everything = [cluster for clusters, _ in owned for cluster in clusters]
        check_size(len(everything), features, self.full)
        variances = np.diag(self.pooled.scatter) / self.pooled.mass * (np.ptp(self.X, axis=0) > 0)
        # A drawn column has the spread of its shapes, even if the rows are all alike.
        columns = drawing.columns(drawing.sketch)
        variances[columns] = np.maximum(variances[columns], np.finfo(float).tiny)
        target, floor = pooled_spread(everything, variances)
        blobs = Blobs(np.empty((0, features)), np.empty(0), np.empty((0, len(self.classes))))
        for clusters, owners in owned:
            blobs = blobs.plus(clusters, owners)
        return blobs, target, floor

    def _left_out(self, blobs: Blobs) -> list[Cluster]:
        """Return the clusters of unlabelled rows that stand apart from all that is drawn.

        Without Gaussians of their own they would draw those of the shapes away.
        """
        unlabelled = self.labels == UNLABELLED
        if unlabelled.sum() < _ENOUGH_ROWS:
            return []
        weights = self.weights[unlabelled]
        density = survey(self.scaling(self.X[unlabelled]), weights, self.full, self.rng)
        inside = (
            self.drawing.shown(density.means * self.scaling.scale + self.scaling.center) != OUTSIDE
        )
        apart = apart_from(density, np.vstack([blobs.means, density.means[inside]]))
        return [
            cluster
            for cluster, keep in zip(_clusters(density, weights.sum()), apart, strict=True)
            if keep
        ]

    def _of_shape(self, position: int) -> list[Cluster]:
        drawing, shape = self.drawing, self.drawing.sketch.shapes[position]
        own = np.isin(self.labels, [UNLABELLED, drawing.owners[position]])
        own &= self.shown == position
        X, weights, count = self.X[own], self.weights[own], _gaussian_count(shape)
        if (lacking := _ENOUGH_ROWS * count - len(X)) > 0:
            fillers = self._fillers(shape, X if len(X) > 2 else self.X)
            X = np.vstack([X, fillers])
            weights = np.append(weights, np.full(len(fillers), lacking / len(fillers)))
        inputs, columns = self.scaling(X), drawing.columns(shape)
        if not isinstance(shape, Ellipse):
            return (k_means(inputs, weights, count, self.rng) * count)[:count]
        mass, mean, scatter = cluster_of(inputs, weights)
        center, scale = self.scaling.center[columns], self.scaling.scale[columns]
        deviations = shape.semi_axes / 2 / scale[:, None]
        mean[columns] = (shape.center - center) / scale
        scatter[columns] = scatter[:, columns] = 0
        scatter[np.ix_(columns, columns)] = mass * deviations @ deviations.T
        return [Cluster(mass, mean, scatter)]

    def _fillers(self, shape: Shape, rows: np.ndarray) -> np.ndarray:
        """Return points all over a shape, whose other columns are those of some `rows`."""
        columns, spread = self.drawing.columns(shape), self.drawing.spread
        box = shape.bounds()
        if isinstance(shape, Line):
            box = spread.center[columns] + np.outer([-2, 2], spread.scale[columns])
        points = self.rng.uniform(*box, (_FILLERS, 2))
        points = points[shape.contains(points)]
        if len(points) < _ENOUGH_ROWS:
            outline = shape.outline()
            points = np.linspace(outline[:-1], outline[1:], _ENOUGH_ROWS).reshape(-1, 2)
        fillers = self.rng.choice(rows, len(points)).astype(np.float64)
        fillers[:, columns] = points
        return fillers

    def _of_class(self, label: int, drawn: int, spare: int | None) -> list[Cluster]:
        """Return the Gaussians that a class has besides the `drawn` ones of its shapes."""
        drawing, own = self.drawing, self.labels == label
        has_labels, is_rest = own.any(), label == drawing.otherwise
        if spare is None and not has_labels:
            spare = 0
        if is_rest or spare:
            claimed = np.append(drawing.owners == label, is_rest)[self.shown]
            own |= claimed & (self.labels == UNLABELLED)
        X, weights = self.X[own], self.weights[own]
        if is_rest and has_labels and (lacking := _ENOUGH_OUTSIDE - len(X)) > 0:
            probes = drawing.probes(_FILLERS, self.rng)
            fillers = probes[drawing.shown(probes) == OUTSIDE][:lacking]
            X, weights = np.vstack([X, fillers]), np.append(weights, np.ones(len(fillers)))
        if not len(X):
            return [] if drawn or is_rest else [self.pooled]
        inputs = self.scaling(X)
        if spare is None:
            density = survey(inputs, weights, self.full, self.rng)
            if not drawn:
                return _clusters(density, weights.sum())
            spare = max(len(density.means) - drawn, 0)
        count = min(max(spare, int(not drawn and has_labels)), max(len(X) // 2, 1))
        steadying = cluster_of(
            inputs, weights
        ).scatter / weights.sum() + self.pooled.scatter / self.pooled.mass / len(X)
        return [
            Cluster(c.mass + 1, c.mean, c.scatter + steadying)
            for c in k_means(inputs, weights, count, self.rng)
        ]

    def _class_mass(self) -> np.ndarray:
        """Return how common each class is, by the labels and, where there are none, the drawing."""
        labels = np.where(self.labels == UNLABELLED, self.drawing.labels(self.X), self.labels)
        return np.bincount(labels, self.weights, len(self.classes)) + 1


def _clusters(density: Blobs, mass: float) -> list[Cluster]:
    masses = mass * density.mass[:, 0]
    parts = zip(masses, density.means, density.covariances, strict=True)
    return [Cluster(weight, mean, weight * covariance) for weight, mean, covariance in parts]


def _gaussian_count(shape: Shape) -> int:
    return min(len(shape.convex_pieces()), _MOST_PER_SHAPE) if isinstance(shape, Polygon) else 1


def locked_gaussians(sketch: Sketch) -> int:
    """Return how many of the first Gaussians stand for locked shapes."""
    return sum(_gaussian_count(shape) for shape in sketch.shapes if shape.locked)


def pulled_rows(rows: Rows, blobs: Blobs, classes: list[int], pull: float) -> Rows:
    """Add rows, `pull` in all, with just the means and covariances of some classes' Gaussians."""
    if not pull:
        return rows
    features = blobs.means.shape[1]
    mass = blobs.mass * np.isin(np.arange(blobs.mass.shape[1]), classes)
    gaussians, labels = np.nonzero(mass)
    axes = np.sqrt(features) * np.linalg.cholesky(blobs.covariances[gaussians]).swapaxes(1, 2)
    points = blobs.means[gaussians, None] + np.hstack([axes, -axes])
    weights = pull * mass[gaussians, labels] / mass.sum() / (2 * features)
    each = 2 * features
    return with_imagined_rows(
        rows, points.reshape(-1, features), labels.repeat(each), weights.repeat(each)
    )
