"""From the bytes of a text table to a sheet."""

import codecs
import csv
import io
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import TextIO

import numpy as np

from hinfsim import Array, InputError

from .layout import WIDE_GAP, Layout, Row, find_delimiter, find_layout, split
from .rows import Kinds, per_label, sheet_of_rows
from .settings import Reading
from .sheet import Sheet

_SWAP_MARKS = bytes.maketrans(b",.", b".,")


def read_text(content: bytes, source: str, reading: Reading, names: Collection[str]) -> Sheet:
    encoding = "utf-8-sig" if codecs.lookup(reading.encoding).name == "utf-8" else reading.encoding

    def lines() -> TextIO:
        return io.TextIOWrapper(io.BytesIO(content), encoding)

    def rows() -> Iterator[Row]:
        row: Row = []
        count = 0
        try:
            for row in split(chain(lines(), "\n"), delimiter):
                count += 1
                yield row
        except csv.Error as error:
            problem = f"row {count + 1} cannot be read: {error}. Is a quote left open?"
            raise InputError(f"{source}: {problem}") from None
        if row:  # An open quote has swallowed the empty line that was added, and maybe much more.
            raise InputError(f"{source}: row {count} opens a quote that is never closed.")

    try:
        if "\0" in lines().read(1000):  # UTF-16 with no byte-order mark can be valid UTF-8.
            raise UnicodeError
        delimiter = reading.delimiter or find_delimiter(lines, reading.skip_rows)
        layout = find_layout(rows(), source, reading, names)
        return sheet_of_rows(
            rows, layout, lambda kinds: _in_bulk(lines(), delimiter, layout, kinds)
        )
    except UnicodeError:
        raise InputError(
            f"{source} is not text in the encoding {reading.encoding}. Save it as UTF-8, or name "
            f"its encoding: {reading.advice('encoding', 'cp1252')} for Western Windows, "
            "cp932 for Japanese Windows (Shift JIS), or utf-16 for Excel's Unicode text."
        ) from None


def _in_bulk(file: TextIO, delimiter: str, layout: Layout, kinds: Kinds) -> list[Array] | None:
    """The columns of a tidy file, by NumPy's parser; None for any other file."""
    if delimiter == WIDE_GAP:
        return None
    # NumPy knows only the point, so decimal commas trade places with points, and back in labels.
    swap = _swap_marks if layout.reading.decimal == "," else str

    @per_label
    def text(cell: str) -> str:
        if cell.endswith("\n") or (cell.startswith(" ") and cell.lstrip().startswith('"')):
            raise ValueError("NumPy misreads a quote that is left open, or comes after padding.")
        return swap(cell).strip()

    list(islice(split(file, delimiter), layout.first_row - 1))  # The title and the header.
    first = next(file)
    is_whole = len(kinds) == layout.width
    past_end = range(layout.width, len(next(split([first], delimiter))) if is_whole else 0)
    fields = {**kinds, **dict.fromkeys(past_end, object)}  # Separators may trail the rows.
    blocks = iter(lambda: swap(file.read(2**16) + file.readline()), "")
    try:
        table = np.loadtxt(
            chain([swap(first)], chain.from_iterable(map(io.StringIO, blocks)), "\n"),
            dtype=[(str(i), kind) for i, kind in fields.items()],
            usecols=None if is_whole else list(kinds),  # Only None checks each row's width.
            converters={i: text for i, kind in fields.items() if kind is object},
            delimiter=None if delimiter == " " else swap(delimiter),
            comments=None,
            quotechar='"',
            ndmin=1,
        )
    except ValueError:
        return None
    columns = [table[str(i)] for i in kinds]
    may_have_empty_rows = all(column.dtype == object and not all(column) for column in columns)
    return None if may_have_empty_rows or any(any(table[str(i)]) for i in past_end) else columns


def _swap_marks(text: str) -> str:
    return text.encode().translate(_SWAP_MARKS).decode()  # str.translate is slow beyond ASCII.
