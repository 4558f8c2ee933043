"""What a column's cells mean: numbers or labels. Any other cell is reported with its row."""

import functools
import logging
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count, takewhile
from typing import Any, NoReturn

import numpy as np

from hinfsim import Array, Column, InputError, suggest

from .sheet import Sheet
from .spelling import MISSING, as_floats, folded, is_number

MAX_CATEGORIES = 1000  # Unless the user says that a column holds categories.

_is_spreadsheet_error = re.compile(r"#(N/A|[A-Z/0]+[!?])").fullmatch
_is_code = re.compile(r"0\d+|\d{16,}").fullmatch  # As a float it would lose digits.
_is_infinity = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE).fullmatch
_QUANTITY = re.compile(r"[-+−(]?[$€£¥]?\s?[-−]?\d[\d.,'’\s]*")


class Cells:
    """One column of a sheet."""

    def __init__(self, sheet: Sheet, column: str | int) -> None:
        self.sheet, self.position = sheet, sheet.position(column)
        self.name = sheet.names[self.position]

    def describe(self, *, is_input: bool) -> Column:
        """Numbers if any cell is one, or else labels, unless they only seem to be labels."""
        if self._floats is not None:
            return Column(self.name)
        texts, indices = self._distinct
        advice = f'If the column holds labels, set categories = ["{self.name}"].'
        numbers = [self._number(text) for text in texts]
        is_numeric = np.array([number is not None for number in numbers])[indices]
        has_fractions = any(isinstance(number, float) for number in numbers)
        if has_fractions or all(is_number(t) or _is_infinity(t) for t in texts):
            self._refuse_word()
        self._refuse_gaps(MISSING, "" if is_numeric.any() else f" {advice}")
        if is_numeric.mean() >= 0.5:
            self._refuse_word(f" {advice}")
        if is_numeric.any():
            self._refuse(is_numeric.argmax(), f"a number among words. {advice}")
        if all(map(_QUANTITY.match, texts)) and len({_unit(text) for text in texts}) == 1:
            advice = f'Write numbers without units or separators, or set ignore = ["{self.name}"]'
            self._refuse(0, f"which is not a plain number. {advice}, or list it in categories.")
        is_sparse = len(texts) > max(20, len(indices) / 2) or len(texts) == len(indices) >= 10
        # Classes may have one row each, like an alphabet, but then they are not mangled numbers.
        is_suspect = is_input or all(re.search(r"\d", text) for text in texts)
        if len(texts) > MAX_CATEGORIES or (is_sparse and is_suspect):
            raise InputError(
                f"{self.sheet.source}: column {self.name} has {len(texts):,} different labels in "
                f"{len(indices):,} rows, like an identifier, or numbers with words attached. "
                f'Set ignore = ["{self.name}"], or list it in categories to use it all the same.'
            )
        return self.describe_labels()

    def describe_labels(self, known: Sequence[Any] = (), *, verbatim: bool = False) -> Column:
        """Labels: the `known` ones, and any others that are here. Numbers stay numbers."""
        texts = self._distinct[0]
        words = {folded(text) for text in texts if self._number(text) is None or _is_code(text)}
        are_all_gaps = words.issubset(MISSING) and len(words) < len(texts)
        self._refuse_gaps(MISSING if are_all_gaps else {"", "nan"})
        new = [text for text, i in zip(texts, self._lookup(known), strict=True) if i < 0]
        labels: Any
        if words or any(isinstance(label, str) for label in known):
            new = new if verbatim else self._usual_spellings(new)
            labels = {*map(str, known), *(unicodedata.normalize("NFC", text) for text in new)}
        else:
            labels = {*known, *map(self._number, new)}
        return Column(self.name, sorted(labels))

    def values(self, column: Column) -> Array:
        """The numbers, or each label's place among the column's categories."""
        if not column.categories:
            if self._floats is None:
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
        """Each cell as the nearest float, if all are finite numbers."""
        cells = self.sheet.columns[self.position]
        if cells.dtype != object and np.isfinite(cells).all():
            return cells
        texts, indices = self._distinct
        floats = as_floats(texts, self.sheet.reading.decimal)
        if floats is None or not np.isfinite(floats).all():
            floats = np.array(
                list(takewhile(lambda x: x is not None, map(self._number, texts))), float
            )
        return floats[indices] if len(floats) == len(texts) else None

    @functools.cached_property
    def _distinct(self) -> tuple[list[str], Array]:
        """The different cells as text, and which of them each row holds."""
        cells = self.sheet.spelt([self.position]).columns[self.position]
        if cells.dtype != object:
            numbers, indices = np.unique(cells, return_inverse=True)
            return [repr(number).removesuffix(".0") for number in numbers.tolist()], indices
        seen: dict[str, int] = defaultdict(count().__next__)
        indices = np.fromiter(map(seen.__getitem__, cells), int, len(cells))
        return list(seen), indices

    def _usual_spellings(self, labels: list[str]) -> list[str]:
        """One spelling of each label, unless letter case seems to mean something, as in Aa."""
        counts = dict(zip(self._distinct[0], np.bincount(self._distinct[1]), strict=True))
        usual: dict[object, str] = {}
        for label in sorted(labels, key=lambda label: (-counts[label], label)):
            usual.setdefault(_loosely(label), label)
        rare = [label for label in labels if usual[_loosely(label)] != label]
        if all(len(label) <= 2 for label in rare):
            return labels
        message = '%s: column %s spells labels in several ways; reading "%s" as "%s", and so on.'
        example = rare[0], usual[_loosely(rare[0])]
        logging.getLogger("hinfsim").info(message, self.sheet.source, self.name, *example)
        return list(usual.values())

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
        return _loosely(str(label)) if number is None else number

    def _number(self, text: str) -> int | float | None:
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
        foreign = "." if self.sheet.reading.decimal == "," else ","
        if not is_number(text) or foreign in text:
            return None
        number = float(text.replace(",", "."))
        if not number.is_integer():
            return number if math.isfinite(number) else None
        return int(text if len(text) < 400 and text.isdigit() else number)  # Long codes stay apart.

    def _text(self, row: Any) -> str:
        texts, indices = self._distinct
        return texts[indices[row]]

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
        mark = "," if reading.decimal == "." else "."
        if is_number(text) and mark in text:
            advice = f' If "{mark}" is the decimal mark, {reading.advice("decimal", mark)}.'
        if _QUANTITY.fullmatch(text) and (advice or not is_number(text)):
            advice += " Thousands must be written with no separator."
        elif row == 0 and self.sheet.header and not _QUANTITY.search(text):
            is_unit = folded(text) not in MISSING and not _is_infinity(text)
            advice += f" If it is a unit, {reading.advice('units_row', True)}." if is_unit else ""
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


def _loosely(label: str) -> str:
    return folded(label).removesuffix(".")


def _unit(text: str) -> str:
    """What is left of "12 kg", "$1,200" or "2024-01-31" without its numbers."""
    return _QUANTITY.sub("", text)
