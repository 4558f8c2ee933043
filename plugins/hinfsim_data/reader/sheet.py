"""A file's columns before any of them has a meaning, and how a column is found among them."""

import functools
import re
from collections.abc import Callable, Collection, Iterable, Sequence

import attrs

from hinfsim import Array, InputError, Schema, suggest

from .settings import Reading
from .spelling import folded


@attrs.frozen(kw_only=True, eq=False)
class Sheet:
    """Columns of numbers or of text, and what it takes to point at a cell in the user's file.

    Text is an array of str objects, without padding. In a column of numbers, NaN means that only
    the text can tell what the cell holds.
    """

    source: str
    reading: Reading  # With `decimal` filled in.
    header: Sequence[str] | None
    columns: Sequence[Array]
    read_text: Callable[[list[int]], Sequence[Array]]  # Those columns again, as they are spelt.
    row_number: Callable[[int], int]  # Of a row of data, as an editor or a spreadsheet shows it.
    names: tuple[str, ...] = attrs.field()

    @names.default
    def _names(self) -> tuple[str, ...]:
        made_up = _numbered(len(self.columns))
        pairs = zip(self.header or made_up, made_up, strict=True)
        return tuple(name or stand_in for name, stand_in in pairs)

    def __len__(self) -> int:
        return len(self.columns[0])

    def rows(self, start: int, stop: int) -> Sheet:
        return attrs.evolve(
            self,
            columns=[column[start:stop] for column in self.columns],
            read_text=lambda positions: [text[start:stop] for text in self.read_text(positions)],
            row_number=lambda row: self.row_number(start + row),
        )

    def spelt(self, columns: Iterable[str | int]) -> Sheet:
        """This sheet with those columns as text, in which 007 is not 7, and 1.10 is not 1.1."""
        numeric = sorted(
            {i for i in map(self.position, columns) if self.columns[i].dtype != object}
        )
        if not numeric:
            return self
        texts = dict(zip(numeric, self.read_text(numeric), strict=True))
        return attrs.evolve(self, columns=[texts.get(i, c) for i, c in enumerate(self.columns)])

    def position(self, column: str | int) -> int:
        """Where a column is, given its position or its name in any letter case."""
        width = len(self.names)
        if isinstance(column, int):
            if not -width <= column < width:
                raise InputError(
                    f"{self.source} has the columns 0 to {width - 1}, and no {column}."
                )
            return column % width
        found = self._positions(column)
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns called {column}; rename one.")
        if not found:
            raise InputError(f"{self.source} has no column {column}. {self._why_missing(column)}")
        return found[0]

    def named_like(self, schema: Schema, needed: Collection[str]) -> Sheet:
        """This sheet with the `needed` columns of a run, which go by position if names are lacking.

        By position, it has the training table's columns, or all but the targets, or only `needed`.
        """
        targets = schema.targets.names
        known = schema.source_columns or (*schema.inputs.names, *targets)
        if self.header and (_had_header(schema) or any(map(self._positions, schema.inputs.names))):
            return self
        needed = set(needed)
        layouts = (
            list(known),
            [name for name in known if name in needed or name not in targets],
            [name for name in known if name in needed],
        )
        for names in layouts:
            if len(names) == len(self.columns):
                return attrs.evolve(self, header=names, names=tuple(names))
        widths = " or ".join(map(str, sorted(set(map(len, layouts)))))
        raise InputError(
            f"{self.source} has {len(self.columns)} columns. With no header in "
            f"{'the training table' if self.header else 'it'}, columns are matched by position, "
            f"so it must have {widths}."
        )

    def _positions(self, name: str) -> list[int]:
        alike = self._by_folded_name.get(folded(name), [])
        return [i for i in alike if self.names[i] == name] or alike

    @functools.cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for i, name in enumerate(self.names):
            positions.setdefault(folded(name), []).append(i)
        return positions

    def _why_missing(self, name: str) -> str:
        if self.header is None:
            return (
                f"It has no header, so give a position from 0 to {len(self.names) - 1}. "
                f"If its first row does hold names, {self.reading.advice('header', True)}."
            )
        if len(self.names) == 1:
            return (
                f"Its one column is {self.names[0]}. If there should be more, name the character "
                f"between them: {self.reading.advice('delimiter', ':')}, say."
            )
        return suggest(name, self.names).replace("Choose from:", "Its columns:")


def _numbered(count: int) -> tuple[str, ...]:
    """The names of columns that have none."""
    return tuple(f"column_{position}" for position in range(count))


def _had_header(schema: Schema) -> bool:
    if schema.source_columns:
        return schema.source_columns != _numbered(len(schema.source_columns))
    return not all(re.fullmatch(r"x\d*", name) for name in schema.inputs.names)  # Plain arrays.
