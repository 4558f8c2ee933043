"""From the rows of a text file or a workbook to a sheet."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice, zip_longest

import numpy as np

from hinfsim import Array, InputError

from .layout import Layout, Row, filled, trimmed
from .sheet import Sheet
from .spelling import as_floats

type Kinds = Mapping[int, type]  # The columns to read: float for numbers, and object for text.

BLOCK_ROWS = 200
# Equal labels then share one string, and are looked at once.
per_label = functools.lru_cache(4096)


def sheet_of_rows(
    rows: Callable[[], Iterable[Row]],
    layout: Layout,
    in_bulk: Callable[[Kinds], list[Array] | None] = lambda kinds: None,
) -> Sheet:
    """`in_bulk` is a faster way to the same columns, which may decline."""

    def read(kinds: Kinds) -> list[Array]:
        return in_bulk(kinds) or _row_by_row(rows(), layout, kinds)

    header = layout.header
    columns = read(_likely_kinds(layout))
    kept = [  # A margin has neither a name nor cells.
        i
        for i, column in enumerate(columns)
        if (header and header[i]) or column.dtype != object or any(column)
    ]
    if len(kept) == 1:
        _require_no_empty_row(rows(), layout)
    return Sheet(
        source=layout.source,
        reading=layout.reading,
        header=header and [header[i] for i in kept],
        columns=[columns[i] for i in kept],
        # Few files need either of these, so the rows are gone through again on demand.
        read_text=lambda positions: read({kept[i]: object for i in positions}),
        row_number=lambda row: next(islice(filled(rows(), layout.first_row), row, None))[0],
    )


def _likely_kinds(layout: Layout) -> Kinds:
    """Going by the top rows. A wrong guess costs time, and changes no result."""
    kinds: dict[int, type] = dict.fromkeys(range(layout.width), object)
    columns = zip_longest(*(row[: layout.width] for _, row in layout.sample), fillvalue="")
    for i, cells in enumerate(columns):
        if as_floats(cells, layout.reading.decimal) is not None:
            kinds[i] = float
    return kinds


def _row_by_row(rows: Iterable[Row], layout: Layout, kinds: Kinds) -> list[Array]:
    width, strip = layout.width, per_label(str.strip)

    def fitted(number: int, row: Row) -> Row:
        if len(row) < width or len(trimmed(row)) > width:
            raise InputError(
                f"{layout.source}: row {number} has {len(trimmed(row))} cells, and the table has "
                f"{width} columns: {' | '.join(trimmed(row))[:80]}. Mend or delete the row. If its "
                f"cells are cut in the wrong places, {layout.reading.advice('delimiter', ';')} or "
                "the like."
            )
        return row[:width]

    def converted(cells: Sequence[str], kind: type) -> Array:
        if kind is object:
            return np.fromiter(map(strip, cells), object)
        floats = as_floats(cells, layout.reading.decimal)
        return np.full(len(cells), np.nan) if floats is None else floats

    data = (r if len(r) == width else fitted(n, r) for n, r in filled(rows, layout.first_row))
    blocks = []
    while columns := list(zip(*islice(data, BLOCK_ROWS), strict=True)):
        blocks.append([converted(columns[i], kind) for i, kind in kinds.items()])
    return [np.concatenate(pieces) for pieces in zip(*blocks, strict=True)]


def _require_no_empty_row(rows: Iterable[Row], layout: Layout) -> None:
    for expected, (number, _) in enumerate(filled(rows, layout.first_row), layout.first_row):
        if number != expected:
            raise InputError(
                f"{layout.source}: row {expected} is empty, and in a table of one column that may "
                "be a missing value. Fill it in or delete the row."
            )
