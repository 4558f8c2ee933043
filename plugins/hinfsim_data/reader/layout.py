"""What the top of a table shows: its delimiter, decimal mark, title, header and width."""

import csv
import logging
import re
import statistics
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal

import attrs

from hinfsim import InputError

from .settings import Reading
from .spelling import MISSING, folded, is_number

type Row = Sequence[str]
type NumberedRow = tuple[int, Row]

SAMPLE_ROWS = 200
SAMPLE_SIZE = 50_000  # In characters or cells: a few rows of a very wide table are enough.
WIDE_GAP = "  "  # Aligned columns whose cells have spaces of their own.
DELIMITERS = ("\t", ";", ",", "|", " ", WIDE_GAP)  # Of two that fit as well, the first is taken.

_may_be_thousands = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}").fullmatch


@attrs.frozen(kw_only=True)
class Layout:
    """Where a table's data begins, and how it is written."""

    source: str
    reading: Reading  # With `decimal` filled in.
    header: Row | None
    width: int
    sample: Sequence[NumberedRow]  # The first rows of data.

    @property
    def first_row(self) -> int:
        return self.sample[0][0]


def split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """The cells of each row."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif delimiter == WIDE_GAP:
        lines, delimiter = (re.sub(r"\s{2,}", "\t", line.strip()) + "\n" for line in lines), "\t"
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def filled(rows: Iterable[Row], first_row: int) -> Iterator[NumberedRow]:
    """The rows that are not empty, from `first_row` on, with their numbers in the file."""
    numbered = islice(enumerate(rows, 1), first_row - 1, None)
    return ((number, row) for number, row in numbered if any(map(str.strip, row)))


def find_delimiter(lines: Callable[[], Iterable[str]], skip_rows: int) -> str:
    """The delimiter that gives the most even rows, and the most numbers."""
    top = _first(filter(str.strip, islice(lines(), skip_rows, None)), size=len)

    def fit(delimiter: str) -> float:
        try:
            whole = [row for _, row in filled(split(top, delimiter), 1)]
        except csv.Error:  # Unsplit, a row of a wide table is too long for one cell.
            return -1
        if not whole:
            return 0
        rows = [trimmed(row) for row in whole]
        width = _usual_width(rows)
        evenness = statistics.fmean(len(row) == width > 1 for row in rows)
        evenness += all(len(row) == len(whole[0]) > 1 for row in whole)
        cells = [cell for row in rows[len(rows) // 2 :] for cell in row if cell]
        numbers = len(list(filter(is_number, cells))) / len(cells)
        # Blanks also occur within labels, so they get no credit for cutting "item 1" in two.
        return evenness + (int(numbers) if delimiter in (" ", WIDE_GAP) else numbers)

    return max(DELIMITERS, key=fit)


def find_layout(
    rows: Iterable[Row], source: str, reading: Reading, names: Collection[str]
) -> Layout:
    """Tell a title, header and units from the data. A row with all the `names` is the header."""
    sample = _sample(rows, reading.skip_rows + 1)
    if not sample:
        raise InputError(f"{source} has no rows.")
    top = _Top(source, reading, {folded(name) for name in names}, [row for _, row in sample])
    sample = top.without_title(sample)
    header = None
    if top.is_header(*sample[0]) if reading.header is None else reading.header:
        (_, header), *sample = sample
        if header[0].startswith("# ") or (header[0] == "#" and len(header) > top.width):
            header = [*filter(None, [header[0][2:]]), *header[1:]]  # As numpy.savetxt writes it.
        sample = top.without_units(sample)
    if not sample:
        raise InputError(f"{source} has a header and no rows.")
    data = [row for _, row in sample]
    width = max(len(header or data[0]), _usual_width(data))
    return Layout(
        source=source,
        reading=attrs.evolve(reading, decimal=reading.decimal or _find_decimal(data)),
        header=header and [*header, *[""] * (width - len(header))],
        width=width,
        sample=sample,
    )


class _Top:
    """Judges the first rows of a table by the rows further down."""

    def __init__(self, source: str, reading: Reading, names: set[str], rows: list[Row]) -> None:
        self.source, self.reading, self.names = source, reading, names
        self.below = rows[len(rows) // 2 :]
        self.width = _usual_width(self.below)
        self.numeric = [
            any(is_number(row[i]) for row in self.below if i < len(row)) for i in range(self.width)
        ]

    def without_title(self, sample: list[NumberedRow]) -> list[NumberedRow]:
        start = next(i for i, (_, row) in enumerate(sample) if len(row) >= self.width)
        number, row = sample[start]
        if start and self.reading.header is None:
            if self._is_named(row) or self._is_wordy(row):
                message = "%s: taking row %d for the header, and all above it for a title."
                logging.getLogger("hinfsim").info(message, self.source, number)
                return sample[start:]
            if not any(map(is_number, sample[0][1][:1])):
                raise InputError(
                    f"{self.source}: row {sample[0][0]} has {len(sample[0][1])} of the "
                    f"{self.width} cells that the rows below have. Fill in the rest, or, if it is "
                    f"a title, {self.reading.advice('skip_rows', number - 1)}."
                )
        return sample

    def is_header(self, number: int, row: Row) -> bool:
        if self._is_named(row):
            return True
        words = {folded(word) for word in self._words(row)}
        counts_up = len(row) > 2 and list(row) == [str(i) for i in range(len(row))]  # As in pandas.
        if counts_up or (words and (words <= MISSING or not self._is_wordy(row))):
            raise InputError(
                f"{self.source}: row {number} could be a header or data: {', '.join(row)[:80]}. "
                f"If it holds names, {self.reading.advice('header', True)}; "
                f"if not, {self.reading.advice('header', False)}."
            )
        if any(self.numeric):
            return self._is_wordy(row)
        return not any(  # All is text, and labels recur where names do not.
            cell == name
            for other in self.below
            if other is not row
            for cell, name in zip(other, row, strict=False)
        )

    def without_units(self, sample: list[NumberedRow]) -> list[NumberedRow]:
        if not sample:
            return sample
        number, row = sample[0]
        # A unit may be a bare 1, but a row of data with other numbers is never passed over.
        units = ["" if cell == "1" else cell for cell in row]
        if self._is_wordy(units) and self.reading.units_row:
            return sample[1:]
        if self._is_wordy(units) and len(self._words(units)) > 1:
            raise InputError(
                f"{self.source}: row {number} has words above numbers: {', '.join(row)[:80]}. "
                f"If they are units, {self.reading.advice('units_row', True)}. If they are the "
                f"header, under a title, {self.reading.advice('skip_rows', number - 1)}."
            )
        return sample

    def _is_named(self, row: Row) -> bool:
        return bool(self.names) and self.names.issubset(map(folded, row))

    def _above_numbers(self, row: Row) -> list[str]:
        return [cell for cell, numeric in zip(row, self.numeric, strict=False) if numeric and cell]

    def _words(self, row: Row) -> list[str]:
        return [cell for cell in self._above_numbers(row) if not is_number(cell)]

    def _is_wordy(self, row: Row) -> bool:
        """Whether a row has words, and only words, where the rows below have numbers."""
        return 0 < len(self._words(row)) == len(self._above_numbers(row))


def _first[T](rows: Iterable[T], size: Callable[[T], int]) -> list[T]:
    taken, total = [], 0
    for row in islice(rows, SAMPLE_ROWS):
        taken.append(row)
        total += size(row)
        if total > SAMPLE_SIZE and len(taken) >= 10:
            break
    return taken


def _sample(rows: Iterable[Row], first_row: int) -> list[NumberedRow]:
    """The first rows, with no padding and no empty cells at their ends."""
    top = _first(filled(rows, first_row), size=lambda numbered: len(numbered[1]))
    return [(number, trimmed(row)) for number, row in top]


def trimmed(row: Row) -> list[str]:
    cells = list(map(str.strip, row))
    while not cells[-1]:
        cells.pop()
    return cells


def _usual_width(rows: Sequence[Row]) -> int:
    return max(statistics.multimode(map(len, rows)))


def _find_decimal(rows: Sequence[Row]) -> Literal[".", ","]:
    """A comma, if some number can mean nothing else by it and few have a point."""
    cells = [cell for row in rows for cell in row]
    commas = [c for c in cells if "," in c and is_number(c) and not _may_be_thousands(c)]
    points = (c for c in cells if "." in c and is_number(c))
    return "," if commas and len(commas) > len(list(points)) else "."
