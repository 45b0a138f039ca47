"""Cutting a polygon into convex pieces: ear clipping, then Hertel and Mehlhorn's merging."""

import numpy as np

from demarcate.sketch.geometry import Array, side, to_unit_square, turning_points

Cut = tuple[int, int]


def convex_pieces(corners: Array) -> list[Array]:
    """Cut a simple anticlockwise ring into anticlockwise convex rings made of its own corners.

    Short diagonals are cut first, which avoids thin pieces. Diagonals are then removed wherever the
    merged piece is convex, starting with the longest of those that resolve no concave corner.
    """
    ring = to_unit_square(corners)
    triangles, cuts = _triangulate(ring)
    # Each directed edge maps to the corner that follows it in the piece on its left, and to the
    # corner before it. Undoing a cut is then a matter of relinking its two ends.
    after: dict[Cut, int] = {}
    before: dict[Cut, int] = {}

    def link(a: int, b: int, c: int) -> None:
        after[a, b], before[b, c] = c, a

    for a, b, c in triangles:
        for turn in (a, b, c), (b, c, a), (c, a, b):
            link(*turn)
    for a, b in sorted(cuts, key=lambda cut: (_corners_resolved(ring, cut), -_length(ring, cut))):
        turns = (before[a, b], a, after[b, a]), (before[b, a], b, after[a, b])
        if all(side(*ring[list(turn)]) >= 0 for turn in turns):
            del after[a, b], after[b, a]
            for turn in turns:
                link(*turn)

    pieces = []
    while after:
        a, b = next(iter(after))
        piece = []
        while (a, b) in after:
            piece.append(a)
            a, b = b, after.pop((a, b))
        pieces.append(corners[piece][turning_points(ring[piece])])
    return [piece for piece in pieces if len(piece) > 2]


def _length(ring: Array, cut: Cut) -> float:
    # Rounded, so that ties in a symmetric shape are broken the same way in any units.
    return round(float(np.hypot(*(ring[cut[0]] - ring[cut[1]]))), 9)


def _corners_resolved(ring: Array, cut: Cut) -> int:
    """Count the ends at which this cut alone splits a concave corner into two convex ones."""
    resolved = 0
    for end, other in cut, cut[::-1]:
        a, b, c, far = ring[[end - 1, end, (end + 1) % len(ring), other]]
        resolved += bool(side(a, b, c) < 0 <= np.minimum(side(a, b, far), side(far, b, c)))
    return resolved


def _triangulate(ring: Array) -> tuple[list[tuple[int, int, int]], list[Cut]]:
    """Clip ears, the shortest cut first. Return the triangles and the cuts between them."""
    remaining = list(range(len(ring)))

    def ear(place: int) -> tuple[int, int, int]:
        return remaining[place - 1], remaining[place], remaining[(place + 1) % len(remaining)]

    def cost(place: int) -> float:
        first, tip, last = ear(place)
        a, b, c = triangle = ring[[first, tip, last]]
        if side(a, b, c) <= 0:
            return np.inf
        # Clipped corners lie outside what remains, so they can never be found inside an ear.
        near = ((ring >= triangle.min(axis=0)) & (ring <= triangle.max(axis=0))).all(axis=1)
        near[[first, tip, last]] = False
        others = ring[near]
        covered = (side(a, b, others) >= 0) & (side(b, c, others) >= 0) & (side(c, a, others) >= 0)
        return np.inf if covered.any() else _length(ring, (first, last))

    costs = [cost(place) for place in range(len(ring))]
    triangles = []
    while len(remaining) > 3:
        place = costs.index(min(costs))
        triangles.append(ear(place))
        del remaining[place], costs[place]
        for neighbour in place - 1, place % len(remaining):
            costs[neighbour] = cost(neighbour)
    return [*triangles, ear(0)], [(first, last) for first, _, last in triangles]
