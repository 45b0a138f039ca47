"""Words in a column of numbers, such as "trace": finding them, and giving them a value."""

from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from demarcate.data.cells import to_texts
from demarcate.data.numbers import FEW_VALUES, NumberReader
from demarcate.tables.table import Block, RawTable


def words_among_numbers(table: RawTable) -> list[tuple[str, str]]:
    """Return each column that has numbers and a few different words, with each of those words."""
    readers, found = defaultdict[str, NumberReader](NumberReader), defaultdict[str, set[str]](set)
    for block in table.blocks:
        for name, cells in zip(table.names, block.columns, strict=True):
            if len(found[name]) <= FEW_VALUES:
                is_word = readers[name].read(cells, table.decimal)[1]
                found[name].update(_trimmed(cells.filter(is_word)).unique().to_pylist())
    columns = [x for x, words in found.items() if readers[x].numbers and len(words) <= FEW_VALUES]
    return [(name, word) for name in columns for word in sorted(found[name])]


def with_meanings(table: RawTable, words: Sequence[tuple[str, str, float | None]]) -> RawTable:
    """Make a table give a number, or a gap, for some words of some columns, and return it."""

    def rewritten(block: Block) -> Block:
        columns = dict(zip(table.names, block.columns, strict=True))
        for name, word, number in words:
            if name in columns:
                text = "" if number is None else f"{number:.15g}".replace(".", table.decimal or ".")
                is_word = pc.equal(_trimmed(columns[name]), word)
                columns[name] = pc.if_else(is_word, text, to_texts(columns[name]))
        return block._replace(columns=list(columns.values()))

    table.blocks = map(rewritten, table.blocks)
    return table


def _trimmed(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(to_texts(cells))
