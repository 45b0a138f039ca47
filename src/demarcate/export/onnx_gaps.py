"""A branch of an ONNX graph that only rows with gaps enter, a block of them at a time."""

from collections.abc import Callable

import numpy as np

from demarcate.export.onnx_builder import Graph

# The size of the largest array that one block of rows may need: 2 MB, which stays in the cache.
_BLOCK_VALUES = 2**18
_MATRIX = [(np.float64, 2)]


def redo_rows_with_gaps(
    graph: Graph, rows: str, results: str, compute: Callable[[str], str], values_per_row: int
) -> str:
    """Return the matrix `results`, with those of the `rows` that hold NaN computed anew.

    Parameters
    ----------
    compute : callable
        Adds the nodes that turn a block of rows into their results. Rows with most gaps come
        first, so the rows of one block have similar numbers of gaps.
    values_per_row : int
        How many values the largest array in `compute` has for each row, at most.
    """
    has_gaps = graph.is_nan(graph.add("ReduceSumSquare", rows, axes=[1], keepdims=0))
    # Not ReduceSum, which in older onnxruntimes gives no value at all for a batch of no rows.
    count = graph.add("Gather", graph.add("Shape", graph.add("NonZero", has_gaps)), [1])

    def redo() -> list[str]:
        gaps = graph.add("ReduceSum", graph.cast(graph.is_nan(rows), np.float64), [1], keepdims=0)
        _, chosen = graph.add_pair("TopK", gaps, count)
        blocks = _equal_blocks(graph, count, max(_BLOCK_VALUES // values_per_row, 1))
        body = graph.subgraph(lambda block: [compute(block)], _MATRIX, _MATRIX)
        stacked = graph.add("Gather", rows, graph.add("Gather", chosen, blocks))
        redone = graph.add("Scan", stacked, body=body, num_scan_inputs=1)
        redone = graph.add("Slice", graph.add("Flatten", redone, axis=2), [0], count)
        return [graph.add("ScatterND", results, graph.add("Unsqueeze", chosen, [1]), redone)]

    return graph.add(
        "If",
        graph.add("Greater", count, 0),
        then_branch=graph.subgraph(redo, [], _MATRIX),
        else_branch=graph.subgraph(lambda: [graph.add("Identity", results)], [], _MATRIX),
    )


def _equal_blocks(graph: Graph, count: str, most: int) -> str:
    """Return 0 to count − 1 as rows of at most `most` entries, padded by repeating the last one."""
    last = graph.add("Sub", count, 1)
    blocks = graph.add("Add", graph.add("Div", last, most), 1)
    size = graph.add("Add", graph.add("Div", last, blocks), 1)
    positions = graph.add("Range", 0, graph.add("Squeeze", graph.add("Mul", blocks, size)), 1)
    shape = graph.add("Concat", blocks, size, axis=0)
    return graph.add("Reshape", graph.add("Min", positions, last), shape)
