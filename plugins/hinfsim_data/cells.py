"""What a column's cells mean: numbers or labels. Any other cell is reported with its row."""

import contextlib
import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

from hinfsim import Array, Column, InputError, suggest

from .layout import is_number
from .sheet import Sheet, folded

MAX_CATEGORIES = 1000  # Unless the user says that a column holds categories.

_EMPTY = {"", "nan"}
_MISSING = {*_EMPTY, "na", "n/a", "<na>", "null", "?", "-"}
_is_spreadsheet_error = re.compile(r"#(N/A|[A-Z/0]+[!?])").fullmatch
_is_code = re.compile(r"0\d+|\d{16,}").fullmatch  # As a float it would lose digits.
_QUANTITY = re.compile(r"[-+−(]?[$€£¥]?\s?[-−]?\d[\d.,'’\s]*")


class Cells:
    """One column of a sheet."""

    def __init__(self, sheet: Sheet, column: str | int) -> None:
        position = sheet.position(column)
        self.sheet, self.name, self.cells = sheet, sheet.names[position], sheet.columns[position]
        self.has_text = self.cells.dtype.kind == "T"

    def describe(self, *, is_input: bool) -> Column:
        """Numbers if any cell is one, or else labels, unless they only seem to be labels."""
        if not self.has_text or self._floats is not None:
            return Column(self.name)
        texts, indices = self._distinct
        advice = f'If the column holds labels, set categories = ["{self.name}"].'
        is_numeric = np.array([bool(is_number(text)) for text in texts])
        if is_numeric[indices].mean() >= 0.1:
            self._refuse_word(f" {advice}")
        self._refuse_gaps(_MISSING, f" {advice}")
        if is_numeric.any():
            self._refuse(is_numeric[indices].argmax(), f"a number among words. {advice}")
        if all(map(_QUANTITY.match, texts)) and len({_unit(text) for text in texts}) == 1:
            advice = f'Write numbers without units or separators, or set ignore = ["{self.name}"]'
            self._refuse(0, f"which is not a plain number. {advice}, or list it in categories.")
        is_sparse = len(texts) > max(20, len(indices) / 2) or len(texts) == len(indices) >= 10
        if len(texts) > MAX_CATEGORIES or (is_input and is_sparse):
            raise InputError(
                f"{self.sheet.source}: column {self.name} has {len(texts):,} different labels in "
                f"{len(indices):,} rows, like an identifier, from which nothing can be learned. "
                f'Set ignore = ["{self.name}"], or list it in categories to use it all the same.'
            )
        return self.describe_labels()

    def describe_labels(self, known: Sequence[Any] = ()) -> Column:
        """Labels: the `known` ones, and any others that are here."""
        texts = self._distinct[0]
        words = [text for text in texts if self._number(text) is None or _is_code(text)]
        has_numbers_with_gaps = len(words) < len(texts) and set(map(folded, words)) <= _MISSING
        self._refuse_gaps(_MISSING if has_numbers_with_gaps else _EMPTY)
        new = [text for text, i in zip(texts, self._lookup(known), strict=True) if i < 0]
        if words or any(isinstance(label, str) for label in known):
            labels = {*map(str, known), *(unicodedata.normalize("NFC", text) for text in new)}
        else:
            labels = {*known, *map(self._number, new)}
        return Column(self.name, tuple(sorted(labels)))

    def values(self, column: Column) -> Array:
        """The numbers, or each label's place among the column's categories."""
        if not column.categories:
            if self._floats is None or not np.isfinite(self._floats).all():
                self._refuse_word()
            return self._floats
        places = np.array(self._lookup(column.categories), dtype=float)[self._distinct[1]]
        if (places < 0).any():
            row = places.argmin()
            known = suggest(self._text(row), map(str, column.categories))
            self._refuse(row, f"which is not a label that the run knows. {known}")
        return places

    @functools.cached_property
    def _floats(self) -> Array | None:
        """Each cell as the nearest float, if all are numbers."""
        cells = self.cells
        if self.has_text:
            has_commas = self.sheet.reading.decimal == ","
            # Python reads 1_000 as a number; and beside decimal commas, a point marks thousands.
            if any((np.strings.find(cells, c) >= 0).any() for c in ("_." if has_commas else "_")):
                return None
            cells = np.strings.replace(cells, ",", ".") if has_commas else cells
        with contextlib.suppress(ValueError):
            return cells.astype(float, copy=False)
        return None

    @functools.cached_property
    def _distinct(self) -> tuple[list[str], Array]:
        """The different cells as text, and which of them each row holds."""
        if not self.has_text:
            numbers, indices = np.unique(self.cells, return_inverse=True)
            return [_spelt(number) for number in numbers.tolist()], indices
        seen: dict[str, int] = {}
        cells = np.strings.strip(self.cells).tolist()
        indices = np.array([seen.setdefault(cell, len(seen)) for cell in cells], dtype=int)
        return list(seen), indices

    def _lookup(self, labels: Sequence[Any]) -> list[int]:
        """For each different cell, the label that it is or plainly means; -1 if there is none."""
        exact = {str(label): i for i, label in enumerate(labels)}
        alike: dict[object, int] = {}
        for i, label in enumerate(labels):
            meaning = self._meaning(label) if isinstance(label, str | bool) else label
            alike[meaning] = -1 if meaning in alike else i
        return [exact.get(text, alike.get(self._meaning(text), -1)) for text in self._distinct[0]]

    def _meaning(self, label: object) -> object:
        number = self._number(str(label))
        return folded(str(label)) if number is None else number

    def _number(self, text: str) -> int | float | None:
        foreign = "." if self.has_text and self.sheet.reading.decimal == "," else ","
        if not is_number(text) or foreign in text:
            return None
        number = float(text.replace(",", "."))
        return int(number) if number.is_integer() else number if np.isfinite(number) else None

    def _text(self, row: Any) -> str:
        return str(self.cells[row]).strip()

    def _first(self, flags: Iterable[bool]) -> Any:
        """The first row whose cell is flagged among the different cells; None if there is none."""
        rows = np.flatnonzero(np.fromiter(flags, dtype=bool)[self._distinct[1]])
        return rows[0] if len(rows) else None

    def _refuse_gaps(self, marks: set[str], advice: str = "") -> None:
        texts = self._distinct[0]
        row = self._first(folded(t) in marks or bool(_is_spreadsheet_error(t)) for t in texts)
        if row is not None:
            self._refuse(row, f"which marks a missing value. Fill it in or delete the row.{advice}")

    def _refuse_word(self, advice: str = "") -> NoReturn:
        row = self._first(self._number(text) is None for text in self._distinct[0])
        text, reading = self._text(row), self.sheet.reading
        if is_number(text) and (mark := {".": ",", ",": "."}[str(reading.decimal)]) in text:
            advice = f" If its {mark} is the decimal mark, {reading.advice('decimal', mark)}."
            advice += " Thousands must be written with no separator."
        elif row == 0 and self.sheet.header and folded(text) not in _MISSING:
            advice += f" If the row holds units, {reading.advice('units_row', True)}."
        self._refuse(row, f"where a finite number is needed.{advice}")

    def _refuse(self, row: Any, problem: str) -> NoReturn:
        text = self._text(row)
        where = f"{self.sheet.source}: row {self.sheet.row_number(int(row))}, column {self.name}"
        if not text:
            raise InputError(f"{where} is empty. Fill it in or delete the row.")
        raise InputError(f'{where} holds "{text[:60]}", {problem}')


def read_values(cells: Sequence[Cells], columns: Sequence[Column], rows: int) -> Array:
    """The values of those columns, as one matrix."""
    values = np.empty((rows, len(columns)))
    for i, (source, column) in enumerate(zip(cells, columns, strict=True)):
        values[:, i] = source.values(column)
    return values


def _spelt(number: float) -> str:
    return repr(number).removesuffix(".0")


def _unit(text: str) -> str:
    """What is left of "12 kg", "$1,200" or "2024-01-31" without its numbers."""
    return _QUANTITY.sub("", text)
